"""Every form of X gives the command's model and scores, bit for bit."""

import datetime
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import covey
from tests.helpers import clicks, command, predicted, rich


def file_of(model: Any, folder: Path) -> bytes:
    model.save(folder / "saved.covey")
    return (folder / "saved.covey").read_bytes()


@pytest.mark.parametrize("kind", ["linear", "trees", "mlp"])
def test_tables_of_every_kind_of_column(kind: Any, tmp_path: Path) -> None:
    frame, data, path = rich(), tmp_path / "rows.parquet", tmp_path / "m.covey"
    frame.to_parquet(data)
    command("train", data, "--label", "clicked", "--model", kind, "-o", path)
    expected = predicted(path, data)
    polars = pl.read_parquet(data)
    shuffled_index = frame.set_axis(np.arange(len(frame))[::-1] * 3)
    for table in (shuffled_index, polars, pq.read_table(data), pa.table(polars), data):
        model = covey.Classifier(model=kind).fit(table, "clicked")
        assert file_of(model, tmp_path) == path.read_bytes()
        assert model.predict_proba(table)[:, 1].tolist() == expected
    for i in range(30):
        for row in (frame[i : i + 1], polars[i], polars.row(i, named=True)):
            assert model.predict_proba(row)[0, 1] == expected[i]
    assert model.predict_proba(frame[::-1].iloc[:, ::-1])[::-1, 1].tolist() == expected
    assert model.predict_proba(frame[:0]).shape == model.predict_proba([]).shape == (0, 2)
    assert model.score(polars, "clicked") == model.score(frame, frame.clicked)


def test_views_of_short_and_long_strings(tmp_path: Path) -> None:
    short = pl.col("site")
    long = short + " is too long to lie in its view"
    frame = pl.from_pandas(clicks()).select(
        "clicked",
        short,
        long=long,
        binary=short.cast(pl.Binary),
        category=long.cast(pl.Categorical),
        enum=short.cast(pl.Enum(["news", "games", "shop"])),
        array=pl.concat_arr(short, long),
        struct=pl.struct(long),
    )
    for part in (frame, frame[7:500], pl.concat([frame[300:], frame[:300]], rechunk=False)):
        part.write_parquet(data := tmp_path / "rows.parquet")
        command("train", data, "--label", "clicked", "-o", path := tmp_path / "m.covey")
        assert file_of(covey.Classifier().fit(part, "clicked"), tmp_path) == path.read_bytes()


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_one_row_scores_as_it_does_among_others(kind: Any) -> None:
    frame = clicks().assign(
        code=lambda f: f.clicked * 1e16 + f.age // 30 * 1e22,
        big=lambda f: 2**62 + f.age // 30 + f.clicked,
        narrow=lambda f: (1000 + f.clicked / 10 + f.age / 100).astype(np.float32),
        spaced=lambda f: np.where(f.age + 9 * f.clicked > 50, " é\n", "NA"),
        band=lambda f: pd.cut(f.age + 9 * f.clicked, [0, 30, 50, 99]),
    )
    frame.loc[3, "amount"] = np.inf
    y = frame.pop("clicked")
    for table in (frame, frame.drop(columns="narrow"), frame.drop(columns="narrow").astype(object)):
        model = covey.Classifier(model=kind, categorical=["code"]).fit(table, y)
        expected = model.predict_proba(table)
        array, polars = table.to_numpy(), pl.from_pandas(frame.astype({"band": str}))
        for i in range(25):
            rows = [table[i : i + 1], polars[i]]
            if "narrow" not in table:  # as a Python float it is another number
                rows += [table.iloc[i].to_dict(), array[i : i + 1], [array[i].tolist()]]
            for row in rows:
                assert (model.predict_proba(row) == expected[i]).all()


@pytest.mark.parametrize("solver", ["newton", "online"])
def test_many_batches(solver: Any, tmp_path: Path) -> None:
    frame, data, path = clicks(70_000), tmp_path / "rows.parquet", tmp_path / "m.covey"
    frame.to_parquet(data)
    command("train", data, "--label", "clicked", "--solver", solver, "-o", path)
    model = covey.Classifier(solver=solver).fit(frame.drop(columns="clicked"), frame.clicked)
    assert model.predict_proba(frame)[:, 1].tolist() == predicted(path, data)


