"""Drives the peers that come as Python packages. The Go program beside this file calls it.

A command times only the peer's native code, not starting Python or importing, and prints a
JSON object. Each imports its own peer alone, so that the others do not count as its memory.
"""

import json
import sys
import time
from collections.abc import Callable
from importlib.metadata import version


def liblinear(data: str, model: str, *options: str) -> None:
    """Time multicore LIBLINEAR's solve. Its package has no train program, so no reader to time."""
    from liblinear import liblinearutil
    from sklearn.datasets import load_svmlight_file

    features, labels = load_svmlight_file(data, zero_based=False)
    problem = liblinearutil.problem(labels, features)
    parameter = liblinearutil.parameter(list(options))
    start = time.perf_counter()
    trained = liblinearutil.train(problem, parameter)
    seconds = time.perf_counter() - start
    liblinearutil.save_model(model, trained)
    print(json.dumps({"seconds": seconds}))


def vw(*arguments: str) -> None:
    """Time Vowpal Wabbit. Given -d, a Workspace runs the native driver and its parser thread."""
    from vowpalwabbit import Workspace

    start = time.perf_counter()
    Workspace(arg_list=list(arguments)).finish()
    print(json.dumps({"seconds": time.perf_counter() - start}))


def column_types(data: str, category: object) -> dict[str, object]:
    """Return the types of the click log's columns."""
    with open(data, encoding="utf-8") as file:
        names = file.readline().split()
    return {name: category if name.startswith("C") else "int32" for name in names}


def read_csv(data: str, threads: str) -> None:
    """Time pyarrow reading the click log into integer and dictionary columns."""
    import pyarrow
    from pyarrow import csv

    pyarrow.set_cpu_count(int(threads))
    types = column_types(data, pyarrow.dictionary(pyarrow.int32(), pyarrow.string()))
    start = time.perf_counter()
    table = csv.read_csv(
        data,
        parse_options=csv.ParseOptions(delimiter="\t"),
        convert_options=csv.ConvertOptions(column_types=types),
    )
    print(json.dumps({"seconds": time.perf_counter() - start, "rows": table.num_rows}))


def parquet(data: str, output: str) -> None:
    """Write the click log as Parquet with zstd, otherwise by pyarrow's defaults."""
    from pyarrow import csv
    from pyarrow.parquet import write_table

    table = csv.read_csv(
        data,
        parse_options=csv.ParseOptions(delimiter="\t"),
        convert_options=csv.ConvertOptions(column_types=column_types(data, "string")),
    )
    write_table(table, output, compression="zstd")


def table_to_parquet(data: str, output: str) -> None:
    """Write a CSV file as Parquet with zstd, with the types that pyarrow infers."""
    from pyarrow import csv
    from pyarrow.parquet import write_table

    write_table(csv.read_csv(data), output, compression="zstd")


def floats(output: str, rows: str, columns: str) -> None:
    """Write normal numbers, and a label y from a linear model of them, as CSV or Parquet."""
    import numpy
    import pyarrow
    from pyarrow import csv
    from pyarrow.parquet import write_table

    random = numpy.random.default_rng(1)
    x = random.normal(size=(int(columns), int(rows)))
    log_odds = random.normal(size=len(x)) @ x * 2 / len(x) ** 0.5
    y = random.random(int(rows)) < 1 / (1 + numpy.exp(-log_odds))
    table = pyarrow.table({"y": y.astype(int), **{f"x{i}": column for i, column in enumerate(x)}})
    write = csv.write_csv if output.endswith(".csv") else write_table
    write(table, output)


def logistic(data: str, l2: str) -> None:
    """Time pandas reading a file with pyarrow, and then scikit-learn's LogisticRegression."""
    import pandas
    from sklearn.linear_model import LogisticRegression

    read = pandas.read_csv if data.endswith(".csv") else pandas.read_parquet
    start = time.perf_counter()
    frame = read(data, engine="pyarrow")
    y = frame.pop("y")
    LogisticRegression(C=1 / float(l2)).fit(frame, y)
    print(json.dumps({"seconds": time.perf_counter() - start}))


def rank(scores: str, group: str, label: str) -> None:
    """Print scikit-learn's mean NDCG at 10 and AUC over the groups of a file of predictions."""
    import pandas
    from sklearn.metrics import ndcg_score, roc_auc_score

    frame = pandas.read_csv(scores, float_precision="round_trip")
    groups = [rows for _, rows in frame.groupby(group)]
    ndcg = sum(ndcg_score([rows[label]], [rows["probability"]], k=10) for rows in groups)
    auc = sum(roc_auc_score(rows[label], rows["probability"]) for rows in groups)
    print(json.dumps({"ndcg": ndcg / len(groups), "auc": auc / len(groups)}))


def versions() -> None:
    """Print the peers' versions on one line."""
    names = ["liblinear-multicore", "vowpalwabbit", "pyarrow", "pandas", "scikit-learn"]
    print(", ".join(f"{name} {version(name)}" for name in names))


COMMANDS: dict[str, Callable[..., None]] = {
    "liblinear": liblinear,
    "vw": vw,
    "read-csv": read_csv,
    "parquet": parquet,
    "table-to-parquet": table_to_parquet,
    "floats": floats,
    "logistic": logistic,
    "rank": rank,
    "versions": versions,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: peers.py {'|'.join(COMMANDS)} ARGUMENT...")
    COMMANDS[sys.argv[1]](*sys.argv[2:])
