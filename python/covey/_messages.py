"""Shows the binary's errors, warnings, notes and progress in Python's ways."""

import json
import logging
import os
import sys
import warnings
from types import FrameType
from typing import Any

from tqdm import tqdm

_log = logging.getLogger("covey")


class CoveyError(ValueError):
    """Covey refuses the data or the parameters, or cannot finish."""


class CoveyWarning(UserWarning):
    """Something in the data or the model needs a look."""


def warn(text: str, category: type[Warning] = CoveyWarning) -> None:
    """Warn, at the line that called into this package."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


class Messages:
    """The notes and the progress bar of one request."""

    def __init__(self, quiet: bool) -> None:
        self.notes: list[str] = []
        self._quiet = quiet
        self._bar: Any = None
        self._stage = ""

    def note(self, text: str) -> None:
        self.notes.append(text)
        _log.info("%s", text)

    def warn(self, text: str) -> None:
        self.remove_bar()
        warn(text)

    def progress(self, encoded: bytes) -> None:
        if self._quiet or not _is_watched():
            return
        state = json.loads(encoded)
        if self._bar is None or state["stage"] != self._stage:
            self.remove_bar()
            self._stage = state["stage"]
            known = state["total"] > 0
            self._bar = tqdm(
                desc=self._stage,
                total=state["total"] if known else None,
                initial=state["done"],
                unit="B" if state["bytes"] else "",
                unit_scale=True,
                bar_format="{l_bar}{bar}| {remaining} left" if known else None,
                leave=False,
            )
        if state["total"] > 0:
            self._bar.total = state["total"]
        self._bar.update(max(0, state["done"] - self._bar.n))

    def remove_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _is_watched() -> bool:
    """Report whether standard error is a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
