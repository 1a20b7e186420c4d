"""Loads a model file."""

from covey._classifier import Classifier
from covey._estimator import one_path
from covey._model import Model
from covey._options import Path
from covey._regressor import Regressor


def load(path: Path) -> Classifier | Regressor:
    """Return a fitted estimator for a model file on a disk, S3 or HDFS.

    Its parameters are all None. Classes come back as integers or bools if they all spell those,
    and else as strings.
    """
    model = Model.load(one_path(path))
    estimator = Classifier() if model.description["classes"] else Regressor()
    estimator._adopt(model)
    return estimator
