"""Which model the default returns: a short list, a dense model, or none."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from tacitfit import SparseClassifier, SparseCox, SparseRegressor
from tacitfit._selection import sparse_rules
from tacitfit._selection.sparse_stopping import Mark, PastTheMinimum
from tacitfit._selection.stacking import squared_error, stacking_weights
from tacitfit._sparse.tuning import search
from tacitfit.datasets import make_sparse_problem


def fitted(*sizes, seed, estimator=SparseRegressor, **options):
    return estimator().fit(*make_sparse_problem(*sizes, entries="normal", random_state=seed, **options)[:2])


@pytest.mark.parametrize(
    ("family", "estimator"),
    [("gaussian", SparseRegressor), ("binomial", SparseClassifier), ("cox", SparseCox)],
)
def test_pure_noise_gives_the_empty_model(family, estimator):
    models = [
        fitted(60, 200, 0, noise=1, family=family, seed=seed, estimator=estimator) for seed in range(100)
    ]
    assert np.mean([model.support_.any() for model in models]) <= 0.16


def test_the_large_start_needs_more_evidence_for_numbers():
    assert not fitted(60, 200, 0, noise=1, seed=35).support_.any()


def test_a_weak_dense_signal_is_not_thrown_away():
    options = {"family": "cox", "weights": 0.15, "estimator": SparseCox}
    assert sum(fitted(100, 200, 200, seed=seed, **options).support_.any() for seed in range(10)) >= 8


def test_a_faint_ranking_of_survival_needs_less_evidence():
    assert fitted(100, 200, 200, family="cox", weights=0.15, seed=11, estimator=SparseCox).support_.all()


def test_a_few_rows_with_a_strong_signal_get_a_model():
    assert sum(fitted(25, 20, 5, noise=1, seed=seed).support_.any() for seed in range(20)) >= 19


@pytest.mark.parametrize("seed", range(10))
def test_heavily_tied_times_get_a_model(seed):
    X, y, truth = make_sparse_problem(150, 100, 3, family="cox", weights=0.7, random_state=seed)
    y[:, 0] = 1 + np.searchsorted(np.quantile(y[:, 0], [0.4, 0.8]), y[:, 0])
    assert SparseCox().fit(X, y).support_[truth != 0].any()


def test_a_clear_support_is_not_shrunk():
    assert fitted(100, 300, 4, noise=1, seed=1).average_ == 0


def test_a_near_tie_of_averages_goes_to_the_usual_one():
    assert fitted(100, 200, 8, noise=2, seed=13).average_ == sparse_rules.USUAL_AVERAGE


def test_a_steady_list_of_shrunk_weights_still_meets_the_large_start():
    assert fitted(200, 30, 20, noise=5, seed=1).init_scale_ == np.inf


def test_a_near_tie_keeps_the_short_list():
    assert 0 < fitted(100, 200, 25, noise=4, seed=3).support_.sum() < 50
    assert fitted(100, 200, 4, family="binomial", seed=5, estimator=SparseClassifier).depth_ == 3


def test_a_large_gain_on_few_rows_gives_up_the_list():
    assert fitted(40, 40, 40, noise=1, seed=26).init_scale_ == np.inf


def test_a_small_gain_on_many_rows_gives_up_the_list():
    assert fitted(400, 300, 300, noise=17, seed=0).init_scale_ == np.inf


def test_a_marker_that_separates_a_few_rows_does_not_end_the_search():
    random, y = np.random.default_rng(18), np.arange(1030) % 2
    X = random.normal(size=(1030, 300))
    X[:, :30] += y[:, None] * np.r_[3.5, np.full(29, 1.5)]
    assert log_loss(y[30:], SparseClassifier().fit(X[:30], y[:30]).predict_proba(X[30:])) < 0.03


def test_rows_to_spare_end_the_search_at_the_first_run(monkeypatch):
    monkeypatch.setattr(search, "run_candidate", spy := Mock(wraps=search.run_candidate))
    fitted(2000, 30, 15, weights=0.04, noise=1, seed=0)
    assert spy.call_count == 1
    fitted(300, 30, 30, weights=0.15, noise=1, seed=0)
    assert spy.call_count == 3


def test_many_rows_are_none_to_spare_if_the_first_run_finds_nothing():
    assert fitted(1500, 60, 60, noise=35, seed=7).init_scale_ == np.inf


def test_many_rows_are_none_to_spare_if_a_class_is_rare():
    random = np.random.default_rng(3)
    X = random.normal(size=(2100, 100))
    y = X @ random.normal(scale=0.15, size=100) - 4.5 + random.logistic(size=2100) > 0
    assert SparseClassifier().fit(X, y).depth_ == 2


def test_the_large_loss_of_survival_does_not_pass_for_rows_to_spare():
    assert fitted(300, 60, 60, family="cox", weights=0.1, seed=1, estimator=SparseCox).init_scale_ == np.inf


@pytest.mark.parametrize(("active", "ends"), [(240, False), (270, True)])
def test_a_long_list_must_grow_in_proportion_before_its_run_ends(active, ends):
    marks = [Mark(0, 1, 1, 0, 0), Mark(1, 0.2, 0.5, 200, 0), Mark(2, 0.1, 0.6, active, 0)]
    rule = PastTheMinimum(0, np.inf, 1000, dense=False, likelihood_ratio=np.subtract)
    assert bool(rule(marks)) == ends


def test_stacking_has_its_closed_form_and_gives_near_ties_like_weights():
    def weights(*errors, ridge):
        return stacking_weights(np.array(errors, float), squared_error(np.zeros(2)), ridge)

    assert_allclose(weights([1, 0], [0, 2], ridge=0), [0.8, 0.2], atol=1e-4)
    assert weights([1, 0], [0, 20], ridge=0).tolist() == [1, 0]
    assert_allclose(weights([1, 0], [1.01, 0], ridge=sparse_rules.STACKING_RIDGE), 0.5, atol=0.06)
