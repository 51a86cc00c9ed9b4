"""The preview that saves the large start's run where it would lose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from tacitfit import SparseClassifier, SparseCox, SparseRegressor
from tacitfit._sparse.path.dense_limit import DenseLimit
from tacitfit._sparse.tuning import dense_preview, ladder
from tacitfit.datasets import make_sparse_problem


@pytest.mark.parametrize("shape", [(30, 50), (30, 8)])
def test_left_out_errors_are_those_of_ridge_refitted_without_each_row(shape):
    random = np.random.default_rng(0)
    X, y, share = random.normal(size=shape), random.normal(size=30), random.dirichlet(np.full(30, 5))
    X -= share @ X
    _, values, axes = np.linalg.svd(np.sqrt(share)[:, None] * X, full_matrices=False)
    columns = np.vstack([np.ones(30), (axes @ X.T)[values > 1e-8]])
    ridge = Ridge(100 * values[0] ** 2)  # the largest penalty
    refitted = [ridge.fit(X[rest], y[rest], share[rest]).predict(X[one]) for rest, one in KFold(30).split(X)]
    assert_allclose(
        dense_preview.left_out_errors(columns, 1, y[None], share)[-1], (y - np.ravel(refitted)) ** 2
    )


@pytest.mark.parametrize(
    ("estimator", "family", "shape", "is_tried"),
    [
        (SparseRegressor, "gaussian", (200, 2000, 12), False),
        (SparseRegressor, "gaussian", (200, 300, 300), True),
        (SparseClassifier, "binomial", (800, 600, 10), False),
        (SparseClassifier, "binomial", (800, 300, 300), True),
        (SparseCox, "cox", (1500, 100, 100), True),
    ],
)
def test_the_large_start_is_left_out_only_where_it_would_lose(
    estimator, family, shape, is_tried, monkeypatch
):
    X, y, _ = make_sparse_problem(*shape, noise=2.5, entries="normal", family=family)
    rounds, runs = DenseLimit.rounds, []
    monkeypatch.setattr(DenseLimit, "rounds", lambda *given: runs.append(1) or rounds(*given))
    monkeypatch.setattr(ladder, "_clearly_sparse", lambda *_: False)
    monkeypatch.setattr(dense_preview, "CHEAP_TO_FACTOR", 0)
    model = estimator().fit(X, y)
    assert bool(runs) == is_tried
    monkeypatch.setattr(dense_preview, "_FEWEST_ROWS", np.inf)
    assert_array_equal(model.coef_, estimator().fit(X, y).coef_)
