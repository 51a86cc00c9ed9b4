"""A SciPy sparse X. It stays sparse: centring is left to the vectors that it is multiplied by."""

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.design import Design
from tacitfit._threads import Workers

_STRIP_COLUMNS = 2**14


class SparseDesign(Design):
    def __init__(self, X: sp.sparray | sp.spmatrix, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._transposed = sp.csr_array(X.T, dtype=float)
        if not self._transposed.has_canonical_format:
            self._transposed = self._transposed.copy()  # it may share its arrays with the caller's
            self._transposed.sum_duplicates()

    def columns(self, indices: np.ndarray) -> sp.csr_array:
        return self._transposed[indices]

    def stored_cells(self, indices: np.ndarray) -> int:
        ends = self._transposed.indptr
        return int(np.sum(ends[indices + 1] - ends[indices]))

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        return self._transposed.T @ weights

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        # Only a column with no zeros can have a mean that dwarfs its spread, and it shifts in place.
        full = np.flatnonzero(np.diff(self._transposed.indptr) == self.shape[0])
        shift = np.zeros(self.shape[1])
        shift[full] = np.median(self._transposed[full][:, rows].toarray(), axis=1)
        return shift

    def _strip(self, strip: slice, shift: np.ndarray | None) -> sp.csr_array:
        whole = self._transposed
        indptr = whole.indptr[strip.start : strip.stop + 1]
        stored = slice(indptr[0], indptr[-1])
        data = whole.data[stored]
        if shift is not None:
            data = data - np.repeat(shift[strip], np.diff(indptr))
        shape = (len(indptr) - 1, self.shape[0])
        return sp.csr_array((data, whole.indices[stored], indptr - indptr[0]), shape=shape)

    def _products(self, vectors: np.ndarray, shift: np.ndarray | None, power: int, out: np.ndarray) -> None:
        by_row = np.ascontiguousarray(vectors.T)

        def multiply(begin: int) -> None:
            strip = slice(begin, begin + _STRIP_COLUMNS)
            with np.errstate(invalid="ignore", over="ignore"):  # the caller names the bad column
                columns = self._strip(strip, shift)
                columns.data = columns.data**power
            out[:, strip] = (columns @ by_row).T

        self.workers.map(multiply, range(0, self.shape[1], _STRIP_COLUMNS))

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        moments = np.empty((highest, len(shares), self.shape[1]))
        for power, moment in enumerate(moments, start=1):
            self._products(shares, shift, power, moment)
        return moments

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        products = np.empty((len(vectors), self.shape[1]))
        self._products(vectors, shift, 1, products)
        return products
