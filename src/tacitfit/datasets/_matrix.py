"""Low-rank matrix problems with a known answer."""

from collections.abc import Sequence

import numpy as np

from tacitfit._checks import check_count, check_not_negative

# Entries computed at once, so that memory follows the number of entries and not entries x rank.
_CHUNK = 2**18
# Up to this many cells per entry, it is cheaper to rank every cell than to draw and discard repeats.
_DENSE_CELLS_PER_ENTRY = 20


def make_low_rank_entries(
    shape: tuple[int, int] = (1000, 1000),
    rank: int = 10,
    n_entries: int = 100_000,
    *,
    noise: float = 0.0,
    spectrum: Sequence[float] | None = None,
    power_law: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return `rows, columns, values, U, V`: distinct cells, in random order, of the matrix `U @ V.T`.

    The matrix has a mean square of 1, and is never formed.

    Parameters
    ----------
    noise : standard deviation of the noise on `values`.
    spectrum : the relative size of each of the `rank` singular values. By default they are equal.
    power_law : the k-th most popular row, and column, is drawn in proportion to `k ** -power_law`.
    """
    check_count("n_entries", n_entries, 1)
    check_not_negative(noise=noise)
    if n_entries > shape[0] * shape[1]:
        raise ValueError(f"n_entries must be at most the {shape[0] * shape[1]} cells; got {n_entries}.")
    if not 0 <= power_law <= 1:
        raise ValueError(f"power_law must be between 0 and 1; got {power_law}.")
    rng = np.random.default_rng(random_state)
    U, V = _unit_norm_factors(shape, rank, spectrum, rng)
    U, V = U * np.sqrt(shape[0]), V * np.sqrt(shape[1])
    row_odds, column_odds = (rng.permutation(np.arange(1.0, size + 1)) ** -power_law for size in shape)
    rows, columns = np.divmod(_distinct_cells(row_odds, column_odds, n_entries, rng), shape[1])
    values = noise * rng.standard_normal(n_entries)
    for first in range(0, n_entries, _CHUNK):
        chunk = slice(first, first + _CHUNK)
        values[chunk] += np.einsum("ij,ij->i", U[rows[chunk]], V[columns[chunk]])
    return rows, columns, values, U, V


def make_sensing_problem(
    shape: tuple[int, int] = (50, 50),
    rank: int = 2,
    n_measurements: int = 300,
    *,
    noise: float = 0.0,
    spectrum: Sequence[float] | None = None,
    psd: bool = True,
    commuting: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `A, y, X` with `y[i] = <A[i], X>`. The defaults are the matrix paper's rank-2 case.

    X and every `A[i]` have a Frobenius norm of 1. The `A[i]` are Gaussian.

    Parameters
    ----------
    noise : standard deviation of the noise on y.
    spectrum : the relative size of each of the `rank` singular values. By default they are equal.
    psd : make X positive semidefinite and the `A[i]` symmetric.
    commuting : give all the `A[i]` the eigenvectors of X, which is the case that the paper proves.
    """
    check_count("n_measurements", n_measurements, 1)
    check_not_negative(noise=noise)
    if psd and shape[0] != shape[1]:
        raise ValueError(f"psd=True needs a square shape; got {shape}.")
    if commuting and not psd:
        raise ValueError("commuting=True needs psd=True.")
    rng = np.random.default_rng(random_state)
    U, V = _unit_norm_factors(shape, rank, spectrum, rng)
    X = U @ (U if psd else V).T
    if commuting:
        basis = np.linalg.qr(U, mode="complete").Q
        A = (basis * rng.standard_normal((n_measurements, 1, shape[0]))) @ basis.T
    else:
        A = rng.standard_normal((n_measurements, *shape))
    if psd:
        A = A + A.mT
    A /= np.linalg.norm(A, axis=(1, 2), keepdims=True)
    return A, np.tensordot(A, X) + noise * rng.standard_normal(n_measurements), X


def _unit_norm_factors(
    shape: tuple[int, int], rank: int, spectrum: Sequence[float] | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw singular vectors, and scale each side by the roots of the singular values."""
    if not 1 <= rank <= min(shape):
        raise ValueError(f"rank must be between 1 and {min(shape)} for the shape {shape}; got {rank}.")
    sizes = np.ones(rank) if spectrum is None else np.asarray(spectrum, float)
    if sizes.shape != (rank,) or not np.all(sizes > 0):
        raise ValueError(f"spectrum must hold rank={rank} positive numbers; got {spectrum}.")
    roots = np.sqrt(sizes / np.linalg.norm(sizes))
    left, right = (np.linalg.qr(rng.standard_normal((size, rank))).Q * roots for size in shape)
    return left, right


def _distinct_cells(
    row_odds: np.ndarray, column_odds: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw flat indices without replacement in proportion to the product of the odds."""
    if len(row_odds) * len(column_odds) <= _DENSE_CELLS_PER_ENTRY * count:
        waits = rng.exponential(1 / np.outer(row_odds, column_odds).ravel())
        return rng.permutation(np.argpartition(waits, count - 1)[:count])
    cells = np.empty(0, np.int64)
    while missing := count - len(cells):
        rows, columns = (
            rng.choice(len(odds), missing, p=odds / odds.sum()) for odds in (row_odds, column_odds)
        )
        # The stable sort merges the new cells into the sorted old ones in linear time.
        cells = np.sort(np.append(cells, np.sort(rows * len(column_odds) + columns)), kind="stable")
        cells = cells[np.append(True, cells[1:] != cells[:-1])]
    return rng.permutation(cells)
