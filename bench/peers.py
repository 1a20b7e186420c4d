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


def versions() -> None:
    """Print the peers' versions on one line."""
    names = ["liblinear-multicore", "vowpalwabbit", "pyarrow"]
    print(", ".join(f"{name} {version(name)}" for name in names))


COMMANDS: dict[str, Callable[..., None]] = {
    "liblinear": liblinear,
    "vw": vw,
    "read-csv": read_csv,
    "parquet": parquet,
    "versions": versions,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(f"usage: peers.py {'|'.join(COMMANDS)} ARGUMENT...")
    COMMANDS[sys.argv[1]](*sys.argv[2:])
