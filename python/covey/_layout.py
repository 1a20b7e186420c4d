"""Gives rows that are to be scored the columns of training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from covey._columns import to_arrow
from covey._messages import CoveyError
from covey._rows import Rows, from_sparse, position_names, rows_of


@dataclass(frozen=True)
class Layout:
    names: list[str]  # of X in training
    named: bool  # they were the user's
    sparse: bool  # X was one sparse column
    width: int | None  # unknown for a sparse column of a file
    dotted: list[str]  # the model's columns that may lie in structs

    @classmethod
    def of_model(cls, description: dict[str, Any]) -> "Layout":
        names, is_sparse = description["columns"], description["sparse"]
        named = not is_sparse and names != position_names(len(names))
        dotted = [name for name in names if "." in name]
        return cls(names, named, is_sparse, None if is_sparse else len(names), dotted)

    @classmethod
    def of_rows(cls, rows: Rows) -> "Layout":
        return cls(rows.names, rows.named, sparse.issparse(rows.matrix), rows.width, [])

    def match(self, rows: Rows, estimator: str) -> Rows:
        """Match columns by name if both sides have names, and else by position."""
        if rows.keyed:
            return rows
        if rows.named and (rows.names == self.names or set(self.names) <= set(rows.names)):
            return self._complete(rows.select(self.names))
        if rows.named and (self.named or self.width is None):
            return self._complete(rows)
        if self.width not in (None, rows.width):
            raise CoveyError(
                f"X has {rows.width} features, but {estimator} is expecting {self.width} "
                "features as input"
            )
        is_sparse = sparse.issparse(rows.matrix)
        if self.sparse and not is_sparse:
            return from_sparse(_numbers(rows), self.names[0])
        if is_sparse and not self.sparse:
            rows = rows_of(rows.matrix.toarray(order="F"))
        return self._complete(replace(rows, names=self.names))

    def fill(self, rows: Rows) -> Rows:
        """Add empty columns for the keys that no row has, as a file needs them."""
        for name in self.names:
            if rows.find(name) is None:
                rows = rows.put(name, pa.nulls(rows.count))
        return self._complete(rows)

    def _complete(self, rows: Rows) -> Rows:
        """Add the fields that a column of dicts may lack in these rows.

        Where a struct does have one, the binary takes that, since it comes first.
        """
        if not self.dotted:
            return rows
        parents, present = tuple(name + "." for name in rows.names), set(rows.names)
        fields = [name for name in self.dotted if name not in present and name.startswith(parents)]
        empty = [pa.nulls(rows.count)] * len(fields)
        return replace(rows, names=rows.names + fields, columns=[*rows.columns, *empty])


def _numbers(rows: Rows) -> Any:
    try:
        if rows.matrix is not None:
            return np.ma.filled(rows.matrix.astype(float, copy=False), np.nan)
        return np.column_stack([to_arrow(column).cast(pa.float64()) for column in rows.columns])
    except (TypeError, ValueError, pa.ArrowNotImplementedError) as error:
        raise CoveyError(
            f"the model takes sparse features, so X must be numbers: {error}"
        ) from None
