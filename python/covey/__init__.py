"""Train prediction models on big, sparse data, with scikit-learn's conventions.

>>> model = covey.Classifier().fit(frame, "clicked")
>>> model.predict_proba({"site": "news", "age": 31})
"""

from covey._classifier import Classifier
from covey._load import load
from covey._messages import CoveyError, CoveyWarning
from covey._model import Contribution
from covey._regressor import Regressor
from covey._report import Report

__all__ = [
    "Classifier",
    "Contribution",
    "CoveyError",
    "CoveyWarning",
    "Regressor",
    "Report",
    "load",
]

# Pickles and tracebacks name these by their public place.
for _name in __all__:
    globals()[_name].__module__ = __name__
