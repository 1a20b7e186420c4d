"""A model file in memory, and the process that scores with it."""

import json
import os
import sys
import threading
import time
import weakref
from typing import Any, NamedTuple

import numpy as np

from covey._one_row import plain_cells
from covey._process import Input, Process, running
from covey._rows import Rows

MODEL_INPUT = "model.covey"
ROWS_INPUT = "X"
# Beyond so many, as in a large ensemble, the processes that were started first are stopped.
MAX_SCORERS = 64


class Contribution(NamedTuple):
    """What a feature added to a row's score."""

    feature: str
    value: float


class Model:
    """Safe under threads and fork. A pickle of it holds the file."""

    def __init__(self, file: bytes, description: dict[str, Any]) -> None:
        self.file, self.description = file, description
        self._process: Process | None = None
        self._started = 0.0
        self._lock = threading.Lock()
        _models[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.file, self.description)

    @classmethod
    def describe(cls, process: Process, file: bytes, labels: list[str]) -> "Model":
        reply = process.call({"op": "load", "labels": labels}, {MODEL_INPUT: file})
        return cls(file, json.loads(reply.output))

    @classmethod
    def load(cls, path: str) -> "Model":
        with running() as process:
            reply = process.call({"op": "load", "paths": [path]}, {})
        return cls(bytes(reply.model), json.loads(reply.output))

    def save(self, path: str) -> None:
        with running() as process:
            process.call({"op": "save", "paths": [path]}, {MODEL_INPUT: self.file})

    def score(self, data: Rows | list[str], threads: int | None, quiet: bool) -> tuple[Any, Any]:
        """Return each row's number or probabilities, and its class or a flag for each class."""
        classes, several = len(self.description["classes"]), self.description["several"]
        values = classes if several or classes > 2 else 1
        output = self._ask({"op": "score"}, data, threads, quiet)
        numbers = np.frombuffer(output, "<f8").reshape(-1, values + (classes if several else 1))
        return numbers[:, :values], numbers[:, values:]

    def explain(
        self, data: Rows | list[str], top: int, threads: int | None, quiet: bool
    ) -> list[list[Contribution]]:
        lines = self._ask({"op": "score", "explain": top}, data, threads, quiet).splitlines()
        return [[Contribution(f, float(v)) for f, v in json.loads(line)] for line in lines]

    def _ask(
        self, request: dict[str, Any], data: Rows | list[str], threads: int | None, quiet: bool
    ) -> bytearray:
        if not isinstance(data, Rows):  # paths depend on the folder and the variables of the moment
            with running(threads) as process:
                process.call({"op": "load"}, {MODEL_INPUT: self.file})
                return process.call({**request, "paths": data}, {}, quiet).output
        request = {**request, "rows": data.count, "keyed": data.keyed}
        inputs: dict[str, Input] = {}
        if data.count == 1 and (cells := plain_cells(data.columns)) is not None:
            request["names"], request["cells"] = data.names, cells
        else:
            inputs[ROWS_INPUT] = data.as_input()
        with self._lock:
            return self._scorer(threads).call(request, inputs, quiet).output

    def _scorer(self, threads: int | None) -> Process:
        if self._process is None or not self._process.ready:
            _make_room()
            process = Process(threads)
            process.call({"op": "load"}, {MODEL_INPUT: self.file})
            self._process, self._started = process, time.monotonic()
        return self._process

    def _stop_if_idle(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                self._process = None  # which ends it
            finally:
                self._lock.release()


_models: "weakref.WeakValueDictionary[int, Model]" = weakref.WeakValueDictionary()


def _all_models() -> list[Model]:
    return [model for reference in _models.valuerefs() if (model := reference())]


def _make_room() -> None:
    scoring = sorted((m for m in _all_models() if m._process), key=lambda m: m._started)
    for model in scoring[: 1 - MAX_SCORERS]:
        model._stop_if_idle()


def _reset_after_fork() -> None:
    for model in _all_models():
        model._lock = threading.Lock()  # a thread that the child lacks may have held it


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
