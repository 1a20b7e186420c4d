"""Labels come back as they went in."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covey
from tests.helpers import clicks, command, predicted


def revealing(classes: int) -> tuple[Any, Any]:
    """Return rows that show their class, and its index."""
    codes = np.arange(20 * classes) * 7 % classes
    return pd.DataFrame({"clue": [f"clue {code}" for code in codes]}), codes


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([5, -1], np.int8),
        np.arange(12)[::-1] * 10,
        np.array([2**63 + 1, 2**63 + 2, 1], np.uint64),
        np.array([2.0, 0.0, 1e20]),
        np.array(["9", "10"]),
        np.array(["Yes", "no"], object),
        np.array(["é", "a,b", "None", 'q"=', " z"], object),
        np.array(["2025-01-02", "2025-01-01"], "datetime64[D]"),
    ],
    ids=str,
)
def test_classes_of_any_type(classes: Any) -> None:
    X, codes = revealing(len(classes))
    y = classes[codes]
    model = covey.Classifier().fit(X, y)
    np.testing.assert_array_equal(model.classes_, np.unique(y), strict=True)
    np.testing.assert_array_equal(model.predict(X), y, strict=True)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == y).all()


def test_labels_of_any_library() -> None:
    X, codes = revealing(3)
    words = np.array(["low", "mid", "high"])[codes].tolist()
    ordered = pd.Categorical(words, ["low", "mid", "high", "unused"], ordered=True)
    for y in (words, pd.Series(ordered), pl.Series(words, dtype=pl.Categorical)):
        model = covey.Classifier().fit(X, y)
        assert model.classes_.tolist() == ["high", "low", "mid"]
        assert model.predict(X).tolist() == words
    assert covey.Classifier().fit(X, pd.array(codes, "Int64")).predict(X).dtype == np.int64


def test_labels_that_cannot_be_learned() -> None:
    X, codes = revealing(3)
    for labels, options, message in (
        (["1", "1.0", "2"], {}, "'1' and '1.0' are one class"),
        (["a", "b", None], {}, r'X, row 3, column "label": the label is missing'),
        (["a", 1, 2], {}, "no order"),
        ([0.5, 1.5, 2], {}, "continuous"),
        ([0, 1, 2], {"positive": [1, 2]}, "merge classes"),
    ):
        with pytest.raises(covey.CoveyError, match=message):
            covey.Classifier().set_params(**options).fit(X, [labels[code] for code in codes])
    with pytest.raises(covey.CoveyError, match="y has 5 values"):
        covey.Classifier().fit(X, codes[:5])


def test_a_class_without_weight_has_no_probability() -> None:
    X, codes = revealing(3)
    model = covey.Classifier().fit(X, codes, sample_weight=codes != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X)[:, 1].max() == 0
    assert (model.predict(X) == codes)[codes != 1].all()


def test_options_that_name_classes() -> None:
    frame = clicks()
    y = frame.pop("clicked").map({0: "a, b", 1: "c=d"})

    def scores(**options: Any) -> Any:
        return covey.Classifier(l2=1, **options).fit(frame, y).predict_proba(frame)

    balanced = (len(y) / 2 / y.value_counts()).to_dict()
    assert (scores(class_weight="balanced") == scores(class_weight=balanced)).all()
    assert scores(class_weight={"a, b": 9})[:, 0].mean() > scores()[:, 0].mean() + 0.2
    model = covey.Classifier(positive=["a, b"], cost={"fn": 4}).fit(frame, y)
    assert ((model.predict(frame) == "a, b") == (model.predict_proba(frame)[:, 0] >= 0.2)).all()


def test_several_labels_a_row() -> None:
    X, codes = revealing(4)
    indicators = np.array([[1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0], [1, 0, 1, 0]])[codes]
    for y in (indicators, sparse.csr_array(indicators), indicators.tolist()):
        model = covey.Classifier().fit(X, y)
        assert (model.predict(X) == indicators).all() and model.score(X, y) == 1
        assert ((model.predict_proba(X) > 0.5) == indicators).all()
    lists = [[name for name, has in zip("zyxw", row, strict=True) if has] for row in indicators]
    cells = [",".join(names) or None for names in lists]
    for model in (
        covey.Classifier().fit(X, lists),
        covey.Classifier().fit(pl.DataFrame({"clue": X.clue, "tags": lists}), "tags"),
        covey.Classifier(multi_label=True).fit(X, cells),
    ):
        assert model.classes_.tolist() == ["w", "x", "z"]
        assert (model.predict(X) == indicators[:, [3, 2, 0]]).all() and model.score(X, lists) == 1


def test_a_regressor_takes_few_integers_as_numbers(tmp_path: Path) -> None:
    frame, data, path = clicks(), tmp_path / "rows.parquet", tmp_path / "m.covey"
    frame.to_parquet(data)
    command("train", data, "--label", "clicked", "--loss", "squared", "-o", path)
    expected = predicted(path, data, "prediction")
    booleans = frame.astype({"clicked": bool})
    for model in (covey.Regressor().fit(booleans, "clicked"), covey.load(path)):
        assert isinstance(model, covey.Regressor) and model.predict(frame).tolist() == expected
        assert model.score(frame, "clicked", "age") == model.score(frame, frame.clicked, frame.age)


def test_classes_of_a_file(tmp_path: Path) -> None:
    X, codes = revealing(12)
    data = tmp_path / "rows.csv"
    for y in (codes - 3, codes < 4, np.array([f"n{code}" for code in codes], object)):
        X.assign(y=y).to_csv(data, index=False)
        covey.Classifier(loss="softmax").fit(data, "y").save(tmp_path / "m.covey")
        np.testing.assert_array_equal(covey.load(tmp_path / "m.covey").predict(X), y, strict=True)
    X.assign(y=codes).to_csv(data, index=False)
    with pytest.raises(covey.CoveyError, match='loss="softmax"'):
        covey.Classifier().fit(data, "y")


def test_training_goes_on_from_a_saved_model(tmp_path: Path) -> None:
    first, second = clicks(), clicks(seed=1)
    covey.Classifier(solver="online").fit(first, "clicked").save(tmp_path / "m.covey")
    covey.load(tmp_path / "m.covey").save(tmp_path / "copy.covey")
    model = covey.Classifier(init=tmp_path / "copy.covey").fit(second, "clicked")
    assert model.result_["online"]["total_rows"] == 1200
