"""Gradient flow towards a matrix of clicks, in closed form.

Every cell of the matrix Z is known, so the flow on |Z - Z B|^2 from B = 0 is a spectral filter: by time t it
has learned the share 1 - exp(-t e) of each eigenvector of Z'Z with eigenvalue e. The leading eigenvectors are
kept. The others are still in their linear stage, which products with Z and Z' give, so no items-by-items
matrix is formed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from tacitfit._clicks.kernels import Rows, add_gram_product, csr_arrays, find_neighbours, gather_gram_product
from tacitfit._storage.records import storable
from tacitfit._threads import Workers

RANK = 256
N_STOPS = 5
N_NEIGHBOURS = 50
# A user with more clicks makes no items neighbours. Their pairs would cost the most, and say the least.
LONGEST_HISTORY = 2000
# The preconditioner: a user or an item with n clicks is scaled by n^(-1/4). That is halfway from no scaling,
# which learns only the popular items, to unit length, which learns the noise in the rare ones.
COUNT_POWER = 0.25
# The last stop has mostly learned this share of the kept eigenvectors. Later, the rest would not be linear.
_LAST_LEARNED = 2 / 3
_POWER_ITERATIONS = 2
_NULL = 1e-5  # an eigenvalue below this share of the largest is rounding error in float32
_LANES = 64  # columns in one product, so that its rows stay in the cache
_ITEMS_AT_ONCE = 512


@storable
@dataclass(frozen=True, eq=False)
class ClickFlow:
    """The flow at several stops, and each item's nearest neighbours."""

    clicks: sp.csr_array  # users by items, with positive weights
    user_scales: np.ndarray
    item_scales: np.ndarray
    eigenvalues: np.ndarray  # of Z'Z, largest first, where Z is the scaled clicks
    eigenvectors: np.ndarray
    stop_times: np.ndarray
    slopes: np.ndarray  # at each stop, the share learned per unit of eigenvalue beyond the kept ones
    neighbours: sp.csr_array  # row i holds the largest cosines with item i

    @classmethod
    def fit(cls, clicks: sp.csr_array, start: np.ndarray, workers: Workers) -> Self:
        """Follow the flow. `start` is any guess at the eigenvectors, with a row for each item."""
        user_scales, item_scales = (
            (np.maximum(counts, 1) ** -COUNT_POWER).astype(np.float32)
            for counts in (np.diff(clicks.indptr), item_counts(clicks))
        )
        matrix = scaled(clicks, user_scales, item_scales)
        eigenvalues, eigenvectors = _leading_eigenpairs(csr_arrays(matrix), start, workers)
        learned = np.geomspace(1, max(1, _LAST_LEARNED * len(eigenvalues)), N_STOPS).round().astype(int)
        stop_times = 1 / eigenvalues.take(learned, mode="clip")
        slopes = -np.expm1(-stop_times * eigenvalues[-1]) / eigenvalues[-1] * (len(start) > RANK)
        neighbours = _nearest_neighbours(matrix, workers)
        return cls(
            clicks, user_scales, item_scales, eigenvalues, eigenvectors, stop_times, slopes, neighbours
        )

    @cached_property
    def filters(self) -> np.ndarray:
        """For each stop, the share learned of each kept eigenvector, less what the linear term gives it."""
        learned = -np.expm1(-np.outer(self.stop_times, self.eigenvalues))
        return learned - np.outer(self.slopes, self.eigenvalues)

    @cached_property
    def leverages(self) -> np.ndarray:
        """The diagonal of B at the last stop: how much of each item is predicted from the item itself."""
        kept = np.einsum("ik,ik,k->i", self.eigenvectors, self.eigenvectors, self.filters[-1])
        return kept + self.slopes[-1] * self.norms**2

    def linear_term(self, baskets: sp.csr_array, items: np.ndarray) -> np.ndarray:
        """Return the product of each scaled basket with Z'Z, at the items in its row of `items`."""
        product = np.empty(items.shape, np.float32)
        gather_gram_product(csr_arrays(baskets), self._by_item, self.clicks.shape[0], items, product)
        return product

    def cosines(self, item: int) -> np.ndarray:
        """Return the cosine between this item's scaled clicks and those of every item."""
        basket = sp.csr_array(([1], ([0], [item])), (1, len(self.norms)))
        products = self.linear_term(basket, np.arange(len(self.norms), dtype=np.int32)[None])[0]
        return products / (self.norms * self.norms[item])

    @cached_property
    def norms(self) -> np.ndarray:
        """The length of each column of Z."""
        return _column_norms(scaled(self.clicks, self.user_scales, self.item_scales))

    @cached_property
    def _by_item(self) -> Rows:
        return csr_arrays(scaled(self.clicks, self.user_scales, self.item_scales).T.tocsr())


