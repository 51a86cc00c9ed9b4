"""The columns fetched from X so far. Folds share them, and each has its own centres and scales."""

from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple, Self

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
    priority: np.ndarray | None = None
    """What each column is then multiplied by, so that its dual rises that much faster."""

    def without_priority(self, scales: np.ndarray) -> np.ndarray:
        """A copy of the scales, as they would be if every column that moves had a speed of 1."""
        return scales / (1.0 if self.priority is None else np.where(self.priority > 0, self.priority, 1))


class ColumnStore:
    """Dense or sparse by what the columns hold, not by where X is kept, so all back ends sum alike."""

    def __init__(self, design: Design, scaling: Scaling, shares: np.ndarray, intercept: bool) -> None:
        """`shares` has each fold's weights on the rows, and last those of the full fit."""
        self._design, self._scaling, self._shares = design, scaling, shares
        used, shape = np.flatnonzero(shares[-1]), (len(shares), int(intercept))
        self._typical_rows = used[[0, len(used) // 2, -1]]
        self.indices = np.full(shape[1], INTERCEPT)
        self.centres, self.scales = np.full(shape, -1.0), np.ones(shape)
        self._dense = np.zeros((shape[1], design.shape[0]))
        self._sparse: sp.csr_array | None = None
        self._arrays: tuple[np.ndarray, ...] = ()
        self._filled = 0

    def __len__(self) -> int:
        return len(self.indices)

    def copy(self) -> Self:
        twin = copy(self)
        twin._dense = self._dense.copy()
        return twin

    def view(self, fold: int) -> Columns:
        """Valid until the store next grows."""
        return Columns(self.centres[fold], self.scales[fold], self._dense, *self._arrays)

    def standardized(self, fold: int) -> np.ndarray:
        """A fold's columns, (columns, rows). For a store of only a few."""
        stored = self._dense if self._sparse is None else self._sparse.toarray()
        return (stored - self.centres[fold, :, None]) * self.scales[fold, :, None]

    def correlate(self, vectors: np.ndarray, first: int = 0) -> np.ndarray:
        """Each fold's `vectors` (folds, outputs, rows) times its columns from `first` on: outputs last."""
        stored = (self._dense if self._sparse is None else self._sparse)[first:]
        products = stored @ vectors.reshape(-1, vectors.shape[2]).T
        products = products.reshape(-1, *vectors.shape[:2]).swapaxes(0, 1)
        levels = self.centres[:, first:, None] * vectors.sum(axis=2)[:, None]
        return (products - levels) * self.scales[:, first:, None]

    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        """See `Engine.predict`."""
        _, points, count, outputs = weights.shape
        out = np.empty((points * outputs, len(rows)))
        for fold, (own, (begin, end)) in enumerate(zip(weights, pairwise(edges), strict=False), first_fold):
            flat, view = own.mT.reshape(len(out), count), self.view(fold)
            (used,) = flat.any(axis=0).nonzero()
            if self._sparse is None:
                for part, block in view.blocks(used, rows[begin:end]):
                    np.matmul(flat[:, used], block, out=out[:, begin:end][:, part])
            else:
                raw = flat[:, used] * view.scale[used]
                out[:, begin:end] = (
                    raw @ self._sparse[used][:, rows[begin:end]] - raw @ view.centre[used, None]
                )
        return out.reshape(points, outputs, len(rows))

    def append(self, indices: np.ndarray, dense: bool = False) -> bool:
        """Fetch these columns, in this order. False if they would pass the memory budget."""
        if not len(indices):
            return True
        count, rows = len(self) + len(indices), self._design.shape[0]
        most_filled = self._filled + self._design.stored_cells(indices)
        size = 12 * most_filled if most_filled < _MOST_FILLED_FOR_SPARSE * count * rows else 8 * count * rows
        if self._sparse is not None:  # a dense X may hold sparse columns
            size = min(size, 12 * self._filled * count // len(self))
        if size > self._design.column_bytes:
            return False
        order = indices.argsort()
        fetched: Any = self._design.columns(indices[order])
        if (indices[1:] < indices[:-1]).any():
            fetched = fetched[order.argsort()]
        is_sparse, self.indices = sp.issparse(fetched), np.concatenate([self.indices, indices])
        self._filled += fetched.count_nonzero() if is_sparse else int(np.count_nonzero(fetched != 0))
        if (
            not dense
            and self._filled < _MOST_FILLED_FOR_SPARSE * (count - (self.indices[0] == INTERCEPT)) * rows
        ):
            self._append_sparse(indices, sp.csr_array(fetched))
        else:
            self._append_dense(indices, fetched.toarray() if is_sparse else fetched)
        return True

    def _append_dense(self, indices: np.ndarray, fetched: np.ndarray) -> None:
        if self._sparse is not None:
            self._dense, self._sparse, self._arrays = self._sparse.toarray().copy(), None, ()
        held = len(self._dense)
        # In place, or the old and the new store would both be in memory. No view outlives a fetch.
        self._dense.resize((held + len(fetched), fetched.shape[1]), refcheck=False)
        pivots = self._pivots(fetched[:, self._typical_rows], np.all(fetched, axis=1))
        shifted = np.subtract(fetched, pivots[:, None], out=self._dense[held:])
        self._measure(indices, pivots, shifted, np.square(shifted, out=fetched))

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
        centre, standardize, priority = self._scaling
        mean, square = (shifted @ self._shares.T).T * centre, (squares @ self._shares.T).T
        variance = square - mean**2
        varies = variance > 1e-12 * square + (1e-14 * pivots) ** 2
        scale = varies / np.sqrt(np.where(varies & standardize, variance, 1.0))
        if priority is not None:
            scale *= priority[indices]
        self.centres = np.ascontiguousarray(np.concatenate([self.centres, mean], axis=1))
        self.scales = np.ascontiguousarray(np.concatenate([self.scales, scale], axis=1))