def test_sparse_matrices_are_libsvm_files(tmp_path: Path) -> None:
    random = np.random.default_rng(0)
    dense = random.integers(1, 9, (300, 40)) / 4 * (random.random((300, 40)) < 0.2)
    y = (dense[:, :20].sum(axis=1) > dense[:, 20:].sum(axis=1)).astype(int)
    data, path = tmp_path / "rows.svm", tmp_path / "m.covey"
    lines = [" ".join(f"{j}:{v}" for j, v in enumerate(row) if v) for row in dense]
    data.write_text("".join(f"{label} {line}\n" for label, line in zip(y, lines, strict=True)))
    command("train", data, "--l2", "1", "-o", path)
    expected = predicted(path, data)
    tidy = sparse.csr_array(dense)
    backwards = sparse.csr_array(dense[:, ::-1])
    cells = (np.repeat(backwards.data / 2, 2), np.repeat(39 - backwards.indices, 2))
    untidy = sparse.csr_matrix((*cells, 2 * backwards.indptr), dense.shape)
    for matrix in (tidy, untidy, tidy.tocoo(), tidy.astype(np.float32)):
        model: Any = covey.Classifier(l2=1).fit(matrix, y)
        assert model.predict_proba(matrix)[:, 1].tolist() == expected
    assert untidy.nnz == 2 * tidy.nnz
    for fitted in (model, covey.load(path)):
        for rows in (dense, tidy, pd.DataFrame(dense)):
            assert fitted.predict_proba(rows)[:, 1].tolist() == expected
    with pytest.raises(covey.CoveyError, match=r"39 features, but .* 40"):
        model.predict(tidy[:, 1:])
    model.fit(dense, y)
    assert (model.predict_proba(tidy) == model.predict_proba(dense)).all()


def test_texts(tmp_path: Path) -> None:
    frame = rich()
    model = covey.Classifier().fit(frame.review.tolist(), frame.clicked)
    model.save(tmp_path / "m.covey")
    texts = ["it was a poor buy", "it was a good buy"]
    for fitted in (model, covey.load(tmp_path / "m.covey")):
        for form in (list, np.array, pd.Series, pl.Series, pa.array):
            assert fitted.predict(form(texts)).tolist() == [0, 1]


def test_awkward_names() -> None:
    frame = clicks()
    y = frame.pop("clicked")
    plain = covey.Classifier(l2=1).fit(frame, y, np.ones(len(y))).predict_proba(frame)
    for names in (
        ["label", "Label_", "sample_weight", "weight"],
        ["A", "a", "city, state", "--help"],
        [7, ("a", 1), 2.5, None],
        [3, 1, 0, 2],
    ):
        named = frame.set_axis(pd.Index(names, dtype=object, tupleize_cols=False), axis=1)
        model = covey.Classifier(l2=1).fit(named, y.to_numpy(), np.ones(len(y)))
        np.testing.assert_allclose(model.predict_proba(named.iloc[:, ::-1]), plain, atol=1e-3)
        assert hasattr(model, "feature_names_in_") == isinstance(names[0], str)
    with pytest.raises(covey.CoveyError, match="several columns called 'a'"):
        covey.Classifier().fit(frame.set_axis(list("abca"), axis=1), y)


def test_items_of_lists_stay_whole() -> None:
    frame = clicks().set_axis(["city, state", 'a "b", c', "it's", "member", "y"], axis=1)
    model = covey.Classifier(ignore=["city, state"], categorical=['a "b", c', 3], l1=[1, 2.5])
    notes = model.fit(frame, "y").notes_
    assert r'categorical columns (--categorical): "a \"b\", c", "member"' in notes
    assert len(model.result_["models"]) == 2
    model = covey.Classifier(columns="member,it's", cross=[("member", "it's")]).fit(frame, "y")
    assert model.result_["crosses"] == ["it's:member"]


def test_columns_of_mixed_objects_are_read_as_text() -> None:
    noon = datetime.datetime(2025, 3, 1, 12)
    y = [0, 1] * 60
    for objects, written in (
        ([7, "seven"], ["7", "seven"]),
        ([10**30, 10**30 + 1], [str(10**30), str(10**30 + 1)]),
        ([noon.date(), noon], ["2025-03-01", "2025-03-01 12:00:00"]),
        ([["ab", 1], "ab"], [["ab", "1"], ["ab"]]),
        ([{1: "a"}, {1: 2}], [{"1": "a"}, {"1": "2"}]),
    ):
        frames = [pd.DataFrame({"c": pd.Series(c * 60, dtype=object)}) for c in (objects, written)]
        mixed, text = (covey.Classifier(l2=1).fit(f, y).predict_proba(f) for f in frames)
        assert (mixed == text).all() and mixed[1, 1] > 0.8


