import numpy as np
import pytest

from tacitfit._experiments.matrix.baselines import (
    cell_matrices,
    minimum_nuclear_norm,
    projected_descent,
    svd_start,
)
from tacitfit._experiments.matrix.cases import decaying_spectrum
from tacitfit.datasets import make_sensing_problem


def test_minimum_nuclear_norm_matches_closed_forms():
    pytest.importorskip("cvxpy")
    counterexample = cell_matrices([0, 0, 1], [2, 3, 2], (4, 4))
    assert np.trace(minimum_nuclear_norm(counterexample, np.array([1, 3, 3]), psd=True)) == pytest.approx(
        12, abs=1e-3
    )
    A, y, X = make_sensing_problem((5, 8), 1, 32, psd=False)
    np.testing.assert_allclose(minimum_nuclear_norm(A, y, psd=False), X, atol=1e-4)
    with pytest.raises(RuntimeError, match="infeasible"):
        minimum_nuclear_norm(np.eye(2)[None], np.array([-1.0]), psd=True)


def test_projected_descent_fits_the_data_with_a_psd_matrix():
    A, y, _ = make_sensing_problem((10, 10), 2, 20)
    X = projected_descent(A, y, tol=1e-8, n_iter=10_000)
    np.testing.assert_allclose(np.tensordot(A, X), y, atol=1e-7)
    assert np.linalg.eigvalsh(X)[0] > -1e-12


def test_svd_start_keeps_the_largest_positive_eigenvalues():
    for width, kept in [(1, [0, 9, 0]), (3, [4, 9, 0])]:
        U = svd_start(np.diag([4.0, 9.0, -16.0]), width)
        np.testing.assert_allclose(U @ U.T, np.diag(kept))


def test_the_decaying_spectrum_has_the_papers_ratio_of_norms():
    spectrum = np.array(decaying_spectrum())
    assert spectrum.sum() / np.linalg.norm(spectrum) == pytest.approx(2**0.5)
    assert spectrum[7] / spectrum[1] == pytest.approx(4**-1.5)
