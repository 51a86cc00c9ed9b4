"""Seeded fits, each of which needs one candidate, member or rule to reach its error or to end in time."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression

from tacitfit import SparseClassifier, SparseCox, SparseRegressor
from tacitfit.datasets import make_sparse_problem

pytestmark = pytest.mark.filterwarnings("error")
DEPTH_3 = {"depth": 3, "init_scale": 1e-15}


def normal(*sizes, seed=0, **options):
    return make_sparse_problem(*sizes, entries="normal", random_state=seed, **options)


def error(model, X, y, truth):
    return np.sum((model.fit(X, y).coef_ - truth) ** 2) / np.sum(truth**2)


def ensemble_error(columns, weights, noise, seed):
    """The share of the signal that is missed on new rows. `noise` is a share of the signal's spread."""
    random = np.random.default_rng(seed)
    X, truth = columns(random), weights(random)
    y = X @ truth + noise * np.std(X @ truth) * random.normal(size=len(X))
    new = columns(np.random.default_rng(seed + 100))
    return np.var(new @ (SparseRegressor(ensemble=True).fit(X, y).coef_ - truth)) / np.var(new @ truth)


def test_depth_3_tells_true_columns_from_their_neighbours():
    assert error(SparseRegressor(), *normal(150, 400, 6, noise=0.5, correlation=0.7)) < 0.002


def test_the_tiny_start_finds_a_weight_a_thousandth_of_the_largest():
    X, y, truth = normal(100, 400, 4, noise=1e-5, weights=[1, 0.1, 0.01, 0.001])
    assert np.abs(SparseRegressor().fit(X, y).coef_ - truth).max() < 1e-5


def test_the_large_start_finds_many_small_effects():
    assert error(SparseRegressor(), *normal(200, 150, 150, noise=5, seed=1)) < 0.26


@pytest.mark.parametrize("rows", [1199, 1200, 1201])
def test_the_large_start_is_tried_at_any_size(rows):
    X, y, truth = normal(1201, 3000, 3000, noise=3000**0.5)
    assert error(SparseRegressor(), X[:rows], y[:rows], truth) < 0.88


def test_depth_2_shares_a_class_among_its_markers():
    random = np.random.default_rng(2)
    X, cause = random.normal(size=(2100, 400)), random.normal(size=2100)
    X[:, :12] += cause[:, None]
    y = (3 * cause + random.logistic(size=2100) > 0).astype(int)
    chances = SparseClassifier().fit(X[:100], y[:100]).predict_proba(X[100:])
    assert -np.mean(np.log(chances[np.arange(2000), y[100:]])) < 0.455


@pytest.mark.parametrize(
    ("family", "most"), [("poisson", 0.008), ("gamma", 0.003), ("binomial", 0.3), ("cox", 0.03)]
)
def test_each_family_finds_its_own_weights(family, most):
    model = {"binomial": SparseClassifier(), "cox": SparseCox()}.get(family, SparseRegressor(family=family))
    assert error(model, *normal(400, 300, 4, family=family, weights=0.7)) < most


def test_the_ensembles_standardized_member_serves_columns_in_any_units():
    units = np.geomspace(0.01, 100, 150)

    def columns(random):
        return random.normal(size=(200, 150)) * units

    assert ensemble_error(columns, lambda random: random.normal(size=150) / units, 0.4, 0) < 0.36


def test_the_ensembles_unscaled_member_leaves_quiet_columns_quiet():
    def columns(random):
        return random.normal(size=(100, 400)) * np.repeat([1, 0.05], [50, 350])

    assert ensemble_error(columns, lambda random: random.normal(size=400), 0.5, 0) < 0.35


def test_the_ensembles_correlations_find_a_block_of_markers():
    is_marker = np.arange(2000) < 100

    def columns(random):
        return random.normal(size=(100, 2000)) + 0.5 * is_marker * random.normal(size=(100, 1))

    assert ensemble_error(columns, lambda _: 1.0 * is_marker, 0.7, 1) < 0.132


def test_the_ensemble_downweights_columns_whose_spread_comes_from_a_few_rows():
    def columns(random):
        return np.hstack([random.normal(size=(100, 60)), 3 * random.standard_t(1.5, size=(100, 200))])

    def weights(random):
        return random.normal(size=260) * (np.arange(260) < 60)

    assert gmean([ensemble_error(columns, weights, 0.3, seed) for seed in range(20)]) < 0.72


@pytest.mark.parametrize(("order", "most"), [(1, 0.125), (2, 0.3)])
def test_the_ensembles_derivatives_see_through_a_wandering_baseline(order, most):
    def columns(random):
        walks = random.normal(size=(60, 300)).cumsum(axis=1)
        return walks if order == 1 else walks.cumsum(axis=1)

    def weights(random):
        return gaussian_filter1d(random.normal(size=300) * np.hanning(300), 3, order=order)

    assert ensemble_error(columns, weights, 0.3, 2) < most


def test_the_ensembles_smoothed_member_evens_out_a_spectrums_noise():
    def columns(random):
        clean = gaussian_filter1d(random.normal(size=(60, 300)), 3, axis=1)
        return clean + 0.25 * clean.std() * random.normal(size=clean.shape)

    def weights(random):
        return gaussian_filter1d(random.normal(size=300), 15)

    assert ensemble_error(columns, weights, 0.3, 2) < 0.06


def test_a_pause_between_two_entries_does_not_end_the_run():
    assert error(SparseRegressor(), *normal(150, 400, 6, noise=0.5, correlation=0.7, seed=1)) < 0.01


def test_a_risen_loss_ends_the_run():
    path = SparseRegressor().fit(*normal(400, 1000, 5, noise=1, seed=1)[:2]).path_
    assert "passed its minimum" in path.stop_reason
    assert len(path.times) < 16


def test_a_run_on_many_rows_ends_soon():
    assert len(SparseRegressor().fit(*normal(20_000, 200, 5, noise=1)[:2]).path_.times) < 23


def test_a_soaring_loss_ends_the_run():
    assert len(SparseCox(**DEPTH_3).fit(*normal(50, 1000, 2, family="cox", seed=3)[:2]).path_.times) < 10


def test_rows_that_are_all_but_fitted_end_the_run():
    path = SparseRegressor(**DEPTH_3).fit(*normal(30, 300, 20, noise=1)[:2]).path_
    assert "fitted exactly" in path.stop_reason
    assert len(path.times) < 20


def test_the_unpenalized_fit_ends_the_run():
    assert "unpenalized" in SparseRegressor(**DEPTH_3).fit(*normal(300, 4, 4, noise=1)[:2]).path_.stop_reason


@pytest.mark.parametrize("start", [1e-6, 1e-3, np.inf])
def test_a_slow_stretch_on_collinear_columns_is_not_taken_for_the_unpenalized_fit(start):
    X, y, _ = normal(200, 4, 4, noise=0.1, correlation=0.999)
    path = SparseRegressor(depth=2, init_scale=start, average=0).fit(X, y).path_
    assert path.train_loss[-1] == pytest.approx(np.var(y - LinearRegression().fit(X, y).predict(X)), rel=1e-3)


def test_a_long_run_lengthens_its_steps():
    path = SparseRegressor().fit(*normal(100, 400, 4, noise=1e-5, weights=[1, 0.1, 0.01, 0.001])[:2]).path_
    assert len(path.times) < 45


def test_the_dense_run_ends_once_it_has_fitted_much_more_in_vain():
    path = SparseRegressor(init_scale=np.inf).fit(*normal(200, 150, 150, noise=12, seed=1)[:2]).path_
    assert 9 < len(path.times) < 14
