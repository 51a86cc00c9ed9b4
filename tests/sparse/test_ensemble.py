"""`ensemble=True` is one linear model, which obeys every other argument."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import SparseClassifier, SparseCox, SparseRegressor
from tacitfit.datasets import make_sparse_problem


def crowded(family="gaussian", **options):
    options = {"entries": "normal", "weights": 0.2, "correlation": 0.5} | options
    return make_sparse_problem(200, 100, 40, family=family, **options)


@pytest.mark.parametrize("family", ["gaussian", "huber", "poisson", "gamma", "binomial", "cox"])
def test_every_family_gets_an_average_that_beats_the_first_run(family):
    model = {"binomial": SparseClassifier(), "cox": SparseCox()}.get(family, SparseRegressor(family=family))
    draws = [crowded(family.replace("huber", "gaussian"), noise=1, random_state=seed) for seed in range(3)]
    alone, average = (
        sum(
            np.var(X @ (model.set_params(**arguments).fit(X, y).coef_.ravel() - truth))
            for X, y, truth in draws
        )
        for arguments in (
            {"depth": 3, "init_scale": 1e-15},
            {"depth": "auto", "init_scale": "auto", "ensemble": True},
        )
    )
    assert average < alone
    assert len(model.ensemble_) > 1
    assert model.ensemble_["share"].sum() == pytest.approx(1)
    assert model.ensemble_["share"].is_monotonic_decreasing
    assert ("ridge-like" in model.ensemble_["member"][0]) == (model.init_scale_ == np.inf)


def test_the_weights_and_the_intercept_are_the_whole_model():
    X, y, _ = crowded()
    model = SparseRegressor(ensemble=True).fit(X + 5, y)
    assert_allclose(model.predict(X + 5), (X + 5) @ model.coef_ + model.intercept_)
    assert model.predict(X + 5).mean() == pytest.approx(y.mean())


def test_a_clearly_sparse_run_is_returned_alone():
    X, y, truth = make_sparse_problem(200, 300)
    model = SparseRegressor(ensemble=True).fit(X, y)
    assert_array_equal(model.support_, truth != 0)
    assert model.ensemble_["share"].tolist() == [1]
    assert "ensemble=True" not in SparseRegressor().fit(X, y).summary()


def test_the_summary_suggests_it_where_the_list_is_unclear():
    assert "ensemble=True" in SparseRegressor().fit(*crowded(noise=1)[:2]).summary()


def test_the_average_obeys_max_features_positive_and_priorities():
    X, y, _ = crowded(noise=1)
    assert 0 < SparseRegressor(ensemble=True, max_features=8).fit(X, y).support_.sum() <= 8
    assert SparseRegressor(ensemble=True, positive=True).fit(X, y).coef_.min() == 0
    priorities = np.arange(100) % 3 > 0
    smooth = X.cumsum(axis=1)
    model = SparseRegressor(ensemble=True, feature_priority=1.0 * priorities).fit(smooth, y)
    assert model.support_.any()
    assert not model.support_[~priorities].any()


def test_columns_that_are_no_spectrum_get_no_derivatives():
    X, y, _ = make_sparse_problem(100, 200, 200, entries="normal", correlation=0.5, noise=1)
    assert not SparseRegressor(ensemble=True).fit(X, y).ensemble_["member"].str.contains("derivatives").any()


def test_one_strong_column_among_many_weak_ones_is_not_returned_alone():
    X, y, _ = make_sparse_problem(
        200, 300, 300, entries="normal", weights=[3] + [0.07] * 299, noise=0.3, random_state=4
    )
    assert SparseRegressor(ensemble=True).fit(X, y).support_.all()


def test_weights_of_every_size_are_led_by_the_member_weighted_by_correlation():
    sizes = np.geomspace(1, 0.03, 300)
    X, y, _ = make_sparse_problem(150, 300, 300, entries="normal", weights=sizes, noise=2, random_state=8)
    assert SparseRegressor(ensemble=True).fit(X, y).ensemble_["member"][0].endswith("their correlation")


def test_it_ranks_the_rows_however_faint_the_signal():
    draws = [make_sparse_problem(60, 200, 0, family="cox", random_state=seed)[:2] for seed in range(8)]
    assert all(SparseCox(ensemble=True).fit(X, y).support_.any() for X, y in draws)


def test_preconditioners_from_correlations_do_not_flatter_the_held_out_loss():
    X, y, _ = make_sparse_problem(60, 3000, 0, noise=1)
    assert SparseRegressor(ensemble=True).fit(X, y)._facts["tuning_loss"] > 0.8 * y.var()


@pytest.mark.parametrize("arguments", [{"depth": 3}, {"init_scale": np.inf}, {"stop": 1.0}])
def test_what_fixes_one_run_is_refused(arguments):
    with pytest.raises(ValueError, match="ensemble=True"):
        SparseRegressor(ensemble=True, **arguments).fit(*crowded()[:2])
