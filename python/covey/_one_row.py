"""Takes the cells of a single row without making Arrow arrays, which would cost most of its time.

Only values that lose nothing as Python's own go this way.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from covey._columns import is_missing

_ARROW = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.float64())}
_POLARS = {"String", "Categorical", "Enum", "Boolean", "Float64", "Null"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}


def is_plain_in_polars(frame: Any) -> bool:
    return all(type(dtype).__name__ in _POLARS for dtype in frame.dtypes)


def plain_cells(columns: Sequence[Any]) -> list[str | float | None] | None:
    """Return a cell for each column of one row, or None if some value is not plain."""
    cells: list[str | float | None] = []
    for column in columns:
        value = _first(column)
        is_number = isinstance(value, float) and math.isfinite(value)
        if type(value) is str or value is None or is_number:
            cells.append(value)
        elif type(value) is bool:
            cells.append("true" if value else "false")
        elif type(value) is int or (isinstance(value, np.number) and value.dtype.kind in "iu"):
            cells.append(str(value))
        elif is_missing(value):
            cells.append(None)
        else:
            return None
    return cells


def _first(column: Any) -> Any:
    """Return a column's first value in a type that shows if it is plain, or else the column."""
    if type(column) is list:
        return column[0]
    if type(column) is np.ndarray:
        return column.item(0) if column.dtype.kind in "iubOU" else column[0]
    place, pandas = 0, sys.modules.get("pandas")
    if pandas and type(column) is pandas.Categorical:
        place, categories = column.codes.item(0), column.categories.array
        if place < 0 or not hasattr(categories, "__arrow_array__"):
            return column[0]
        column = categories
    if hasattr(column, "__arrow_array__"):
        column = column.__arrow_array__()
    if isinstance(column, (pa.Array, pa.ChunkedArray)):
        is_plain = column.type.id in _ARROW or pa.types.is_integer(column.type)
        return column[place].as_py() if is_plain else column
    return column
