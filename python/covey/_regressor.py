"""The regressor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sklearn.base import RegressorMixin

from covey._estimator import Estimator, Training, joined_docs, targets
from covey._labels import Labels, as_numbers
from covey._messages import CoveyError
from covey._model import Model
from covey._options import Options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Estimator):
    """Predicts a number, a count under `loss="poisson"`, or a share under `loss="logistic"`.

    The parameters are the flags of `covey train`, and None leaves a flag out.

    Attributes
    ----------
    result_
        what `covey train --json` prints
    notes_
        the guesses and choices of training

    Parameters
    ----------
    """

    def _read_labels(self, y: Any) -> Labels:
        return as_numbers(y)

    def _set_task(self, training: Training) -> None:
        if self.init is None:  # the command takes a few integers as classes
            training.flags.setdefault("loss", "squared")

    def _adopt_labels(self, model: Model, labels: Labels | None) -> None:
        # The probability of 1 is the mean of a label of 0 and 1.
        if model.description["classes"] not in ([], ["0", "1"]) or model.description["several"]:
            raise CoveyError("the label was fitted as classes; use covey.Classifier")

    def predict(self, X: Any) -> "NDArray[np.float64]":
        """Return each row's number."""
        numbers, _ = self._score(X)
        return numbers[:, 0].copy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²."""
        return float(super().score(X, *targets(X, y, sample_weight)))


Regressor.__doc__ = joined_docs(Regressor, Options)
