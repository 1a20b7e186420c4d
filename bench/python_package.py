"""Times the Python package. Imports, and reading the data frame, are not counted."""

import json
import sys
import time
from typing import Any

import numpy
import pandas
import polars

import covey

ROWS = 2000


def fit(library: str, data: str, output: str, threads: str) -> None:
    """Train on a frame whose label is one of its columns."""
    frame = {"pandas": pandas, "polars": polars}[library].read_parquet(data)
    start = time.perf_counter()
    model = covey.Classifier(threads=int(threads)).fit(frame, "label")
    print(json.dumps({"seconds": time.perf_counter() - start}))
    model.save(output)


def score(data: str, path: str) -> None:
    """Score different rows one at a time, in each form, and then all at once."""
    model = covey.load(path)
    assert isinstance(model, covey.Classifier)
    frame = pandas.read_parquet(data).drop(columns="label")
    texts = frame.select_dtypes("str").columns
    categories = frame.astype(dict.fromkeys(texts, "category"))
    other = polars.from_pandas(frame[:ROWS])
    array = frame[:ROWS].to_numpy()
    forms: dict[str, list[Any]] = {
        "pandas": [frame[i : i + 1] for i in range(ROWS)],
        "categories": [categories[i : i + 1] for i in range(ROWS)],
        "polars": [other[i] for i in range(ROWS)],
        "dict": frame[:ROWS].to_dict("records"),
        "array": [array[i : i + 1] for i in range(ROWS)],
    }
    start = time.perf_counter()
    expected = model.predict_proba(frame)
    results: dict[str, object] = {"all": time.perf_counter() - start}
    for name, rows in forms.items():
        times = []
        for i, row in enumerate(rows):
            start = time.perf_counter()
            probabilities = model.predict_proba(row)
            times.append(time.perf_counter() - start)
            if probabilities[0, 1] != expected[i, 1]:
                sys.exit(f"row {i} scores differently as {name}")
        results[name] = {"median": numpy.median(times), "slow": numpy.quantile(times, 0.99)}
    print(json.dumps(results))


if __name__ == "__main__":
    if sys.argv[1] == "fit":
        fit(*sys.argv[2:])
    else:
        score(*sys.argv[2:])
