"""Signals that are sparse coefficient by coefficient, against least squares on the truth and the lasso."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import fft, linalg, optimize
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import lasso_path

from tacitfit import SparseSensor, sparse_path
from tacitfit._operators.matrix_free_checks import checked_operator
from tacitfit._sparse.matrix_free import coefficients
from tacitfit._sparse.matrix_free.proximal import ProximalSolver


def oracle(A, y, x):
    found = np.zeros_like(x)
    found[x != 0] = np.linalg.lstsq(A[:, x != 0], y)[0]
    return found


def best_lasso(A, y, x):
    coefs = lasso_path(A, y, alphas=np.geomspace(1e-2, 1e-5, 12), tol=1e-6, max_iter=3000)[1].T
    return min(coefs, key=lambda each: np.linalg.norm(each - x))


@pytest.mark.parametrize("is_complex", [False, True])
def test_clear_spikes_reach_least_squares_on_their_support(problems, is_complex):
    gaps = []
    for seed in range(5):
        A, y, x = problems.spikes(200, 600, 15, is_complex=is_complex, seed=seed)
        found = SparseSensor().fit(A, y).signal_
        gaps.append(problems.decibels(oracle(A, y, x), x) - problems.decibels(found, x))
    assert np.mean(gaps) < 0.5


@pytest.mark.parametrize("noise", [None, 0.0])
def test_exact_measurements_give_the_exact_signal(problems, noise):
    A, y, x = problems.spikes(noise=0.0)
    model = SparseSensor(noise=noise).fit(A, y)
    np.testing.assert_allclose(model.signal_, x, atol=1e-7)
    assert model.path_.stop_reason == "the measurements are fitted exactly"


def test_weak_spikes_are_found_long_after_strong_ones(problems):
    A, y, x = problems.spikes(noise=0.01)
    strong = 1e4 * np.eye(len(x))[np.flatnonzero(x == 0)[0]]
    assert problems.decibels(SparseSensor().fit(A, y + A @ strong).signal_ - strong, x) > 35


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_blurred_spikes_are_parted_better_than_by_the_best_lasso(problems):
    phase, gains = np.minimum(np.arange(300) * 0.25, 8), []
    A = linalg.toeplitz((1 - 2 * phase**2) * np.exp(-(phase**2)))
    for random in map(np.random.default_rng, range(3)):
        x = (random.random(300) < 0.03) * random.standard_normal(300)
        y = A @ x + 0.02 * random.standard_normal(300)
        found = SparseSensor().fit(A, y).signal_
        gains.append(problems.decibels(found, x) - problems.decibels(best_lasso(A, y, x), x))
    assert min(gains) > 0


def test_a_signal_with_no_zeros_is_fitted_as_by_least_squares(problems):
    A, y, x = problems.spikes(300, 40, 40, noise=0.7)
    found = SparseSensor().fit(A, y).signal_
    assert problems.decibels(found, x) > problems.decibels(oracle(A, y, x), x) - 0.5


def test_a_refit_that_predicts_worse_is_not_kept(problems, monkeypatch):
    A, y, _ = problems.spikes()
    monkeypatch.setattr(coefficients, "FALSE_DISCOVERY_RATE", 1e-300)
    monkeypatch.setattr(coefficients, "UNSHRUNK_FROM", np.inf)
    model = SparseSensor().fit(A, y)
    np.testing.assert_allclose(model.coef_, model.path_.at(model.stop_time_))


def test_noise_alone_gives_next_to_nothing(problems):
    draws = (problems.spikes(nonzero=0, noise=1.0, seed=seed)[:2] for seed in range(20))
    shares = [np.sum(SparseSensor().fit(A, y).coef_ ** 2) / np.sum(y**2) for A, y in draws]
    assert np.median(shares) == 0
    assert np.mean(shares) < 0.03


def test_a_known_noise_level_decides_what_is_signal(problems):
    A, y, x = problems.spikes()
    right, large, huge = (SparseSensor(noise=noise).fit(A, y).coef_ for noise in (0.02, 1.0, 10))
    np.testing.assert_allclose(right, oracle(A, y, x), atol=0.02)
    assert np.linalg.norm(large) < 0.9 * np.linalg.norm(right)
    assert not huge.any()


def test_positive_spikes_need_fewer_measurements(problems):
    A, _, x = problems.spikes(60, 300, 22, seed=1)
    x = np.abs(x)
    np.testing.assert_allclose(SparseSensor(positive=True).fit(A, A @ x).signal_, x, atol=1e-5)
    assert problems.decibels(SparseSensor().fit(A, A @ x).signal_, x) < 20


def test_positive_gives_a_real_signal_from_complex_measurements(problems):
    A, _, x = problems.spikes(is_complex=True)
    found = SparseSensor(positive=True).fit(A, A @ np.abs(x)).signal_
    assert found.dtype == float
    np.testing.assert_allclose(found, np.abs(x), atol=1e-6)


def test_what_cannot_be_fitted_ends_at_rest():
    A, y = np.abs(np.random.default_rng(0).standard_normal((60, 3))), np.linspace(0, 1, 60) + 0.2
    model = SparseSensor(positive=True, noise=0).fit(A, y)
    assert model.path_.stop_reason == "the flow came to rest"
    np.testing.assert_allclose(model.signal_, optimize.nnls(A, y)[0], atol=0.02)
    assert not SparseSensor(positive=True).fit(A, -y).signal_.any()


def test_cosines_in_two_dimensions(problems):
    A, _, coefs = problems.spikes(columns=21 * 19)
    x = fft.idctn(coefs.reshape(21, 19), norm="ortho")
    model = SparseSensor("dct", (21, 19)).fit(A, A @ x.ravel())
    np.testing.assert_allclose(model.signal_, x, atol=1e-6)
    np.testing.assert_allclose(model.coef_, coefs, atol=1e-6)
    clipped = SparseSensor("dct", (21, 19), positive=True).fit(A, A @ x.ravel())
    np.testing.assert_allclose(clipped.signal_, np.maximum(x, 0), atol=1e-6)
    np.testing.assert_allclose(
        fft.idctn(clipped.coef_.reshape(21, 19), norm="ortho"), clipped.signal_, atol=1e-9
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, aslinearoperator])
@pytest.mark.parametrize(("complex_A", "complex_basis"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_dictionary_as_basis(problems, form, complex_A, complex_basis):
    basis, x, coefs = problems.spikes(150, 200, 5, noise=0.0, is_complex=complex_basis)
    A = problems.spikes(80, 150, is_complex=complex_A, seed=1)[0]
    model = SparseSensor(form(basis), (10, 15)).fit(aslinearoperator(A), A @ x)
    np.testing.assert_allclose(model.coef_, coefs, atol=1e-6)
    np.testing.assert_allclose(model.signal_, x.reshape(10, 15), atol=1e-6)


def test_a_step_solves_the_lasso(problems):
    A, y, _ = problems.spikes()
    solver = ProximalSolver(checked_operator(A, "A"), y, positive=False)
    solver.solve(0.1, 0.0, 1e-9)
    expected = lasso_path(A, y, alphas=[0.1 / len(y)], tol=1e-12)[1][:, 0]
    np.testing.assert_allclose(solver.weights, expected, atol=1e-6)


def test_the_steps_follow_the_papers_flow_from_a_vanishing_start(problems, monkeypatch):
    A, y, _ = problems.spikes(40, 60, 4)
    monkeypatch.setattr(coefficients, "TIME_RATIO", 1.01)
    solver = ProximalSolver(checked_operator(A, "A"), y, positive=False)
    reached = next(each for each in coefficients.averaged_flow(solver) if each.time > 0.6)
    start = 1e-100
    times = np.linspace(0, reached.time, 400) * len(y) * np.log(1 / start) / 8
    average = np.trapezoid(sparse_path(A, y, depth=2, init_scale=start, times=times).coefs, axis=0) / 399
    assert np.count_nonzero(reached.weights) > 1
    np.testing.assert_allclose(reached.weights, average, atol=0.03 * np.abs(average).max())


def test_a_masks_rows_of_zeros_are_no_measurements(problems):
    A, y, _ = problems.spikes(300)
    mask = np.arange(300) % 3 == 0
    masked = SparseSensor().fit(aslinearoperator(A * mask[:, None]), y * mask)
    restricted = SparseSensor().fit(A[mask], y[mask])
    np.testing.assert_allclose(masked.signal_, restricted.signal_, atol=0.02)
    np.testing.assert_allclose(masked.path_.cv_loss[:4], restricted.path_.cv_loss[:4], rtol=0.02)


@pytest.mark.parametrize("noise", [None, 0.005])
def test_columns_of_very_unequal_norms(problems, noise):
    for seed in range(3):
        A, _, x = problems.spikes(150, seed=seed)
        random = np.random.default_rng(seed)
        A = A * 10 ** random.uniform(-1, 1, len(x))
        y = A @ x + 0.005 * random.standard_normal(150)
        model = SparseSensor(noise=noise).fit(A, y)
        assert problems.decibels(model.signal_, x) > 30
        assert problems.decibels(model.path_.at(model.stop_time_), x) > 15


def test_noise_is_not_amplified_in_the_cosines_that_a_blur_removes(problems):
    x, gains = problems.scene((600,)), np.exp(-((np.arange(600) / 100) ** 2))
    A = fft.idct(gains[:, None] * fft.dct(np.eye(600), norm="ortho", axis=0), norm="ortho", axis=0)
    y = A @ x + 0.02 * np.random.default_rng(0).standard_normal(600)
    assert problems.decibels(SparseSensor("dct").fit(A, y).signal_, x) > 17
