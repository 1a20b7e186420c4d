"""Turns a column of any library, or of Python objects, into an Arrow array."""

import datetime
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from covey._messages import CoveyError

_NONE = type(None)
LISTS = (list, tuple, set, frozenset, np.ndarray)
# Naming a type is several times quicker than having pyarrow infer it.
_PLAIN = {
    str: pa.large_string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    _NONE: pa.null(),
}
_VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_VIEW_BYTES = 16
_REFUSALS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError)


def is_from(value: object, library: str, *names: str) -> bool:
    """Report whether a value has one of a library's classes, without importing the library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, n) for n in names))


def to_arrow(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return _from_numpy(values)
    if hasattr(values, "__arrow_array__"):
        return _compact(values.__arrow_array__())
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return _compact(values)
    if isinstance(values, (list, tuple)):
        return _from_objects(values)
    if is_from(values, "pandas", "Categorical"):
        return _from_categorical(values)
    if is_from(values, "pandas", "Series", "Index"):
        return to_arrow(values.array)
    if is_from(values, "polars", "Series"):
        return _compact(values.to_arrow())
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        return pa.array(values, from_pandas=True)
    return _from_numpy(np.asarray(values))


def has_only_short_views(values: Any) -> bool:
    """Report whether a column is of views that hold their own text, and so need no conversion."""
    return (
        isinstance(values, pa.ChunkedArray)
        and values.type.id in _VIEWS
        and not any(text for chunk in values.chunks for text in chunk.buffers()[2:])
    )


def bytes_of(array: Any) -> int:
    """Return the size of an array, whose views are all short. Older pyarrow cannot count those."""
    return _VIEW_BYTES * len(array) if array.type.id in _VIEWS else int(array.nbytes)


def _compact(array: Any) -> Any:
    """Replace the layouts of which every slice would be sent with the values of all rows."""
    kind = _without_views(array.type)
    if kind != array.type:
        array = array.cast(kind)
    if isinstance(kind, pa.DictionaryType):
        chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
        if any(len(chunk.dictionary) > len(chunk) for chunk in chunks):
            return array.cast(kind.value_type)
    return array


def _without_views(kind: Any) -> Any:
    if isinstance(kind, pa.DictionaryType) and kind.value_type.id in _VIEWS:
        return pa.dictionary(kind.index_type, _VIEWS[kind.value_type.id])
    if isinstance(kind, pa.StructType):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if isinstance(kind, pa.MapType):
        pair = _without_views(kind.key_type), _without_views(kind.item_type)
        return kind if pair == (kind.key_type, kind.item_type) else pa.map_(*pair)
    if isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType)):
        element = _without_views(kind.value_type)
        return kind if element == kind.value_type else pa.large_list(element)
    return _VIEWS.get(kind.id, kind)


def _from_numpy(values: Any) -> Any:
    kind = values.dtype.kind
    if kind == "c":
        raise CoveyError("Complex data not supported")
    if kind in "OTV":
        return _from_objects(values.tolist())
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if kind == "f" and values.itemsize > 8:
        values = values.astype(np.float64)
    elif kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("s", "ms", "us", "ns"):
        values = values.astype(kind + "8[s]")
    return pa.array(values)


def _from_categorical(values: Any) -> Any:
    if len(values) == 1:
        value = values[0]
        return _from_objects([str(value) if is_from(value, "pandas", "Interval") else value])
    if len(values) < len(values.categories):
        values = values.remove_unused_categories()
    categories = values.categories
    if is_from(categories, "pandas", "IntervalIndex"):  # as pandas.cut gives
        categories = [str(interval) for interval in categories]
    dictionary = to_arrow(categories)
    if isinstance(dictionary, pa.ChunkedArray):
        dictionary = dictionary.combine_chunks()
    return pa.DictionaryArray.from_arrays(pa.array(values.codes, mask=values.codes < 0), dictionary)


def _from_objects(values: Collection[Any]) -> Any:
    kinds = set(map(type, values))
    try:
        if len(kinds) == 1 and (plain := _PLAIN.get(next(iter(kinds)))) is not None:
            return pa.array(values, plain)
        if _may_infer(values, kinds):
            return pa.array(values, from_pandas=True)
    except _REFUSALS:
        pass
    return _from_mixed([None if is_missing(value) else value for value in values])


def _may_infer(values: Collection[Any], kinds: set[type]) -> bool:
    """Report whether pyarrow, which goes by the first value, would leave the others as they are."""
    if any(issubclass(kind, (complex, np.complexfloating)) for kind in kinds):
        raise CoveyError("Complex data not supported")
    times = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
    if any(issubclass(kind, times) for kind in kinds):
        styles = {(type(v), getattr(v, "tzinfo", None)) for v in values if not is_missing(v)}
        return len(styles) <= 1
    has_text = any(issubclass(kind, str) for kind in kinds)
    return not (has_text and any(issubclass(kind, LISTS) for kind in kinds))


def _from_mixed(values: list[Any]) -> Any:
    """Keep lists and objects, and write values that have no one type as a CSV file would."""
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, Mapping) for value in present):
        columns = columns_of([value or {} for value in values])
        if not columns:
            return pa.nulls(len(values))
        fields = [_from_objects(column) for column in columns.values()]
        return pa.StructArray.from_arrays(fields, [str(key) for key in columns])
    if any(isinstance(value, LISTS) for value in present):
        lists = [[] if v is None else list(v) if isinstance(v, LISTS) else [v] for v in values]
        offsets = np.cumsum([0, *map(len, lists)])
        elements = _from_objects([element for one in lists for element in one])
        return pa.LargeListArray.from_arrays(offsets, elements)
    return pa.array([_text(value) for value in values], pa.large_string())


def _text(value: object) -> str | None:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return None if value is None else str(value)


def is_missing(value: object) -> bool:
    if isinstance(value, (float, np.floating, np.datetime64, np.timedelta64)):
        return bool(value != value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def columns_of(rows: Collection[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """Return the values under every key that some row has."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}
