"""Prediction intervals, and the note on rows far outside the training data."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import SparseClassifier, SparseRegressor, datasets, load
from tacitfit._selection.conformal import HeldOutErrors

FORMAT_1 = Path(__file__).parents[1] / "saving" / "models" / "regressor-v1.tacit"


@pytest.mark.parametrize("family", ["gaussian", "huber", "poisson", "gamma"])
def test_intervals_cover_new_rows_with_small_and_large_predictions(family):
    X, y, _ = datasets.make_sparse_problem(5000, 30, 3, weights=0.5, entries="normal", family=family)
    offset = np.full(5000, 3.0)
    y = np.random.default_rng(0).poisson(np.exp(offset + X[:, 0])) if family == "poisson" else y
    model = SparseRegressor(family=family).fit(X[:1000], y[:1000], offset=offset[:1000])
    low, high = model.predict_interval(X[1000:], 0.8, offset=offset[1000:])
    is_covered = (low <= y[1000:]) & (y[1000:] <= high)
    assert_allclose(is_covered[np.argsort(high)].reshape(2, -1).mean(axis=1), 0.8, atol=0.04)
    assert (model.predict_interval(X, 0.999, offset=offset)[0].min() == 0) == (family in ("poisson", "gamma"))


def test_each_target_has_the_width_of_its_own_noise_and_saving_keeps_it(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 5))
    model = SparseRegressor().fit(X, X[:, :2] + [1, 10] * random.normal(size=(2000, 2)))
    low, high = model.predict_interval(X[:3])
    assert_allclose(high - low, [[2 * 1.645, 20 * 1.645]] * 3, rtol=0.06)
    model.save(tmp_path / "m.tacit")
    assert_array_equal(load(tmp_path / "m.tacit").predict_interval(X[:3]), (low, high))


def test_a_few_errors_give_the_conformal_order_statistic():
    errors = HeldOutErrors.of(-np.arange(1.0, 20)[:, None], np.ones(19))
    assert [errors.half_width(coverage)[0] for coverage in (0.5, 0.9, 0.91)] == [10, 18, 19]
    with pytest.raises(ValueError, match=r"Too few rows .* the most is 0\.95"):
        errors.half_width(0.99)
    with pytest.raises(ValueError, match="coverage must be"):
        errors.half_width(90)


def test_many_errors_are_saved_as_a_few_that_keep_their_quantiles():
    errors = HeldOutErrors.of(np.linspace(0, 1, 100_000)[:, None], np.ones(100_000))
    assert errors.sizes.size <= 1000
    assert_allclose(
        [1 - errors.half_width(1 - tail)[0] for tail in (0.5, 0.1, 0.001)], [0.5, 0.1, 0.001], 0.02
    )


def test_a_format_1_model_says_that_intervals_need_a_new_fit():
    model = load(FORMAT_1)
    X = pd.DataFrame(np.zeros((2, model.n_features_in_)), columns=getattr(model, "feature_names_in_", None))
    with pytest.raises(ValueError, match="need a new fit"):
        model.predict_interval(X)


@pytest.fixture(scope="module")
def rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 6)), columns=list("abcdef"))
    return X.assign(rare=np.arange(1200) % 100 == 0).astype(float)


@pytest.mark.parametrize("estimator", [SparseRegressor(), SparseClassifier()], ids=["numbers", "classes"])
def test_far_rows_are_counted_and_their_column_named(rows, estimator):
    y = rows["a"] + rows["b"] + 3 * rows["rare"] > 0.5
    model, new = estimator.fit(rows[:200], y[:200]), rows[200:].copy()
    with warnings.catch_warnings(action="error"):
        model.predict(new)
    new.iloc[[4, 9], :2] = [12, -12]  # they cancel in the prediction
    with pytest.warns(
        UserWarning, match="2 rows of 1,000 lay far outside the training data, in 'a', 'b'.* row 5"
    ):
        model.predict(new)


def test_a_far_value_that_barely_moves_the_prediction_is_not_noted(rows):
    model = SparseRegressor().fit(rows, rows["a"] + 0.001 * rows["b"])
    with warnings.catch_warnings(action="error"):
        model.predict(rows.assign(b=20.0, c=1e6))


def test_many_small_departures_show_in_the_prediction():
    X = sp.csr_array(np.random.default_rng(0).random((300, 150)) < 0.5, dtype=float)
    model = SparseRegressor(init_scale=np.inf).fit(X, X.sum(axis=1))
    with pytest.warns(UserWarning, match=r"1 row of 1 lay far outside the training data\. "):
        model.predict(sp.csr_array(np.ones((1, 150))))
