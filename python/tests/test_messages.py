"""Errors, warnings, progress, explanations and reports."""

import html.parser
import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import pytest

import covey
import covey_binary
from covey._messages import Messages
from tests.helpers import clicks, command


def said(folder: Path, prefix: str, *args: str) -> list[str]:
    """Return the lines of one kind that the command prints."""
    run = subprocess.run([covey_binary.PATH, *args], cwd=folder, capture_output=True, text=True)
    return [s.removeprefix(prefix) for s in run.stderr.splitlines() if s.startswith(prefix)]


def test_errors_have_the_commands_words(tmp_path: Path) -> None:
    frame = clicks().astype({"age": object})
    frame.loc[7, "age"] = "old"
    frame.astype({"age": str}).to_parquet(tmp_path / "X")
    train = ("train", "X", "--label", "clicked", "-o", "m.covey")
    for name, value in (("numeric", "age"), ("l1", -1), ("trees", 5), ("epochs", "x")):
        with pytest.raises(covey.CoveyError) as caught:
            covey.Classifier().set_params(**{name: value}).fit(frame, "clicked")
        (line,) = said(tmp_path, "covey: ", *train, f"--{name}={value}")
        assert str(caught.value) == line.removesuffix("; see covey train --help")


def test_warnings_have_the_commands_words_and_the_callers_line(tmp_path: Path) -> None:
    frame = clicks().assign(copy=lambda f: f.clicked)
    frame.to_parquet(tmp_path / "X")
    with pytest.warns(covey.CoveyWarning) as caught:
        covey.Classifier(quiet=True).fit(frame, "clicked")
    expected = said(tmp_path, "warning: ", "train", "X", "--label", "clicked", "-o", "m.covey")
    assert [str(warning.message) for warning in caught] == expected
    assert {warning.filename for warning in caught} == {__file__}


def test_scoring_warns_once_of_rows_unlike_those_of_training(tmp_path: Path) -> None:
    covey.Classifier().fit(clicks(3000), "clicked").save(tmp_path / "m.covey")
    fresh = clicks(1000, seed=1)
    moved = fresh.assign(site="elsewhere")
    moved.to_parquet(tmp_path / "X")
    expected = said(tmp_path, "warning: ", "predict", "m.covey", "X")
    assert any('"site"' in line for line in expected)

    def warned(*inputs: Any) -> list[str]:
        model = covey.load(tmp_path / "m.covey")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for rows in inputs:
                model.predict(rows)
        return [str(warning.message) for warning in caught]

    assert warned(fresh, *fresh.to_dict("records")) == []
    assert warned(tmp_path / "X") == expected
    assert warned(moved, moved) == expected
    cents = fresh.assign(amount=fresh.amount * 100)
    for calls in (cents.to_dict("records"), [cents[i : i + 2] for i in range(0, 400, 2)]):
        assert sum(line.startswith('column "amount"') for line in warned(fresh, *calls)) == 1


def test_a_warning_that_is_an_error_leaves_the_model_usable() -> None:
    frame = clicks(3000)
    model = covey.Classifier().fit(frame, "clicked")
    expected = model.predict_proba(frame[:5])
    with warnings.catch_warnings(), pytest.raises(covey.CoveyWarning):
        warnings.simplefilter("error")
        model.predict(frame.assign(site="elsewhere"))
    assert (model.predict_proba(frame[:5]) == expected).all()


@pytest.mark.parametrize(("watched", "quiet"), [(True, False), (True, True), (False, False)])
def test_the_bar_shows_only_to_a_person(
    watched: bool, quiet: bool, capsys: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    messages = Messages(quiet)
    for stage, total in (("reading", -1), ("solving", 50)):
        state = {"stage": stage, "bytes": total < 0, "done": 20, "total": total}
        messages.progress(json.dumps(state).encode())
    messages.remove_bar()
    shown = capsys.readouterr().err
    assert ("reading" in shown and "solving:  40%" in shown) if watched and not quiet else not shown


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_explanations_are_the_commands(kind: Any, tmp_path: Path) -> None:
    frame = clicks()
    model = covey.Classifier(model=kind).fit(frame, "clicked")
    model.save(tmp_path / "m.covey")
    frame.to_parquet(tmp_path / "X")
    rows = command("predict", tmp_path / "m.covey", tmp_path / "X", "--explain", 2)["predictions"]
    expected = [
        [(row[f"feature_{i}"], row[f"contribution_{i}"]) for i in (1, 2) if row[f"feature_{i}"]]
        for row in rows
    ]
    assert model.explain(frame, top=2) == expected
    assert model.explain(frame[:1], top=2) == expected[:1]


def test_a_net_has_no_explanations() -> None:
    with pytest.raises(covey.CoveyError, match="explain needs"):
        covey.Classifier(model="mlp", epochs=1).fit(clicks(), "clicked").explain(clicks())


def tags_of(text: str) -> list[tuple[str, dict[str, Any]]]:
    tags = []

    class Parser(html.parser.HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            tags.append((tag, dict(attrs)))

    Parser().feed(text)
    return tags


def test_a_report_is_one_sandboxed_frame_in_which_text_stays_text() -> None:
    hostile = '"></iframe><script>&quot;alert(1)</script>'
    model = covey.Classifier().fit(clicks().rename(columns={"site": hostile}), "clicked")
    report = model.report()
    ((tag, attributes),) = tags_of(report._repr_html_())
    assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "", report.html)
    assert "alert(1)" in report.html and "script" not in dict(tags_of(report.html))
    assert "covey-python" not in report.html + "".join(model.notes_)
    with pytest.raises(covey.CoveyError, match="no report of training"):
        pickle.loads(pickle.dumps(model)).report()


def test_a_report_on_rows_is_that_of_eval(tmp_path: Path) -> None:
    frame, test = (clicks(seed=seed).assign(w=lambda f: f.age / 10) for seed in (0, 1))
    covey.Classifier().fit(frame, "clicked", "w").save(tmp_path / "m.covey")
    test.to_parquet(tmp_path / "X")
    model, features = covey.load(tmp_path / "m.covey"), test.drop(columns=["clicked", "w"])
    expected = command("eval", tmp_path / "m.covey", tmp_path / "X")
    for arguments in (
        (test,),
        (tmp_path / "X",),
        (features.to_numpy(), test.clicked, test.w),
        (test.rename(columns={"clicked": "y"}).to_dict("records"), "y"),
    ):
        assert model.report(*arguments).result == expected
    model.report(test).save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").startswith("<!DOCTYPE html>")