def test_columns_are_matched_or_refused() -> None:
    frame = clicks()
    model = covey.Classifier().fit(frame, "clicked")
    assert model.feature_names_in_.tolist() == ["site", "age", "amount", "member"]
    empty = frame[:1].assign(site="news", age=None, amount=None, member=None)
    assert (model.predict_proba({"SITE": "news"}) == model.predict_proba(empty)).all()
    for rows, message in (
        (frame.drop(columns="age"), 'X has no column "age"'),
        (frame.drop(columns="age")[:1], 'X has no column "age"'),
        (frame.to_numpy(), "X has 5 features"),
        ({"colour": "red"}, "none of the model's columns"),
        ({"site": "news", "amuont": 3}, '"amount"'),
        ({"site": ["news"], "age": [31]}, "dict of lists"),
        (frame.iloc[0], "Reshape your data"),
        ([{"age": 31}, {"age": "old"}], 'X, row 2, column "age": .*"old".*[^)]$'),
        ("absent.csv", "cannot read absent.csv"),
        ("-", "standard input"),
        (None, "not NoneType"),
    ):
        with pytest.raises(covey.CoveyError, match=message):
            model.predict(rows)


def test_paths_follow_the_working_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for seed, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        clicks(100 + seed, seed).assign(w=2).to_csv(tmp_path / name / "-rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    model = covey.Classifier().fit(["a", "b/*.csv"], "clicked", "w")
    assert model.result_["rows"] == 201 and model.n_features_in_ == 4
    for seed, name in enumerate("ab"):
        monkeypatch.chdir(tmp_path / name)
        assert len(model.predict("-rows.csv")) == 100 + seed
    with pytest.raises(covey.CoveyError, match="must be names"):
        model.fit("-rows.csv", [0, 1])


@pytest.mark.parametrize("variable", ["COVEY_TEST_S3", "COVEY_TEST_HDFS"])
def test_remote_paths(variable: str, tmp_path: Path) -> None:
    if variable not in os.environ and "COVEY_TEST_NO_SKIP" not in os.environ:
        pytest.skip(f"needs {variable}")
    folder, frame = f"{os.environ[variable]}/python-{uuid.uuid4()}", clicks()
    frame.to_parquet(tmp_path / "rows.parquet")
    command("import", tmp_path / "rows.parquet", "-o", f"{folder}.store")
    expected = covey.Classifier(l2=1).fit(frame, "clicked").predict_proba(frame)
    covey.Classifier(l2=1).fit(f"{folder}.store", "clicked").save(f"{folder}.covey")
    loaded: Any = covey.load(f"{folder}.covey")
    assert (loaded.predict_proba(f"{folder}.store") == expected).all()
    staged = covey.Classifier(l2=1, engine="local", workers=2, staging=folder).fit(frame, "clicked")
    assert (staged.predict_proba(frame) == expected).all()
    with pytest.raises(covey.CoveyError, match="cannot read"):
        loaded.predict(f"{folder}/*")


def test_engines_train_from_memory(tmp_path: Path) -> None:
    frame, staging = rich(), tmp_path / "staging"
    alone = covey.Classifier(l2=1).fit(frame, "clicked", validation=(frame[:99], "clicked"))
    shared = covey.Classifier(l2=1, engine="local", workers=2, timeout=30, staging=staging)
    shared.fit(frame, "clicked", validation=(frame[:99], frame.clicked[:99]))
    assert shared.result_["cluster"]["workers"] == 2 and shared.result_["validation"]["rows"] == 99
    assert file_of(shared, tmp_path) == file_of(alone, tmp_path)
    for sync in ("downpour", "gossip"):
        shared.set_params(model="mlp", sync=sync, epochs=10, l2=None).fit(frame, "clicked")
        assert shared.score(frame, frame.clicked) > 0.7
    with pytest.raises(covey.CoveyError, match=r'^X, row 301, column "clicked"'):
        unlabelled = frame.assign(clicked=frame.clicked.mask(frame.index == 300))
        shared.set_params(model=None, sync=None, epochs=None).fit(unlabelled, "clicked")
    assert not list(staging.iterdir())
