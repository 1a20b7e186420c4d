"""Takes X in any of its forms, and writes it as Arrow."""

import itertools
import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from covey._columns import bytes_of, columns_of, has_only_short_views, is_from, is_missing, to_arrow
from covey._messages import CoveyError
from covey._one_row import is_plain_in_polars
from covey._process import Input, Sink

SPARSE_NAME = "features"  # as in a LIBSVM file
_BATCH_BYTES = 4 << 20
_BATCH_ROWS = 1 << 14
_COLUMN_BYTES = 4 << 10  # of a wide table's batch
_FEW_ROWS = 64


@dataclass(frozen=True)
class Rows:
    """Columns in memory, each still in its library's form."""

    names: list[str]
    columns: Sequence[Any]
    count: int
    named: bool = True  # the names are the user's, and not positions
    has_strings: bool = True  # they were all strings, as scikit-learn demands of names
    keyed: bool = False  # the rows were dicts, in which an absent key is an empty cell
    matrix: Any = None  # the array or sparse matrix that the columns are of

    @property
    def width(self) -> int:
        return len(self.names) if self.matrix is None else int(self.matrix.shape[1])

    def find(self, name: str) -> int | None:
        """Return the place of a column, whose name matches as it does for the command."""
        if name in self.names:
            return self.names.index(name)
        return next((i for i, own in enumerate(self.names) if key(own) == key(name)), None)

    def put(self, name: str, values: Any) -> "Rows":
        """Return the rows with a column replaced or added."""
        place = self.find(name)
        if place is None:
            return replace(self, names=[*self.names, name], columns=[*self.columns, values])
        return replace(self, columns=[*self.columns[:place], values, *self.columns[place + 1 :]])

    def select(self, names: list[str]) -> "Rows":
        if names == self.names:
            return self
        by_name = dict(zip(self.names, self.columns, strict=True))
        return replace(self, names=names, columns=[by_name[name] for name in names], matrix=None)

    def free_name(self, name: str) -> str:
        """Return a name like the one given that no column has, not even one within a struct."""
        keys = [key(own) for own in self.names]
        if any(key(name).startswith(own + ".") for own in keys):
            name = name.replace(".", "_")
        while key(name) in keys:
            name += "_"
        return name

    def as_input(self, workers: int | None = None) -> Input:
        """Return an Arrow stream, or a file that so many workers can divide."""
        many = self.count > _FEW_ROWS
        arrays = [c if many and has_only_short_views(c) else to_arrow(c) for c in self.columns]
        table = pa.Table.from_arrays(arrays, self.names)
        if workers is None and not many:
            buffer = pa.BufferOutputStream()
            with pa.ipc.new_stream(buffer, table.schema) as writer:
                writer.write_table(table.combine_chunks() if self.count > 1 else table)
            return bytes(buffer.getvalue())
        size = max(_BATCH_BYTES, _COLUMN_BYTES * len(self.names))
        rows = min(_BATCH_ROWS, size * self.count // max(sum(map(bytes_of, arrays)), 1))
        new_writer = pa.ipc.new_stream
        if workers is not None:
            rows = min(rows, self.count // (8 * workers))
            table, new_writer = table.unify_dictionaries(), pa.ipc.new_file

        def write(sink: Sink) -> None:
            with new_writer(sink, table.schema) as writer:
                writer.write_table(table, max_chunksize=max(rows, 1))

        return write


def key(name: str) -> str:
    """Return the form in which the binary compares names."""
    return unicodedata.normalize("NFC", name.strip().lower())


def paths_of(data: object, strings: bool = False) -> list[str] | None:
    """Return the paths that data names, if any. A list of strings does only where it is said to."""
    kinds = (str, os.PathLike) if strings else os.PathLike
    if isinstance(data, (str, os.PathLike)):
        data = [data]
    elif not (isinstance(data, (list, tuple)) and data and all(isinstance(p, kinds) for p in data)):
        return None
    paths = [os.fsdecode(path) for path in data]
    if any(path in ("-", "/dev/stdin", "/dev/stdout") for path in paths):
        raise CoveyError("standard input and output are for the command; name a file")
    return paths


def rows_of(data: Any) -> Rows:
    if is_from(data, "pandas", "DataFrame"):
        # The public way, through a Series for each column, takes ten times as long for one row.
        private = getattr(data, "_iter_column_arrays", None)
        columns = list(private()) if private else [column for _, column in data.items()]
        return _from_columns(data.columns.tolist(), columns, len(data))
    if sparse.issparse(data):
        return from_sparse(data)
    if isinstance(data, Mapping):
        if data and all(isinstance(value, (list, np.ndarray)) for value in data.values()):
            raise CoveyError(
                "X is a dict of lists; make a data frame of it if they are columns, "
                "or put it in a list if it is one row"
            )
        data = [data]
    if isinstance(data, (list, tuple)) and not data:
        return Rows([], [], 0, keyed=True)
    if isinstance(data, (list, tuple)) and all(isinstance(row, Mapping) for row in data):
        by_key = columns_of(data)
        return replace(_from_columns(list(by_key), list(by_key.values()), len(data)), keyed=True)
    if is_from(data, "polars", "DataFrame"):
        if len(data) == 1 and is_plain_in_polars(data):  # as Arrow it takes ten times as long
            return _from_columns(data.columns, [[value] for value in data.row(0)], 1)
        data = data.to_arrow(compat_level=sys.modules["polars"].CompatLevel.newest())  # no copy
    elif isinstance(data, (pa.Array, pa.ChunkedArray)) or _is_series(data):
        return _from_texts(data)
    if isinstance(data, pa.Table) or hasattr(data, "__arrow_c_stream__"):
        table = data if isinstance(data, pa.Table) else pa.table(data)
        return _from_columns(table.column_names, table.columns, table.num_rows)
    return _from_array(data)


def _is_series(data: object) -> bool:
    return is_from(data, "pandas", "Series", "Index") or is_from(data, "polars", "Series")


def _from_columns(labels: list[Any], columns: list[Any], count: int) -> Rows:
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        raise CoveyError(f"X has several columns called {Counter(names).most_common(1)[0][0]!r}")
    _check_width(count, len(names))
    places = list(range(len(labels)))
    if type(labels[0]) is int and set(labels) == set(places):  # pandas' labels for an array
        return Rows([f"x{label}" for label in labels], columns, count, labels != places, False)
    return Rows(names, columns, count, has_strings=names == labels)


def _check_width(count: int, width: int) -> None:
    if width == 0:
        raise CoveyError(
            f"X has 0 feature(s) (shape=({count}, 0)) while a minimum of 1 is required."
        )


def _from_array(data: Any) -> Rows:
    if isinstance(data, (list, tuple)):  # NumPy would make the numbers beside a string text too
        array = np.array(data, dtype=object)
    else:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype.names and array.ndim == 1:
        names = list(array.dtype.names)
        return _from_columns(names, [array[name] for name in names], len(array))
    if array.ndim == 1:
        return _from_texts(array)
    if array.ndim == 0:
        raise CoveyError(f"X must be a table, an array, dicts or a path, not {type(data).__name__}")
    if array.ndim > 2:
        raise CoveyError(f"X has {array.ndim} dimensions. Reshape your data to rows and columns")
    count, width = array.shape
    _check_width(count, width)
    columns = array.T.tolist() if array.dtype.kind == "O" else list(array.T)
    return Rows(position_names(width), columns, count, named=False, matrix=array)


def position_names(width: int) -> list[str]:
    """Return the names that scikit-learn gives to columns without any."""
    return [f"x{i}" for i in range(width)]


def _from_texts(values: Any) -> Rows:
    column = to_arrow(values)
    kind = getattr(column.type, "value_type", None) if pa.types.is_dictionary(column.type) else None
    is_text = (kind or column.type) in (pa.string(), pa.large_string(), pa.null())
    if not is_text or not _has_only_texts(values):
        raise CoveyError(
            "X has one dimension, which only texts may have. "
            "Reshape your data to a column, or to a row if it is one"
        )
    return Rows(["text"], [column], len(column), named=False)


def _has_only_texts(values: Any) -> bool:
    has_objects = (
        isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind == "O"
    )
    return not has_objects or all(isinstance(v, str) or is_missing(v) for v in values)


def from_sparse(data: Any, name: str = SPARSE_NAME) -> Rows:
    """Return a matrix as one column of maps from index to value."""
    if data.ndim != 2:
        raise CoveyError("sparse X must have two dimensions. Reshape your data")
    if data.dtype.kind == "c":
        raise CoveyError("Complex data not supported")
    _check_width(*data.shape)
    matrix = sparse.csr_array(
        data if data.dtype in (np.float32, np.float64) else data.astype(float)
    )
    if not matrix.has_canonical_format or not matrix.data.all():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    starts, count = matrix.indptr, matrix.shape[0]
    # Chunks keep the offsets within 32 bits, and the batches of uneven rows small.
    cuts = np.searchsorted(starts, np.arange(0, matrix.nnz, _BATCH_BYTES // 8))
    chunks = []
    for first, end in itertools.pairwise(sorted({0, count, *cuts.tolist()}) if count else [0, 0]):
        cells = slice(starts[first], starts[end])
        offsets = (starts[first : end + 1] - starts[first]).astype(np.int32)
        indexes, values = pa.array(matrix.indices[cells]), pa.array(matrix.data[cells])
        chunks.append(pa.MapArray.from_arrays(offsets, indexes, values))
    return Rows([name], [pa.chunked_array(chunks)], count, named=False, matrix=matrix)
