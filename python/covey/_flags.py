"""Writes an estimator's parameters as the options of a request."""

import dataclasses
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

from covey._labels import text_of
from covey._options import Columns
from covey._rows import position_names

# By the flag's name, its text or a list of items.
Flags = dict[str, str | list[str]]


def flags_of(options: Any, names: list[str]) -> Flags:
    """Return the flags for the parameters that are not None. Names are those of X's columns."""
    flags: Flags = {}
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if value is None or field.name in ("quiet", "staging"):  # which are Python's to act on
            continue
        if field.type == Columns | None and not isinstance(value, str):
            value = [_column(item, names) for item in (value if _is_list(value) else [value])]
        elif field.name == "timeout" and isinstance(value, numbers.Real):
            value = f"{value:f}s"
        flags[field.name.replace("_", "-")] = flag_value(value)
    return flags


def flag_value(value: Any) -> str | list[str]:
    if isinstance(value, Mapping):
        return [_text(k) if v is None else f"{_text(k)}={_text(v)}" for k, v in value.items()]
    if isinstance(value, (set, frozenset)):
        return sorted(map(_text, value))
    return [_text(item) for item in value] if _is_list(value) else _text(value)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _text(value: Any) -> str:
    if _is_list(value):  # the columns of a cross
        return ":".join(map(_text, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else text_of(value)


def _column(item: object, names: list[str]) -> str:
    """Return the column that a name or a position stands for."""
    if not isinstance(item, numbers.Integral) or str(item) in names:
        return str(item)
    if f"x{item}" in names and set(names) == set(position_names(len(names))):
        return f"x{item}"
    return names[int(item)] if 0 <= int(item) < len(names) else str(item)
