"""The public names, and the manual's examples."""

import inspect
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import covey
import covey_binary
from tests.helpers import ROOT


def public(thing: object) -> list[str]:
    return [name for name in dir(thing) if not name.startswith("_")]


def call_of(name: str, function: Callable[..., object]) -> str:
    """Return how a function is called, without its types."""
    parameters = inspect.signature(function).parameters.values()
    untyped = [p.replace(annotation=p.empty) for p in parameters]
    return f"{name}{inspect.Signature(untyped)}"


def members_of(thing: object) -> Iterator[str]:
    """Yield an object's attributes and the methods that Covey gives it."""
    for name in public(thing):
        member, place = getattr(thing, name), f"{type(thing).__name__}.{name}"
        if not callable(member):
            yield place
        elif getattr(member, "__module__", "").startswith("covey"):
            yield call_of(place, member)


def test_the_public_names_stay() -> None:
    rows, labels = [{"x": i} for i in range(30)], [i // 15 for i in range(30)]
    estimators = [kind(l2=1).fit(rows, labels) for kind in (covey.Classifier, covey.Regressor)]
    found = {*public(covey), call_of("load", covey.load)}
    for thing in (*estimators, estimators[0].report()):
        found.update(members_of(thing))
    found.add(call_of("Contribution", covey.Contribution))
    found.update(
        f"{e.__name__}({e.__mro__[1].__name__})" for e in (covey.CoveyError, covey.CoveyWarning)
    )
    lines = Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines()
    pinned = {line for line in lines if not line.startswith("#")}
    assert pinned - found == set(), "users depend on these; restore them"
    parameters = {f"{type(e).__name__}.{name}" for e in estimators for name in e.get_params()}
    assert found - pinned - parameters == set(), "if these are to stay, add them to surface.txt"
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
