"""Drives LightGBM, XGBoost and CatBoost for the trees suite. Each command prints a JSON object.

Times leave out starting Python and importing. A time column is given as its parts, and texts and
the integer ids that are named on the command line as categories.
"""

import functools
import importlib
import json
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Protocol

import numpy
import pandas

SEED = 1


class Model(Protocol):
    """What the peers' models have in common."""

    def predict(self, x: pandas.DataFrame) -> numpy.ndarray: ...

    def predict_proba(self, x: pandas.DataFrame) -> numpy.ndarray: ...


def prepared(
    frame: pandas.DataFrame, ids: list[str], like: pandas.DataFrame | None = None
) -> pandas.DataFrame:
    """Return the features of a frame, with the categories of another if that is given."""
    frame = frame.drop(columns="y")
    if "time" in frame:
        times = pandas.to_datetime(frame.pop("time")).dt
        frame = frame.assign(
            hour=times.hour, weekday=times.day_of_week, month=times.month, day=times.day_of_year
        )
    for name in frame.columns:
        if like is not None and isinstance(like[name].dtype, pandas.CategoricalDtype):
            known = like[name].cat.categories
            frame[name] = pandas.Categorical.from_codes(known.get_indexer(frame[name]), known)
        elif like is None and (name in ids or not pandas.api.types.is_numeric_dtype(frame[name])):
            frame[name] = frame[name].astype("category")
    return frame


def as_strings(frame: pandas.DataFrame) -> pandas.DataFrame:
    """Return a frame as CatBoost takes it, with no category missing."""
    # The categories are spelled first, since integers beside a missing value would become floats.
    names = frame.select_dtypes("category")
    spelled = {name: frame[name].cat.rename_categories(str) for name in names}
    return frame.assign(**{name: cells.astype(str).fillna("") for name, cells in spelled.items()})


def lightgbm_fit(
    kind: str, x: pandas.DataFrame, y: numpy.ndarray, stopped: bool = False, **settings: object
) -> Model:
    """Fit LightGBM, if stopped at rate 0.05 with the rounds that do best on a fifth of the rows."""
    import lightgbm

    make = getattr(lightgbm, "LGBM" + kind)
    if stopped:
        held = numpy.random.default_rng(SEED).random(len(y)) < 0.2
        settings["learning_rate"] = 0.05
        trial = make(verbose=-1, n_estimators=5000, **settings)
        stop = lightgbm.early_stopping(50, verbose=False)
        trial.fit(x[~held], y[~held], eval_set=[(x[held], y[held])], callbacks=[stop])
        settings["n_estimators"] = trial.best_iteration_
    model: Model = make(verbose=-1, **settings).fit(x, y)
    return model


def xgboost_fit(kind: str, x: pandas.DataFrame, y: numpy.ndarray, **settings: object) -> Model:
    """Fit XGBoost."""
    import xgboost

    model: Model = getattr(xgboost, "XGB" + kind)(enable_categorical=True, **settings).fit(x, y)
    return model


def catboost_fit(kind: str, x: pandas.DataFrame, y: numpy.ndarray, n_jobs: int) -> Model:
    """Fit CatBoost with its defaults."""
    import catboost

    new = getattr(catboost, "CatBoost" + kind)(
        thread_count=n_jobs, verbose=False, allow_writing_files=False
    )
    model: Model = new.fit(as_strings(x), y, cat_features=list(x.select_dtypes("category")))
    return model


FITS: dict[str, Callable[..., Model]] = {
    "lightgbm": lightgbm_fit,
    "lightgbm-stopped": functools.partial(lightgbm_fit, stopped=True),
    "xgboost": xgboost_fit,
    "catboost": catboost_fit,
}


def measure(
    peer: str, train: str, test: str, metric: str, ids: list[str], **settings: object
) -> None:
    """Time a peer from file to model, and print that with its loss on the test file."""
    importlib.import_module(peer.removesuffix("-stopped"))
    read = pandas.read_parquet if train.endswith(".parquet") else pandas.read_csv
    start, cpu_start = time.perf_counter(), time.process_time()
    frame = read(train)
    y, classes = (
        (frame["y"].to_numpy(), None)
        if metric == "rmse"
        else pandas.factorize(frame["y"], sort=True)
    )
    frame = prepared(frame, ids)
    model = FITS[peer]("Regressor" if classes is None else "Classifier", frame, y, **settings)
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    tested = read(test)
    x = prepared(tested, ids, like=frame)
    if peer == "catboost":
        x = as_strings(x)
    if classes is None:
        loss = numpy.sqrt(numpy.mean((model.predict(x) - tested["y"]) ** 2))
    else:
        chances = model.predict_proba(x)[numpy.arange(len(x)), classes.get_indexer(tested["y"])]
        loss = -numpy.mean(numpy.log(numpy.maximum(chances, 1e-15)))
    print(json.dumps({metric: float(loss), **times}))


def defaults(peer: str, folder: str, metric: str, *ids: str) -> None:
    """Measure a peer with its defaults, on one thread."""
    measure(peer, f"{folder}/train.csv.gz", f"{folder}/test.csv.gz", metric, list(ids), n_jobs=1)


def equal(peer: str, train: str, test: str, threads: str, *ids: str) -> None:
    """Measure a peer with 100 trees of 31 leaves on 255 bins, at rate 0.1."""
    leaves = (
        {"num_leaves": 31}
        if peer == "lightgbm"
        else {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    )
    shared = {"n_estimators": 100, "max_bin": 255, "learning_rate": 0.1, "n_jobs": int(threads)}
    measure(peer, train, test, "log_loss", list(ids), **leaves, **shared)


def split(data: str, train: str, test: str, rows: str) -> None:
    """Write so many first rows of a Parquet file to one file, and the others to another."""
    from pyarrow import parquet

    table = parquet.read_table(data)
    parquet.write_table(table.slice(0, int(rows)), train)
    parquet.write_table(table.slice(int(rows)), test)


def versions() -> None:
    """Print the peers' versions on one line."""
    print(", ".join(f"{name} {version(name)}" for name in ["lightgbm", "xgboost-cpu", "catboost"]))


COMMANDS: dict[str, Callable[..., None]] = {
    "defaults": defaults,
    "equal": equal,
    "split": split,
    "versions": versions,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: peer_trees.py {'|'.join(COMMANDS)} ARGUMENT...")
    COMMANDS[sys.argv[1]](*sys.argv[2:])
