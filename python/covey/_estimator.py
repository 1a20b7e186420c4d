"""What the classifier and the regressor share."""

import inspect
import json
import operator
import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from covey._columns import to_arrow
from covey._flags import Flags, flags_of
from covey._labels import Labels, as_weights
from covey._layout import Layout
from covey._messages import CoveyError
from covey._model import MODEL_INPUT, ROWS_INPUT, Contribution, Model
from covey._options import Options, Path
from covey._process import Input, running
from covey._report import Report
from covey._rows import Rows, paths_of, rows_of

VALIDATION_INPUT = "validation"


@dataclass
class Training:
    """One call of fit, on its way to the binary."""

    flags: Flags
    paths: list[str] | None = None
    rows: Rows | None = None  # with the label and the weights
    features: Rows | None = None  # without them
    labels: Labels | None = None
    weights: Any = None


class Estimator(Options, BaseEstimator):
    n_features_in_: int
    feature_names_in_: Any
    result_: dict[str, Any]
    notes_: list[str]

    def _read_labels(self, y: Any) -> Labels:
        raise NotImplementedError

    def _set_task(self, training: Training) -> None:
        """Add the flags that make the model one of this estimator's kind."""
        raise NotImplementedError

    def _adopt_labels(self, model: Model, labels: Labels | None) -> None:
        """Take a model's classes, or refuse the model."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Train a model.

        Parameters
        ----------
        X
            A pandas, Polars or Arrow table, an array, a sparse matrix, a list of dicts, texts,
            or the path of files.
        y, sample_weight
            A value for each row, or the name of one of X's columns. Paths take only names.
        validation
            `(X, y)` in memory to validate on, in place of a hold-out.
        """
        training = self._prepare(X, y, sample_weight)
        self._set_task(training)
        workers = None if self.engine is None else max(self.workers or 1, 1)
        inputs: dict[str, Input] = {}
        if validation is not None:
            inputs[VALIDATION_INPUT] = self._validation(training, *validation).as_input(workers)
        if training.rows is not None:
            inputs[ROWS_INPUT] = training.rows.as_input(workers)
        request = {
            "op": "train",
            "options": training.flags,
            "paths": training.paths,
            "rows": training.rows.count if training.rows else 0,
            "staging": os.fsdecode(self.staging or ""),
        }
        with running() as process:
            reply = process.call(request, inputs, bool(self.quiet))
            names = training.labels.names if training.labels else []
            model = Model.describe(process, bytes(reply.model), names)
        self._adopt(model, training)
        self.result_, self.notes_ = json.loads(reply.output), reply.notes
        self._page = reply.report.decode(errors="replace")
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> Training:
        y = self.label if y is None else y
        sample_weight = self.weight if sample_weight is None else sample_weight
        paths = paths_of(X, strings=y is None or isinstance(y, str))
        if paths is not None:
            return Training({**flags_of(self, []), **_names_in_files(y, sample_weight)}, paths)
        rows = rows_of(X)
        if y is None:
            raise CoveyError("fit requires y to be passed, but the target y is None")
        training = Training(flags_of(self, rows.names))
        label, values = _place(rows, y, "y", self.label, "label")
        training.labels = self._read_labels(values)
        _check_length(training.labels.column, rows)
        training.rows = rows.put(label, training.labels.column)
        training.flags["label"] = label
        taken = [rows.find(label)]
        if sample_weight is not None:
            weight, values = _place(
                training.rows, sample_weight, "sample_weight", self.weight, "sample_weight"
            )
            training.weights = as_weights(values, rows.count)
            training.rows = training.rows.put(weight, training.weights)
            training.flags["weight"] = weight
            taken.append(rows.find(weight))
        training.features = rows.select([n for i, n in enumerate(rows.names) if i not in taken])
        return training

    def _validation(self, training: Training, X: Any, y: Any) -> Rows:
        if training.features is None or paths_of(X) is not None:
            raise CoveyError("validation= goes with rows in memory; name files in validate=")
        weight = training.flags.get("weight")
        layout = Layout.of_rows(training.features)
        return self._labelled(X, y, None, layout, str(training.flags["label"]), str(weight or ""))

    def _labelled(
        self, X: Any, y: Any, sample_weight: Any, layout: Layout, label: str, weight: str
    ) -> Rows:
        """Return rows to measure a model on, with the names that it has for y and the weights."""
        given = rows_of(X)
        y = label if y is None else y
        if sample_weight is None and weight and given.find(weight) is not None:
            sample_weight = weight
        named = [given.find(name) for name in (y, sample_weight) if isinstance(name, str)]
        features = given.select([name for i, name in enumerate(given.names) if i not in named])
        labels = self._read_labels(_values(given, y, "y"))
        _check_length(labels.column, given)
        rows = layout.match(features, type(self).__name__)
        if rows.keyed:
            rows = layout.fill(rows)
        rows = rows.put(label, labels.column)
        if sample_weight is None:
            return rows
        if not weight:
            raise CoveyError("only a model that was trained with weights is measured with them")
        weights = as_weights(_values(given, sample_weight, "sample_weight"), given.count)
        return rows.put(weight, weights)

    def _adopt(self, model: Model, training: Training | None = None) -> None:
        self._adopt_labels(model, training.labels if training else None)
        layout = Layout.of_model(model.description)
        has_names = layout.named
        if training and training.features:
            layout = replace(Layout.of_rows(training.features), dotted=layout.dotted)
            has_names = layout.named and training.features.has_strings
        self._model, self._layout = model, layout
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if layout.width is not None:
            self.n_features_in_ = layout.width
        if has_names:
            self.feature_names_in_ = np.array(layout.names, object)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _data(self, X: Any) -> Rows | list[str]:
        return paths_of(X) or self._layout.match(rows_of(X), type(self).__name__)

    def _score(self, X: Any) -> tuple[Any, Any]:
        return self._fitted().score(self._data(X), self.threads, bool(self.quiet))

    def explain(self, X: Any, top: int = 5) -> list[list[Contribution]]:
        """Return for each row the features that moved its score most, the strongest first."""
        model, top = self._fitted(), operator.index(top)
        if top < 1:
            raise CoveyError("top must be at least 1")
        return model.explain(self._data(X), top, self.threads, bool(self.quiet))

    def report(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Report:
        """Return the report of training, or with labelled rows that of `covey eval` on them."""
        model = self._fitted()
        if X is None:
            if "_page" not in self.__dict__:
                raise CoveyError("a loaded or pickled model has no report of training; pass X, y")
            return Report(self._page, self.result_)
        label, weight = model.description["label"], model.description["weight"]
        inputs: dict[str, Input] = {MODEL_INPUT: model.file}
        paths = paths_of(X)
        if paths is None:
            rows = self._labelled(X, y, sample_weight, self._layout, label, weight)
            inputs[ROWS_INPUT] = rows.as_input()
        elif not _names_in_files(y, sample_weight).items() <= {
            ("label", label),
            ("weight", weight),
        }:
            raise CoveyError("files must have the label and the weights under the model's names")
        flags = {} if self.threads is None else {"threads": str(self.threads)}
        with running() as process:
            request = {"op": "eval", "options": flags, "paths": paths}
            reply = process.call(request, inputs, bool(self.quiet))
        return Report(reply.report.decode(errors="replace"), json.loads(reply.output))

    def save(self, path: Path) -> None:
        """Write the model file, which the command and Go read too, to a disk, S3 or HDFS."""
        self._fitted().save(one_path(path))

    def __getstate__(self) -> dict[str, Any]:
        # The report quotes rows, and a pickle travels as the model does.
        return {name: value for name, value in super().__getstate__().items() if name != "_page"}

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def joined_docs(*classes: type) -> str:
    return "\n".join(inspect.cleandoc(one.__doc__ or "") for one in classes)


def targets(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """Return y and the weights, either of which may name a column of X."""
    given = {"y": y, "sample_weight": sample_weight}
    for what, name in given.items():
        if isinstance(name, str):
            if paths_of(X):
                raise CoveyError("score needs y in memory; report(path).result has the metrics")
            given[what] = np.asarray(_values(rows_of(X), name, what))
    return list(given.values())


def one_path(path: Path) -> str:
    return (paths_of(os.fsdecode(path)) or [])[0]


def _names_in_files(y: Any, sample_weight: Any) -> dict[str, str]:
    """Return the columns of the label and the weights, by flag."""
    names = {flag: v for flag, v in (("label", y), ("weight", sample_weight)) if v is not None}
    if not all(isinstance(name, str) for name in names.values()):
        raise CoveyError("with a path as X, y and sample_weight must be names of its columns")
    return names


def _values(rows: Rows, given: Any, what: str) -> Any:
    """Return y or the weights, which may be given by a column's name."""
    if not isinstance(given, str):
        return given
    place = rows.find(given)
    if place is None:
        raise CoveyError(f"X has no column {given!r} to take as {what}")
    column = rows.columns[place]
    return to_arrow(column) if isinstance(column, (list, pa.ChunkedArray)) else column


def _place(rows: Rows, given: Any, what: str, chosen: str | None, default: str) -> tuple[str, Any]:
    """Return the name and the values of the column for y or the weights."""
    if isinstance(given, str):
        return given, _values(rows, given, what)
    own = getattr(given, "name", None)
    is_usable = default == "label" and isinstance(own, str) and own.strip()
    return chosen or rows.free_name(str(own).strip() if is_usable else default), given


def _check_length(labels: Any, rows: Rows) -> None:
    if len(labels) != rows.count:
        raise CoveyError(f"y has {len(labels)} values, and X has {rows.count} rows")
