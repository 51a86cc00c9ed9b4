import numpy as np
import pytest

from tacitfit.datasets import make_low_rank_entries, make_sensing_problem


@pytest.mark.parametrize("power_law", [0, 1])
@pytest.mark.parametrize("n_entries", [500, 5000, 30_000])
def test_entries_are_distinct_cells_of_the_matrix(n_entries, power_law):
    rows, columns, values, U, V = make_low_rank_entries((200, 150), 3, n_entries, power_law=power_law)
    assert len(set(zip(rows, columns, strict=True))) == n_entries
    np.testing.assert_allclose(values, (U @ V.T)[rows, columns], atol=1e-12)


def test_the_matrix_has_the_spectrum_and_noise_asked_for():
    rows, columns, values, U, V = make_low_rank_entries((200, 150), 3, 20_000, noise=0.5, spectrum=[4, 2, 1])
    matrix = U @ V.T
    singular_values = np.linalg.svd(matrix, compute_uv=False)
    np.testing.assert_allclose(singular_values[:4] / singular_values[2], [4, 2, 1, 0], atol=1e-12)
    assert np.mean(matrix**2) == pytest.approx(1)
    assert np.std(values - matrix[rows, columns]) == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("shape", [(100, 8000), (100, 10**5)])
def test_popularity_follows_the_power_law(shape):
    rows, *_ = make_low_rank_entries(shape, 1, 40_000, power_law=0.5)
    counts = np.sort(np.bincount(rows))[::-1]
    slope = np.polyfit(np.log(np.arange(1, 101)), np.log(counts), 1)[0]
    assert slope == pytest.approx(-0.5, abs=0.05)


def test_sensing_defaults_are_the_papers_case():
    A, y, X = make_sensing_problem()
    assert A.shape == (300, 50, 50)
    np.testing.assert_array_equal(A, A.mT)
    np.testing.assert_allclose(np.sum(A**2, axis=(1, 2)), 1)
    np.testing.assert_allclose(np.linalg.eigvalsh(X)[-3:], [0, 0.5**0.5, 0.5**0.5], atol=1e-12)
    np.testing.assert_allclose(y, [np.trace(matrix.T @ X) for matrix in A], atol=1e-12)


def test_commuting_measurements_commute():
    A, _, X = make_sensing_problem((6, 6), 2, 3, commuting=True)
    for other in (A[1], A[2], X):
        np.testing.assert_allclose(A[0] @ other, other @ A[0], atol=1e-12)


def test_a_rectangular_problem_has_its_rank():
    A, _, X = make_sensing_problem((6, 9), 2, 5, psd=False)
    assert A.shape == (5, 6, 9)
    assert np.linalg.matrix_rank(X) == 2


@pytest.mark.parametrize("make", [make_low_rank_entries, make_sensing_problem])
def test_the_seed_fixes_the_problem(make):
    first, again, other = (make((9, 9), 2, 20, random_state=seed)[1] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (make_low_rank_entries, {"n_entries": 10**7}),
        (make_low_rank_entries, {"n_entries": 1e5}),
        (make_sensing_problem, {"noise": np.nan}),
        (make_low_rank_entries, {"rank": 0}),
        (make_low_rank_entries, {"power_law": 5}),
        (make_sensing_problem, {"spectrum": [1]}),
        (make_sensing_problem, {"shape": (3, 4)}),
        (make_sensing_problem, {"commuting": True, "psd": False}),
    ],
)
def test_a_bad_argument_is_named(make, argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        make(**argument)
