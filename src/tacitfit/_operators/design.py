"""What the sparse engine needs of X: a few passes over all of it, and its columns on request."""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from tacitfit._threads import Workers

_COLUMN_BYTES = 2**28


class Design(ABC):
    """A design matrix, wherever it is kept. It is never changed, centred in place or copied whole."""

    def __init__(self, shape: tuple[int, int], workers: Workers) -> None:
        self.shape, self.workers = shape, workers
        self.passes = 0
        self._shift = np.zeros(shape[1])
        self._needs_shift = False

    @abstractmethod
    def columns(self, indices: np.ndarray) -> np.ndarray | sp.csr_array:
        """These columns as float64, one to a row. `indices` is increasing."""

    @abstractmethod
    def multiply(self, weights: np.ndarray) -> np.ndarray:
        """X @ weights, for weights of shape (columns, outputs)."""

    @abstractmethod
    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        """Values near each column's mean, judged from these few rows."""

    @abstractmethod
    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        """shares @ (X - shift)**power, stacked for each power from 1 to `highest`."""

    @abstractmethod
    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        """vectors @ (X - shift)."""

    @property
    def column_bytes(self) -> int:
        """The memory that fetched columns may take."""
        return max(_COLUMN_BYTES, 8 * 1024 * self.shape[0])

    def stored_cells(self, indices: np.ndarray) -> int:
        """Return how many numbers `columns` would give for these."""
        return len(indices) * self.shape[0]

    def variances(self, shares: np.ndarray, centre: bool) -> np.ndarray:
        """Each column's variance (mean square if not `centre`) under each row of `shares`; 0 if constant.

        This is the first pass. It checks that X is finite, and finds the shift that later passes
        subtract so that columns with a huge mean keep their digits.
        """
        self.passes += 1
        if centre:
            used = np.flatnonzero(shares[-1])
            self._shift = self._typical_row(used[[0, len(used) // 2, -1]])
        means, variances = self._moments(shares, self._shift, 2)
        if not np.isfinite(variances).all():
            self._refuse_column(int(np.argmin(np.isfinite(variances).all(axis=0))))
        if centre:
            rounding = (1e-14 * self._shift) ** 2
            for mean, variance in zip(means, variances, strict=True):
                noise = 1e-12 * variance + rounding
                variance -= mean**2
                variance[variance <= noise] = 0.0
            self._needs_shift = bool(np.any((variances[-1] > 0) & (variances[-1] < 1e18 * rounding)))
        return variances

    @np.errstate(all="ignore")
    def kurtoses(self, shares: np.ndarray, centre: bool) -> np.ndarray:
        """After `variances`, and like it. NaN or infinite where the fourth power is out of range."""
        self.passes += 1
        mean, square, cube, fourth = self._moments(shares, self._shift, 4)
        if centre:
            fourth -= mean * (4 * cube - mean * (6 * square - 3 * mean**2))
            square -= mean**2
        return fourth / square**2

    def correlate(self, vectors: np.ndarray) -> np.ndarray:
        """vectors @ X. After centred `variances`, each vector must sum to zero."""
        self.passes += 1
        return self._correlate(vectors, self._shift if self._needs_shift else None)

    def _refuse_column(self, index: int) -> None:
        column = self.columns(np.array([index]))
        values = column.data if isinstance(column, sp.csr_array) else column
        if np.isnan(values).any():
            raise ValueError(
                f"Input X contains NaN, in column {index}. Fill or drop the missing values; "
                'for an array in memory, missing="fill" fills them.'
            )
        raise ValueError(f"Input X contains infinity or a value too large to square, in column {index}.")
