import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tacitfit import SparseRegressor
from tacitfit.datasets import make_sparse_problem

X, Y, TRUTH = make_sparse_problem(300, 400, 4, weights=0.5, entries="normal", family="gamma")


def test_kept_weights_and_deviance_are_those_of_statsmodels():
    columns, weights, offset = X[:, TRUTH != 0], 1 + np.arange(300) % 3 / 2, 0.2 * X[:, 0]
    model = SparseRegressor(family="gamma", keep=range(4)).fit(columns, Y, weights, offset)
    family = sm.families.Gamma(sm.families.links.Log())
    peer = sm.GLM(Y, sm.add_constant(columns), family, offset=offset, var_weights=weights).fit(tol=1e-13)
    assert_allclose([model.intercept_, *model.coef_], peer.params, atol=1e-6)
    assert_allclose(model.predict(columns, offset), peer.mu, rtol=1e-5)
    assert model.path_.train_loss[0] == pytest.approx(peer.deviance / weights.sum())


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_true_weights_are_found_in_any_unit(unit):
    model = SparseRegressor(family="gamma").fit(X, unit * Y)
    assert_allclose(model.coef_, TRUTH, atol=0.1)
    assert model.intercept_ == pytest.approx(np.log(unit), abs=0.1)


@pytest.mark.parametrize("value", [0, -1])
def test_a_target_that_is_not_positive_is_named(value):
    with pytest.raises(ValueError, match=r"above 0, but it is \w+ in row 299"):
        SparseRegressor(family="gamma").fit(X, np.append(Y[1:], value))
