"""The note on rows far outside the training data."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tacitfit import SparseClassifier, SparseRegressor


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
