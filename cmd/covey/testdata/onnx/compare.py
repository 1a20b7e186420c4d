"""compare.py MODEL.onnx DATA PREDICTIONS.csv: check onnxruntime against what covey predict wrote.

DATA is the CSV, LIBSVM or IDX file that both score.
"""

import csv
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

TOLERANCE = 1e-5


def read_csv(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, skipinitialspace=True))


def number(cell: str) -> float:
    """Return a cell's number, or its seconds since 1970."""
    try:
        return float(cell or "nan")
    except ValueError:
        time = datetime.fromisoformat(cell)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def feed(path: str, wanted: onnxruntime.NodeArg) -> np.ndarray:
    if path.endswith("ubyte"):
        pixels = np.frombuffer(Path(path).read_bytes(), np.uint8, offset=16)
        return pixels.reshape(-1, *wanted.shape[1:]).astype(np.float32) / 255
    if path.endswith(".svm"):
        lines = Path(path).read_text().splitlines()
        amounts = np.zeros((len(lines), wanted.shape[1]))
        for row, line in enumerate(lines):
            for index, amount in (pair.split(":") for pair in line.split()[1:]):
                if int(index) < wanted.shape[1]:
                    amounts[row, int(index)] = float(amount)
        return amounts
    cells = [row[wanted.name] for row in read_csv(path)]
    if wanted.type == "tensor(string)":
        return np.array(cells, dtype=object)[:, None]
    return np.array([number(cell) for cell in cells])[:, None]


def main() -> None:
    model, data, predictions = sys.argv[1:]
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    outputs = session.run(None, {i.name: feed(data, i) for i in session.get_inputs()})
    rows = [list(row.values()) for row in read_csv(predictions)]
    if len(outputs) == 2:
        classes = [row.pop(0) for row in rows]
        if list(outputs[0]) != classes:
            sys.exit("the classes differ")
    want = np.array(rows, dtype=float)
    error = np.abs(outputs[-1].reshape(want.shape) - want) / np.maximum(1, np.abs(want))
    if not error.max() <= TOLERANCE:
        sys.exit(f"row {error.max(axis=1).argmax() + 1} is off by {error.max():g}")
    print(f"{len(rows)} rows agree to {error.max():.1g}")


if __name__ == "__main__":
    main()
