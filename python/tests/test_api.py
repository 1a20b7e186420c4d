"""The public names, and the manual's examples."""

import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import covey
import covey_binary
from tests.helpers import ROOT


def test_the_public_names_stay() -> None:
    def public(thing: object) -> set[str]:
        return {name for name in dir(thing) if not name.startswith("_")}

    common = {"fit", "predict", "score", "explain", "report", "save", "get_params", "set_params"}
    assert public(covey) == {
        *("Classifier", "Regressor", "load", "Report", "Contribution", "CoveyError", "CoveyWarning")
    }
    assert public(covey.Classifier) >= common | {"predict_proba"}
    assert public(covey.Regressor) >= common
    assert public(covey.Report("", {})) == {"html", "result", "save"}
    assert covey.Contribution._fields == ("feature", "value")
    fit = list(inspect.signature(covey.Classifier.fit).parameters)
    assert fit == ["self", "X", "y", "sample_weight", "validation"]
    assert b"covey._" not in pickle.dumps(covey.Classifier(l1=2))


def test_the_parameters_are_the_flags_of_train() -> None:
    usage = subprocess.check_output([covey_binary.PATH, "train", "--help"], encoding="utf-8")
    flags = {f.replace("-", "_") for f in re.findall(r"(?m)^ {2,6}(?:-\w, )?--([\w-]+)", usage)}
    parameters = covey.Classifier().get_params()
    assert set(parameters) - flags == {"staging"}
    assert flags - set(parameters) <= {"output", "report", "json", "rank", "peers", "help"}
    assert set(parameters.values()) == {None}
    assert all(f"\n{name}\n" in (covey.Classifier.__doc__ or "") for name in parameters)


def test_the_manuals_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text("utf-8"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    assert blocks
    exec("".join(blocks), {})


def test_it_needs_neither_pandas_nor_polars() -> None:
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import covey
rows = [{"site": "ab"[i % 2], "age": None if i % 3 else i} for i in range(100)]
model = covey.Classifier().fit(rows, [i % 2 for i in range(100)])
assert model.predict(rows[:2]).tolist() == [0, 1] and model.predict(rows[1]) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
