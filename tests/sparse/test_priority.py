"""What is known beforehand, as each column's speed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tacitfit import SparseClassifier, SparseRegressor
from tacitfit.datasets import make_sparse_problem


def test_a_good_prior_lowers_the_error():
    plain, informed = [], []
    for seed in range(5):
        X, y, truth = make_sparse_problem(100, 1000, 8, noise=2, entries="normal", random_state=seed)
        is_favoured = (truth != 0) | (np.arange(1000) < 100)
        for errors, priority in ((plain, None), (informed, 1 + is_favoured)):
            errors.append(np.sum((SparseRegressor(feature_priority=priority).fit(X, y).coef_ - truth) ** 2))
    assert np.mean(informed) < 0.7 * np.mean(plain)


@pytest.mark.parametrize(("kind", "family"), [(SparseRegressor, "gaussian"), (SparseClassifier, "binomial")])
def test_equal_priorities_change_nothing(kind, family):
    X, y, _ = make_sparse_problem(150, 200, 3, weights=2, entries="normal", family=family)
    model = kind(feature_priority=np.full(200, 7)).fit(X, y)
    assert model.support_.any()
    assert_array_equal(model.coef_, kind().fit(X, y).coef_)


@pytest.mark.parametrize("options", [{}, {"init_scale": np.inf}, {"ensemble": True}])
def test_a_priority_of_zero_never_wakes(options):
    X, y, truth = make_sparse_problem(100, 50, 3, entries="normal")
    barred = int(np.flatnonzero(truth)[0])
    support = SparseRegressor(feature_priority={barred: 0}, **options).fit(X, y).support_
    assert support[truth != 0].tolist() == [False, True, True]


@pytest.mark.parametrize(("priority", "first"), [(1.8, 0), (2.2, 1)])
def test_a_priority_of_two_wakes_on_half_the_evidence(priority, first):
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 50, float)
    model = SparseRegressor(feature_priority=[1, priority], max_features=1).fit(X, X @ [2, 1])
    assert np.flatnonzero(model.support_).tolist() == [first]
