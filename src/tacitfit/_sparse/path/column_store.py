"""The columns fetched from X so far. Folds share them, and each standardizes its own view."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import kernel
from tacitfit._operators.design import Design
from tacitfit._sparse.step.columns import Columns

INTERCEPT = -1
"""The index of a column of ones. It is stored as zeros, and has a mean of -1 subtracted."""

_MOST_FILLED_FOR_SPARSE = 0.2


class Scaling(NamedTuple):
    centre: bool
    standardize: bool


class View(NamedTuple):
    """Columns on a fold's training and scored rows, each centred on the first and times `scale`."""

    train: Columns
    scored: Columns
    scale: np.ndarray


class ColumnSource(Protocol):
    def view(self, indices: np.ndarray, train: np.ndarray, share: np.ndarray, scored: np.ndarray) -> View: ...


class ColumnStore:
    """Dense or sparse by what the columns hold, not by where X is kept, so all back ends sum alike."""

    def __init__(self, design: Design, scaling: Scaling) -> None:
        self._design, self._scaling = design, scaling
        self._slots = np.full(design.shape[1] + 1, -1, np.int32)
        self._slots[INTERCEPT] = 0
        self._matrix: np.ndarray | sp.csr_array = np.zeros((1, design.shape[0]))
        self._room = np.empty((0, 0))
        self._filled = 0

    def fetch(self, indices: np.ndarray) -> bool:
        """Make these columns available. False if they would pass the memory budget."""
        indices = np.unique(indices[self._slots[indices] < 0])
        if not len(indices):
            return True
        count, rows = self._matrix.shape[0] + len(indices), self._design.shape[0]
        if self._bytes_for(count) > self._design.column_bytes:
            return False
        fetched: Any = self._design.columns(indices)
        self._slots[indices] = np.arange(count - len(indices), count)
        self._filled += int((fetched != 0).sum())
        parts: list[Any] = [self._matrix, fetched]
        if self._filled < _MOST_FILLED_FOR_SPARSE * (count - 1) * rows:
            self._matrix = sp.vstack([sp.csr_array(part) for part in parts], format="csr")
            self._matrix.eliminate_zeros()
        else:
            self._append_dense(*(part.toarray() if sp.issparse(part) else part for part in parts))
        return True

    def _append_dense(self, held: np.ndarray, fetched: np.ndarray) -> None:
        count = len(held) + len(fetched)
        if held.base is not self._room or count > len(self._room):
            # Spare rows save a copy at each fetch, and take no memory until they are written.
            self._room = np.empty((min(2 * count, len(self._slots)), held.shape[1]))
            self._room[: len(held)] = held
        self._room[len(held) : count] = fetched
        self._matrix = self._room[:count]

    def _bytes_for(self, count: int) -> float:
        if isinstance(self._matrix, np.ndarray) and self._filled:
            return 8 * count * self._design.shape[0]
        return 12 * self._filled * count / self._matrix.shape[0]

    def view(self, indices: np.ndarray, train: np.ndarray, share: np.ndarray, scored: np.ndarray) -> View:
        """These columns, standardized on the `train` rows."""
        slots = self._slots[indices]
        if not isinstance(self._matrix, np.ndarray):
            return _sparse_view(self._matrix[slots], slots == 0, train, share, scored, self._scaling)
        on_train, on_scored = np.empty((len(slots), len(train))), np.empty((len(slots), len(scored)))
        scale = np.empty(len(slots))
        rows = train.astype(np.uint32), scored.astype(np.uint32)
        _standardize(self._matrix, slots, *rows, share, *self._scaling, on_train, on_scored, scale)
        return View(Columns(on_train), Columns(on_scored), scale)


@kernel
def _standardize(
    matrix: np.ndarray,
    slots: np.ndarray,
    train: np.ndarray,
    scored: np.ndarray,
    share: np.ndarray,
    centre: bool,
    standardize: bool,
    on_train: np.ndarray,
    on_scored: np.ndarray,
    scales: np.ndarray,
) -> None:
    for j, slot in enumerate(slots):
        raw, out = matrix[slot], on_train[j]
        pivot = raw[train[0]] if centre else 0.0
        for i in range(len(train)):
            out[i] = raw[train[i]] - pivot
        mean, variance = 0.0, 0.0
        if centre:
            for i in range(len(train)):
                mean += share[i] * out[i]
        for i in range(len(train)):
            variance += share[i] * (out[i] - mean) ** 2
        scale = 0.0 if variance <= (1e-14 * pivot) ** 2 else variance**-0.5 if standardize else 1.0
        if slot == 0:
            mean, scale = -1.0, 1.0
        for i in range(len(train)):
            out[i] = (out[i] - mean) * scale
        scales[j] = scale
        for i in range(len(scored)):
            on_scored[j, i] = (raw[scored[i]] - pivot - mean) * scale


def _sparse_view(
    matrix: sp.csr_array,
    is_intercept: np.ndarray,
    train: np.ndarray,
    share: np.ndarray,
    scored: np.ndarray,
    scaling: Scaling,
) -> View:
    counts = np.diff(matrix.indptr)
    pivot = np.zeros(len(counts))
    if scaling.centre:  # a column with no zeros may have a huge mean, and can be shifted in place
        full = counts == matrix.shape[1]
        pivot[full] = matrix.data[matrix.indptr[:-1][full] + train[0]]
        matrix.data -= np.repeat(pivot, counts)
    parts = [matrix[:, train], matrix[:, scored]]
    mean, square = parts[0] @ share * scaling.centre, parts[0].power(2) @ share
    variance = square - mean**2
    varies = variance > 1e-12 * square + (1e-14 * pivot) ** 2
    scale = varies / np.sqrt(np.where(varies & scaling.standardize, variance, 1.0))
    mean[is_intercept], scale[is_intercept] = -1.0, 1.0
    for part in parts:
        part.data *= np.repeat(scale, np.diff(part.indptr))
    on_train, on_scored = (Columns.from_sparse(part, mean * scale) for part in parts)
    return View(on_train, on_scored, scale)
