import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import hadamard
from scipy.optimize import linprog

from tacitfit import theory
from tacitfit.datasets import make_sensing_problem, make_sparse_problem
from tacitfit.descent import matrix_descent, sparse_descent

FIVE_ONES = np.repeat([1.0, 0.0], [5, 2995])


@pytest.mark.parametrize("shape", [(30, 1100), (1100, 30)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda X: X.astype(np.int8)])
def test_coherence_is_the_largest_cosine(shape, form):
    X = np.random.default_rng(0).integers(-100, 100, shape).astype(float)
    unit = X / np.linalg.norm(X, axis=0)
    assert theory.coherence(form(X)) == pytest.approx(np.abs(np.triu(unit.T @ unit, 1)).max())


def test_coherence_of_odd_columns():
    assert theory.coherence(np.c_[hadamard(8), np.zeros(8)]) == pytest.approx(0)
    assert theory.coherence(np.ones((5, 1))) == 0
    assert theory.coherence([[3e-200, -1e200], [4e-200, 0]]) == pytest.approx(0.6)
    with pytest.raises(ValueError, match="NaN"):
        theory.coherence([[1, np.nan]])


def test_coherence_never_holds_the_whole_gram_matrix():
    X = np.random.default_rng(0).standard_normal((3, 8000))
    tracemalloc.start()
    theory.coherence(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 8000**2 / 10


def test_the_coherence_condition_depends_on_the_spread_of_the_weights():
    X = [[1, 0.28], [0, 0.96]]
    assert theory.is_incoherent(X, [1, -1.5])
    assert not theory.is_incoherent(X, [1, -2])
    assert theory.is_incoherent(X, [0, 0])


@pytest.mark.parametrize("scales", [0.25, 3.0, [1, 1, 1, 0.5], [0, 1, 1, 1]])
def test_columns_of_another_scale_are_outside_the_theorem(scales):
    X, w = hadamard(4) * np.asarray(scales), np.array([1.0, 0, 0, 0])
    with pytest.warns(UserWarning, match="mean square of 1"):
        assert not theory.is_incoherent(X, w)
    with pytest.warns(UserWarning, match="mean square of 1"):
        theory.error_bounds(X, X @ w, w, depth=3, alpha=0.01, eps=0.1)


@pytest.mark.parametrize("scale", [0.71, 1.41])
def test_the_bounds_hold_at_the_edges_of_the_theorems_scale(scale):
    X, w = scale * hadamard(8) * (np.arange(8) < 7), np.array([1.0, -1, 0, 0, 0, 0, 0, 0])
    settings = {"depth": 3, "alpha": 0.01, "eps": 0.1}
    opens, _ = theory.stopping_window(w, **settings, noise_level=0)
    path = sparse_descent(X, X @ w, depth=3, alpha=0.01, step=0.01, n_iter=int(opens / 0.01) + 1)
    assert theory.is_incoherent(X, w)
    assert np.all(np.abs(path.at(opens) - w) <= theory.error_bounds(X, X @ w, w, **settings))


def test_the_prescription_for_the_papers_problem():
    alpha, step = theory.start_and_step(FIVE_ONES, depth=3, eps=0.1319)
    assert alpha == pytest.approx(1.551e-6, rel=1e-3)
    assert step == pytest.approx(5.18e-20, rel=2e-3, abs=0)
    assert theory.start_and_step(FIVE_ONES, depth=2, eps=0.3001).alpha == pytest.approx(1e-8)


def test_phi_limits_the_start_when_precision_does_not():
    assert theory.start_and_step([1.0], depth=3, eps=0.9).alpha == pytest.approx(0.015625)


def test_the_prescription_keeps_a_run_on_pure_noise_small():
    X, y, w = make_sparse_problem(100, 20, 0)
    h = theory.noise_level(X, y, w)
    alpha, step = theory.start_and_step(w, depth=3, eps=0.5, noise_level=h)
    window = theory.stopping_window(w, depth=3, alpha=alpha, eps=0.5, noise_level=h)
    path = sparse_descent(X, y, depth=3, alpha=alpha, step=step, n_iter=int(window.closes / step))
    assert window.opens == 0
    assert np.all(np.abs(path.coefs) <= theory.error_bounds(X, y, w, depth=3, alpha=alpha, eps=0.5))


@pytest.mark.parametrize(("depth", "iterations"), [(2, 300), (3, 6649), (4, 5.0e5)])
def test_the_window_opens_when_derived(depth, iterations):
    window = theory.stopping_window(FIVE_ONES, depth=depth, alpha=0.005, eps=0.25, noise_level=0)
    assert window.opens / 0.01 == pytest.approx(iterations, rel=2e-3)
    assert window.closes == np.inf


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_a_steady_pull_takes_twice_the_window_to_pass_the_bound(depth):
    closes = theory.stopping_window([0.0], depth=depth, alpha=0.05, eps=0.1, noise_level=0.5).closes
    # With a tiny column, the weight barely changes the gradient of 0.5.
    path = sparse_descent(
        [[1e-4]], [5e3], depth=depth, alpha=0.05, step=closes / 1e5, n_iter=200_000, positive=True
    )
    assert path.coefs[-1, 0] == pytest.approx(0.05 ** (depth / 4), rel=0.03)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("depth", [2, 3])
def test_signals_arrive_by_the_predicted_time(depth, seed):
    X, y, w = make_sparse_problem(100, 200, random_state=seed)
    opens, _ = theory.stopping_window(w, depth=depth, alpha=0.005, eps=0.25, noise_level=0.15)
    path = sparse_descent(X, y, depth=depth, alpha=0.005, step=0.01, n_iter=int(opens / 0.01), record=5)
    errors = np.abs(path.coefs - w)[:, w != 0].max(axis=1)
    assert errors[-1] < 0.25 < errors[1]


@pytest.mark.parametrize("depth", [2, 3])
def test_error_bounds_and_the_rate_hold_throughout_the_window(depth):
    X, y, w = make_sparse_problem(600, 50, 3)
    settings = {"depth": depth, "alpha": 0.005, "eps": 0.09}
    opens, closes = theory.stopping_window(w, **settings, noise_level=theory.noise_level(X, y, w))
    path = sparse_descent(X, y, depth=depth, alpha=0.005, step=0.01, n_iter=int(closes / 0.01))
    errors = np.abs(path.coefs - w)[path.times >= opens]
    bounds = theory.error_bounds(X, y, w, **settings)
    assert theory.is_incoherent(X, w)
    assert len(errors) > 100
    assert np.all(errors <= bounds)
    assert bounds.max() < 0.1
    assert np.sum(errors**2, axis=1).max() < theory.minimax_rate(600, 50, 3, noise=0.5)


def test_error_bounds_for_weak_and_strong_signals():
    X, noise = hadamard(4), np.array([0.3, 0.1, 0.0, 0.5])
    for w, expected in [([1, 1, 0, 0], [0.3, 0.2, 0.01, 0.01]), ([1, 0.4, 0, 0], [0.5, 0.5, 0.01, 0.01])]:
        bounds = theory.error_bounds(X, X @ (w + noise), w, depth=4, alpha=0.01, eps=0.2)
        np.testing.assert_allclose(bounds, expected)


@pytest.mark.parametrize(
    ("argument", "message"),
    [({"eps": 2}, "below the smallest"), ({"alpha": 1}, "start"), ({"noise_level": -1}, "noise_level")],
)
def test_a_window_that_is_undefined_says_why(argument, message):
    with pytest.raises(ValueError, match=message):
        theory.stopping_window(
            FIVE_ONES, **{"depth": 3, "alpha": 0.01, "eps": 0.1, "noise_level": 0.1} | argument
        )


@pytest.fixture(scope="module")
def commuting():
    """A problem and its least nuclear norm, which in the shared eigenvectors is a linear program."""
    A, y, X = make_sensing_problem((20, 20), 20, 8, spectrum=np.linspace(0.05, 1, 20), commuting=True)
    basis = np.linalg.eigh(X).eigenvectors
    return A, y, linprog(np.ones(20), A_eq=np.einsum("ji,mjk,ki->mi", basis, A, basis), b_eq=y).fun


def certified_run(A, y, alpha):
    path = matrix_descent(A, y, psd=True, start=[alpha * np.eye(20)], step=0.05, tol=1e-5, n_iter=10**5)
    return np.trace(path.coefs[-1]), theory.nuclear_certificate(A, y, path)


def test_the_certificate_accepts_a_small_start(commuting):
    A, y, minimum = commuting
    trace, certificate = certified_run(A, y, 1e-8)
    assert certificate.accepted
    assert trace / minimum < 1.005
    assert max(abs(certificate.dual_eigenvalue - 1), certificate.slack, certificate.gap) < 0.05
    assert 0.95 * minimum < certificate.lower_bound <= minimum


@pytest.mark.parametrize("alpha", [1, 1e-2])
def test_the_certificate_rejects_a_large_start(commuting, alpha):
    A, y, minimum = commuting
    trace, certificate = certified_run(A, y, alpha)
    assert not certificate.accepted
    assert certificate.residual < 1e-4
    assert certificate.lower_bound <= minimum < trace / 1.005


def test_the_certificate_rejects_the_counterexample():
    cells, y = (np.array([0, 0, 1]), np.array([2, 3, 2])), [1, 3, 3]
    path = matrix_descent(
        cells, y, shape=(4, 4), psd=True, start=[1e-12 * np.eye(4)], step=0.005, n_iter=5000
    )
    certificate = theory.nuclear_certificate(cells, y, path)
    assert np.trace(path.coefs[-1]) > 19.9
    assert not certificate.accepted
    assert certificate.lower_bound <= 12


def test_the_certificate_needs_a_psd_run_on_the_same_data(commuting):
    A, y, _ = commuting
    with pytest.raises(ValueError, match="psd=True"):
        theory.nuclear_certificate(A, y, matrix_descent(A, y, n_iter=1))
    with pytest.raises(ValueError, match="other measurements"):
        theory.nuclear_certificate(A[:3], y[:3], matrix_descent(A, y, psd=True, n_iter=1))
