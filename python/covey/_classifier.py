"""The classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import MultiLabelBinarizer

from covey._estimator import Estimator, Training, joined_docs, targets
from covey._flags import flag_value
from covey._labels import Labels, as_classes, classes_named, label_lists
from covey._messages import CoveyError
from covey._model import Model
from covey._options import ClassOptions, Options

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, ClassOptions, Estimator):
    """Predicts one of two or more classes, or several labels a row.

    The parameters are the flags of `covey train`, and None leaves a flag out.

    Attributes
    ----------
    classes_
        the classes, sorted
    result_
        what `covey train --json` prints
    notes_
        the guesses and choices of training

    Parameters
    ----------
    """

    def _read_labels(self, y: Any) -> Labels:
        labels = as_classes(y)
        lists_in_cells = self.multi_label and labels.codes is not None
        return Labels(labels.column) if lists_in_cells else labels

    def _set_task(self, training: Training) -> None:
        labels, flags = training.labels, training.flags
        if labels is None or labels.codes is None:
            if flags.get("class-weight") == "balanced":
                raise CoveyError('class_weight="balanced" needs y in memory, with one class a row')
            return
        known = labels.codes >= 0
        weights = None if training.weights is None else training.weights[known]
        totals = np.bincount(labels.codes[known], weights, len(labels.classes))
        count = np.count_nonzero(totals)
        if count == 1 and self.init is None:
            raise CoveyError("y has one class, so there is nothing to learn")
        if count > 2 and self.positive is not None:
            raise CoveyError("positive= would merge classes of y; pass y.isin(positive) as y")
        if count > 2 and self.init is None and any(map(_is_number, labels.names)):
            flags.setdefault("loss", "softmax")  # the command takes many integers as a number
        if flags.get("class-weight") == "balanced":
            present = [(name, t) for name, t in zip(labels.names, totals, strict=True) if t]
            flags["class-weight"] = flag_value({n: totals.sum() / count / t for n, t in present})

    def _adopt_labels(self, model: Model, labels: Labels | None) -> None:
        names, found = model.description["classes"], model.description["found"]
        if not names:
            raise CoveyError(
                'the label was fitted as a number; pass loss="softmax" if it holds classes, '
                "or use covey.Regressor"
            )
        if labels is not None and labels.classes is not None:
            _check_distinct(labels.names, found)
        if labels is not None and set(found) >= set(range(len(names))):
            classes, places = labels.classes, np.array(found)
        else:
            classes = classes_named(names)
            places = np.argsort(classes)
            classes = classes[places]
        self.classes_ = classes
        self._places = places  # of each among the model's classes; -1 if training never met it
        self._classes = classes[np.argsort(places)[-len(names) :]]  # in the model's order

    def _in_order(self, by_class: Any) -> Any:
        """Put the columns of the model's classes in the order of classes_."""
        ordered = by_class[:, self._places]
        ordered[:, self._places < 0] = 0
        return ordered

    def predict(self, X: Any) -> "NDArray[Any]":
        """Return each row's class, or for several labels a row a 0 or 1 for each of `classes_`."""
        _, predicted = self._score(X)
        if self._model.description["several"]:
            return self._in_order(predicted).astype(int)
        return self._classes[predicted[:, 0].astype(int)]

    def predict_proba(self, X: Any) -> "NDArray[np.float64]":
        """Return each row's probability of each of `classes_`."""
        probabilities, _ = self._score(X)
        if probabilities.shape[1] == 1:
            probabilities = np.concatenate([1 - probabilities, probabilities], axis=1)
        return self._in_order(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class, or whose set of labels, is predicted."""
        y, sample_weight = targets(X, y, sample_weight)
        predicted = self.predict(X)
        if predicted.ndim == 2 and (lists := label_lists(y)) is not None:
            y = MultiLabelBinarizer(classes=self.classes_).fit_transform(lists)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.model in (None, "linear")
        return tags


Classifier.__doc__ = joined_docs(Classifier, Options, ClassOptions)


def _is_number(name: str) -> bool:
    try:
        float(name)
    except ValueError:
        return False
    return True


def _check_distinct(names: list[str], found: list[int]) -> None:
    first: dict[int, str] = {}
    for name, place in zip(names, found, strict=True):
        if place >= 0 and first.setdefault(place, name) != name:
            raise CoveyError(
                f"the labels {first[place]!r} and {name!r} are one class to Covey; "
                "spell them alike, or more differently"
            )
