"""The columns fetched from X so far. Folds share them, and each has its own centres and scales."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.design import Design
from tacitfit._sparse.step.columns import Columns

INTERCEPT = -1
"""The index of a column of ones. It is stored as zeros, and has a mean of -1 subtracted."""

_MOST_FILLED_FOR_SPARSE = 0.2


class Scaling(NamedTuple):
    centre: bool
    standardize: bool
    speeds: np.ndarray | None = None
    """What each column is then multiplied by, so that its dual rises that much faster."""


class ColumnSource(Protocol):
    def view(self, fold: int, indices: np.ndarray) -> Columns:
        """Valid until the source next grows."""


class ColumnStore:
    """Dense or sparse by what the columns hold, not by where X is kept, so all back ends sum alike."""

    def __init__(self, design: Design, scaling: Scaling, shares: np.ndarray) -> None:
        """`shares` has each fold's weights on the rows, and last those of the full fit."""
        self._design, self._scaling, self._shares = design, scaling, shares
        used = np.flatnonzero(shares[-1])
        self._typical_rows = used[[0, len(used) // 2, -1]]
        self._slots = np.full(design.shape[1] + 1, -1)
        self._slots[INTERCEPT] = 0
        self._centres, self._scales = np.full((len(shares), 1), -1.0), np.ones((len(shares), 1))
        self._dense = np.zeros((1, design.shape[0]))
        self._sparse: sp.csr_array | None = None
        self._arrays: tuple[np.ndarray, ...] = ()
        self._filled = 0

    def view(self, fold: int, indices: np.ndarray) -> Columns:
        slots = self._slots[indices]
        return Columns(
            slots, self._centres[fold][slots], self._scales[fold][slots], self._dense, *self._arrays
        )

    def fetch(self, indices: np.ndarray) -> bool:
        """Make these columns available. False if they would pass the memory budget."""
        indices = indices[self._slots[indices] < 0]
        if not len(indices):
            return True
        indices, held = np.unique(indices), self._centres.shape[1]
        count, rows = held + len(indices), self._design.shape[0]
        is_dense = self._sparse is None and self._filled
        if (8 * count * rows if is_dense else 12 * self._filled * count / held) > self._design.column_bytes:
            return False
        fetched: Any = self._design.columns(indices)
        self._slots[indices] = np.arange(held, count)
        self._filled += fetched.count_nonzero() if sp.issparse(fetched) else np.count_nonzero(fetched)
        if self._filled < _MOST_FILLED_FOR_SPARSE * (count - 1) * rows:
            self._append_sparse(indices, sp.csr_array(fetched))
        else:
            self._append_dense(indices, fetched.toarray() if sp.issparse(fetched) else fetched)
        return True

    def _append_dense(self, indices: np.ndarray, fetched: np.ndarray) -> None:
        if self._sparse is not None:
            self._dense, self._sparse, self._arrays = self._sparse.toarray().copy(), None, ()
        held = len(self._dense)
        # In place, or the old and the new store would both be in memory. No view outlives a fetch.
        self._dense.resize((held + len(fetched), fetched.shape[1]), refcheck=False)
        pivots = self._pivots(fetched[:, self._typical_rows], fetched.all(axis=1))
        shifted = np.subtract(fetched, pivots[:, None], out=self._dense[held:])
        self._measure(indices, pivots, shifted, np.square(shifted))

    def _append_sparse(self, indices: np.ndarray, fetched: sp.csr_array) -> None:
        fetched.eliminate_zeros()
        counts = np.diff(fetched.indptr)
        pivots = self._pivots(fetched[:, self._typical_rows].toarray(), counts == fetched.shape[1])
        fetched.data -= np.repeat(pivots, counts)
        held = sp.csr_array(self._dense) if self._sparse is None else self._sparse
        whole = self._sparse = sp.vstack([held, fetched], format="csr")
        self._dense = np.zeros((1, fetched.shape[1]))
        self._arrays = whole.data, whole.indices.astype(np.uint32), whole.indptr.astype(np.uint32)
        self._measure(indices, pivots, fetched, fetched.power(2))

    def _pivots(self, typical: np.ndarray, is_full: np.ndarray) -> np.ndarray:
        """Only a column with no zeros can have a mean that dwarfs its spread, and it can be shifted."""
        return np.sort(typical, axis=1)[:, 1] * (is_full & self._scaling.centre)

    def _measure(self, indices: np.ndarray, pivots: np.ndarray, shifted: Any, squares: Any) -> None:
        centre, standardize, speeds = self._scaling
        mean, square = (shifted @ self._shares.T).T * centre, (squares @ self._shares.T).T
        variance = square - mean**2
        varies = variance > 1e-12 * square + (1e-14 * pivots) ** 2
        scale = varies / np.sqrt(np.where(varies & standardize, variance, 1.0))
        self._centres = np.concatenate([self._centres, mean], axis=1)
        self._scales = np.concatenate(
            [self._scales, scale if speeds is None else scale * speeds[indices]], axis=1
        )