def item_counts(clicks: sp.csr_array) -> np.ndarray:
    return np.bincount(clicks.indices, minlength=clicks.shape[1])


def random_start(n_items: int, random: np.random.Generator) -> np.ndarray:
    return random.standard_normal((n_items, min(n_items, RANK)), np.float32)


def _gram_product(matrix: Rows, block: np.ndarray, workers: Workers) -> np.ndarray:
    """Return `Z.T @ Z @ block`. Threads take whole columns, so their number cannot change the sums."""
    product = np.empty(block.shape, np.float32)

    def fill(first: int) -> None:
        part = np.ascontiguousarray(block[:, first : first + _LANES], np.float32)
        add_gram_product(matrix, part, sums := np.zeros_like(part))
        product[:, first : first + _LANES] = sums

    workers.map(fill, range(0, block.shape[1], _LANES))
    return product


def scaled(matrix: sp.csr_array, row_scales: np.ndarray, column_scales: np.ndarray) -> sp.csr_array:
    values = matrix.data * np.repeat(row_scales, np.diff(matrix.indptr)) * column_scales[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _column_norms(matrix: sp.csr_array) -> np.ndarray:
    """An empty column gets 1, so that its cosines are 0."""
    squares = np.bincount(matrix.indices, matrix.data**2, matrix.shape[1])
    return np.sqrt(np.where(squares > 0, squares, 1), dtype=np.float32)


def _leading_eigenpairs(matrix: Rows, start: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """Approximate Z'Z by subspace iteration and a Nystrom step, which is exact for up to RANK items."""
    basis = np.eye(len(start), dtype=np.float32) if len(start) <= RANK else start
    for _ in range(_POWER_ITERATIONS * (len(start) > RANK)):
        basis = _orthonormal(_gram_product(matrix, basis, workers))
    product = _gram_product(matrix, basis, workers)
    sizes, rotation = _positive_eigenpairs(basis.T @ product)
    factor = product @ (rotation / np.sqrt(sizes))
    eigenvalues, rotation = _positive_eigenpairs(factor.T @ factor)
    return eigenvalues, factor @ (rotation / np.sqrt(eigenvalues))


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Cholesky QR with pivoting, which drops the columns that depend on others."""
    gram = (columns.T @ columns).astype(float)
    upper, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, _NULL * gram.max())
    inverse = np.zeros((len(gram), rank), np.float32)
    inverse[order[:rank] - 1] = scipy.linalg.lapack.dtrtri(np.triu(upper[:rank, :rank]))[0]
    return columns @ inverse


def _positive_eigenpairs(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = scipy.linalg.eigh(symmetric, driver="evd")
    kept = np.flatnonzero(values > _NULL * values[-1])[::-1]
    return values[kept], vectors[:, kept]


def _nearest_neighbours(matrix: sp.csr_array, workers: Workers) -> sp.csr_array:
    n_items, norms = matrix.shape[1], _column_norms(matrix)
    matrix = matrix[np.diff(matrix.indptr) <= LONGEST_HISTORY]
    by_user, by_item = csr_arrays(matrix), csr_arrays(matrix.T.tocsr())
    ids, cosines = (np.zeros((n_items, N_NEIGHBOURS), kind) for kind in (np.int32, np.float32))

    def fill(first: int) -> None:
        part = slice(first, first + _ITEMS_AT_ONCE)
        find_neighbours(by_user, by_item, norms, first, ids[part], cosines[part])

    workers.map(fill, range(0, n_items, _ITEMS_AT_ONCE))
    starts = np.arange(n_items + 1, dtype=np.int32) * N_NEIGHBOURS
    neighbours = sp.csr_array((cosines.ravel(), ids.ravel(), starts), (n_items, n_items))
    neighbours.eliminate_zeros()
    return neighbours
