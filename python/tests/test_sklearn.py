"""scikit-learn's checks, pipelines and searches."""

import pickle
from typing import Any

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import covey
from tests.helpers import clicks

# docs/python.md lists these too.
WEIGHTS = "the hold-out that chooses the penalty depends on the order and the number of rows"
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
}


@pytest.mark.filterwarnings("ignore::covey.CoveyWarning")
@parametrize_with_checks(
    [covey.Classifier(), covey.Regressor()], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_estimator_checks(estimator: Any, check: Any) -> None:
    check(estimator)


def test_with_a_penalty_given_a_weight_is_so_many_copies() -> None:
    frame = clicks()
    weights = np.random.default_rng(0).integers(0, 4, len(frame))
    model = covey.Classifier(l2=1, tolerance=1e-9)
    weighted = model.fit(frame, "clicked", weights).predict_proba(frame)
    repeated = model.fit(frame.loc[frame.index.repeat(weights)], "clicked").predict_proba(frame)
    plain = model.fit(frame, "clicked").predict_proba(frame)
    np.testing.assert_allclose(weighted, repeated, atol=1e-5)
    assert abs(weighted - plain).max() > 0.05


def test_a_search_in_other_processes_over_a_pipeline() -> None:
    frame, test = clicks(), clicks(seed=1)
    steps = (OneHotEncoder(), ["site"]), (StandardScaler(), ["age"])
    encoder = make_column_transformer(*steps, sparse_threshold=1)
    grid = {"classifier__l1": [1e6, 0.5]}
    pipeline = make_pipeline(encoder, covey.Classifier())
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, scoring="roc_auc", error_score="raise")
    search.fit(frame.drop(columns="clicked"), frame.clicked)
    assert search.best_params_ == {"classifier__l1": 0.5}
    scores = pickle.loads(pickle.dumps(search)).predict_proba(test.drop(columns="clicked"))
    assert roc_auc_score(test.clicked, scores[:, 1]) > 0.7


def test_calibration_of_trees_on_a_frame() -> None:
    frame = clicks()
    y = frame.pop("clicked").map({0: "no", 1: "yes"})
    model = CalibratedClassifierCV(covey.Classifier(model="trees", trees=20), cv=2).fit(frame, y)
    assert model.score(frame, y) > 0.7
