"""Takes y and sample_weight, and gives classes back as they came."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from covey._columns import LISTS, is_missing, to_arrow
from covey._messages import CoveyError, warn


@dataclass(frozen=True)
class Labels:
    """The label's column, and for classes in memory which they are."""

    column: Any
    classes: Any = None  # sorted
    codes: Any = None  # each row's place among them, or -1; None if a row may have several

    @property
    def names(self) -> list[str]:
        return [] if self.classes is None else [text_of(value) for value in self.classes]


def text_of(value: object) -> str:
    """Write a class, or the value of a parameter."""
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, (float, np.floating)) and float(value).is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _as_array(values: Any) -> Any:
    """Return a NumPy array, in which nullable integers stay integers unless one is missing."""
    if isinstance(values, (list, tuple)):
        kinds = set(map(type, values))
        is_nested = any(issubclass(kind, (list, tuple, set, frozenset)) for kind in kinds)
        if is_nested and not _is_matrix(values):
            return np.fromiter(values, object, len(values))
        if not is_nested and str in kinds and len(kinds) > 1:
            return np.array(values, object)
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def _is_matrix(rows: Any) -> bool:
    """Report whether nested lists are a column or indicators, and not the labels of each row."""
    if not all(isinstance(row, (list, tuple)) and len(row) == len(rows[0]) for row in rows):
        return False
    return len(rows[0]) == 1 or all(value in (0, 1) for row in rows for value in row)


def _as_vector(y: Any) -> Any:
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; it is taken as one"
        warn(message, DataConversionWarning)
        y = y[:, 0]
    if y.ndim != 1:
        raise CoveyError(f"y should be a 1d array, and has the shape {y.shape}")
    if y.dtype.kind == "c":
        raise CoveyError("Complex data not supported")
    return y


def as_numbers(y: Any) -> Labels:
    column = to_arrow(_as_vector(_as_array(y)))
    return Labels(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)


def as_classes(y: Any) -> Labels:
    if sparse.issparse(y) and y.ndim == 2 and y.shape[1] > 1:
        return _from_indicators(y)
    y = _as_array(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return _from_indicators(y)
    y = _as_vector(y)
    if (lists := label_lists(y)) is not None:
        classes, codes = _encode(_as_array([label for row in lists for label in row]))
        return _several(classes, codes, np.cumsum([0, *map(len, lists)]))
    classes, codes = _encode(y)
    return Labels(_named(classes, codes), classes, codes)


def label_lists(y: Any) -> list[list[Any]] | None:
    """Return each row's labels, if y has them as lists."""
    y = _as_array(y)
    if (
        y.ndim != 1
        or y.dtype.kind != "O"
        or not any(issubclass(k, LISTS) for k in set(map(type, y)))
    ):
        return None
    return [list(row) if isinstance(row, LISTS) else [] if is_missing(row) else [row] for row in y]


def _encode(y: Any) -> tuple[Any, Any]:
    """Return the sorted classes, and each value's place among them, or -1 if it is missing."""
    if y.dtype.kind == "O":  # sorting every object would take longer than training
        seen: dict[Any, int] = {}
        first = np.array([seen.setdefault(value, len(seen)) for value in y.tolist()], np.int32)
        values = np.fromiter(seen, object, len(seen))
        present = np.array([not is_missing(value) for value in values], bool)
    else:
        values, first = np.unique(y, return_inverse=True)
        present = values == values
    try:
        classes, places = np.unique(values[present], return_inverse=True)
    except TypeError:
        raise CoveyError("Unknown label type: y mixes values that have no order") from None
    if classes.dtype.kind == "O" and all(isinstance(c, (int, float, np.number)) for c in classes):
        classes = np.array(classes.tolist())  # scikit-learn's metrics refuse numbers as objects
    if classes.dtype.kind == "f" and not all(float(c).is_integer() for c in classes):
        raise CoveyError("Unknown label type: y is continuous, or infinite; use covey.Regressor")
    codes = np.full(len(values), -1, np.int32)
    codes[present] = places
    return classes, codes[first]


def _named(classes: Any, codes: Any) -> Any:
    names = pa.array([text_of(value) for value in classes], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), names)


def _several(classes: Any, codes: Any, offsets: Any) -> Labels:
    names = _named(classes, codes).dictionary_decode()
    return Labels(pa.LargeListArray.from_arrays(offsets.astype(np.int64), names), classes)


def _from_indicators(y: Any) -> Labels:
    matrix = sparse.csr_array(y, copy=True) if y.dtype.kind in "biuf" else None
    if matrix is not None:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if matrix is None or (matrix.data != 1).any():
        raise CoveyError("y with several columns must hold only 0 and 1, with a column a class")
    return _several(np.arange(y.shape[1]), matrix.indices, matrix.indptr)


def classes_named(names: list[str]) -> Any:
    """Return the classes of a model file, which has only text, as the values that they spell."""
    if {name.lower() for name in names} == {"false", "true"}:
        return np.array([name.lower() == "true" for name in names])
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return np.array([int(name) for name in names])
    return np.array(names, object)


def as_weights(sample_weight: Any, count: int) -> Any:
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise CoveyError(f"sample_weight has the shape {weights.shape}, and X has {count} rows")
    if count and not weights.any():
        raise CoveyError("sample_weight is zero in every row")
    return weights
