"""Products with a working set's columns. Folds share the stored values, and each has its own scaling."""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import lean_inner, lean_kernel

_NO_NUMBERS, _NO_INDICES = np.empty(0), np.empty(0, np.uint32)


class Columns(NamedTuple):
    """Column j is (stored row `slots[j]` - `centre[j]`) * `scale[j]`. Rows are `dense`, or CSR."""

    slots: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    dense: np.ndarray
    data: np.ndarray = _NO_NUMBERS
    indices: np.ndarray = _NO_INDICES
    indptr: np.ndarray = _NO_INDICES

    @classmethod
    def of(cls, dense: np.ndarray) -> "Columns":
        return cls(np.arange(len(dense)), np.zeros(len(dense)), np.ones(len(dense)), dense)

    @property
    def is_sparse(self) -> bool:
        return len(self.indptr) > 0

    def predict(self, weights: np.ndarray) -> np.ndarray:
        """Linear predictors (outputs, rows) for weights (first columns, outputs)."""
        predictors = np.empty((weights.shape[1], self.dense.shape[1]))
        combine(self, weights.ravel(), predictors)
        return predictors

    def correlate(self, vectors: np.ndarray, first: int = 0) -> np.ndarray:
        """Products of `vectors` with the columns from `first` on; flat, with a column's side by side."""
        wanted, products = np.ones(len(self.slots), bool), np.empty(len(self.slots) * len(vectors))
        wanted[:first] = False
        project(self, vectors, wanted, products)
        return products[first * len(vectors) :]


@lean_kernel
def combine(columns: Columns, weights: np.ndarray, out: np.ndarray) -> None:
    """out[k] = the sum over j of weights[j * len(out) + k] * column j. Zero weights cost nothing."""
    slots, centre, scale, dense, data, indices, indptr = columns
    outputs, rows = out.shape
    for k in range(outputs):
        level, waiting, first = 0.0, 0.0, 0
        for i in range(rows):
            out[k, i] = 0.0
        for j in range(len(weights) // outputs):
            weight, slot = weights[j * outputs + k] * scale[j], slots[j]
            if weight == 0:
                continue
            level -= weight * centre[j]
            if len(indptr):
                for at in range(indptr[slot], indptr[slot + 1]):
                    out[k, indices[at]] += weight * data[at]
            elif waiting == 0:  # two at a time, because loading and storing `out` is the cost
                waiting, first = weight, slot
            else:
                for i in range(rows):
                    out[k, i] += waiting * dense[first, i] + weight * dense[slot, i]
                waiting = 0.0
        for i in range(rows):
            out[k, i] += level + waiting * dense[first, i]


@lean_kernel
def project(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    """out[j * len(vectors) + k] = column j . vectors[k], for the wanted columns."""
    slots, centre, scale, dense, data, indices, indptr = columns
    outputs, rows = vectors.shape
    for k in range(outputs):
        level = 0.0
        for i in range(rows):
            level += vectors[k, i]
        for j in range(len(wanted)):
            if not wanted[j]:
                continue
            product, slot = 0.0, slots[j]
            if len(indptr):
                for at in range(indptr[slot], indptr[slot + 1]):
                    product += data[at] * vectors[k, indices[at]]
            else:
                for i in range(rows):
                    product += dense[slot, i] * vectors[k, i]
            out[j * outputs + k] = (product - centre[j] * level) * scale[j]


@lean_inner
def weighted_squares(columns: Columns, row_weights: np.ndarray, out: np.ndarray) -> float:
    """out[j] = row_weights . (column j squared). Returns the sum of the row weights."""
    slots, centre, scale, dense, data, indices, indptr = columns
    level = 0.0
    for i in range(len(row_weights)):
        level += row_weights[i]
    for j in range(len(out)):
        squares, slot, mean = 0.0, slots[j], centre[j]
        if len(indptr):
            for at in range(indptr[slot], indptr[slot + 1]):
                squares += row_weights[indices[at]] * data[at] * (data[at] - 2 * mean)
            squares += level * mean * mean
        else:
            for i in range(len(row_weights)):
                squares += row_weights[i] * (dense[slot, i] - mean) * (dense[slot, i] - mean)
        out[j] = squares * scale[j] * scale[j]
    return level
