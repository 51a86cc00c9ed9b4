"""Products with a working set's columns, which are stored one to a row, dense or sparse."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import kernel

_NO_NUMBERS, _NO_INDICES = np.empty(0), np.empty(0, np.uint32)


class Columns(NamedTuple):
    """Either `dense`, or the CSR arrays less `centre`. The other kind is left empty."""

    dense: np.ndarray
    data: np.ndarray = _NO_NUMBERS
    indices: np.ndarray = _NO_INDICES
    indptr: np.ndarray = _NO_INDICES
    centre: np.ndarray = _NO_NUMBERS

    @classmethod
    def from_sparse(cls, matrix: sp.csr_array, centre: np.ndarray) -> "Columns":
        indices, indptr = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint32)
        return cls(np.empty((0, matrix.shape[1])), matrix.data, indices, indptr, centre)

    @property
    def is_sparse(self) -> bool:
        return len(self.indptr) > 0

    def predict(self, weights: np.ndarray) -> np.ndarray:
        """Linear predictors (..., outputs, rows) for weights (..., columns, outputs)."""
        by_output = weights.swapaxes(-1, -2)
        flat = by_output.reshape(np.prod(by_output.shape[:-1]), by_output.shape[-1])
        if self.is_sparse:
            predictors = np.empty((len(flat), self.dense.shape[1]))
            combine(self, np.ascontiguousarray(flat.T), predictors)
        else:
            predictors = flat @ self.dense
        return predictors.reshape(*by_output.shape[:-1], self.dense.shape[1])

    def correlate(self, vectors: np.ndarray, first: int) -> np.ndarray:
        """Products (columns, outputs) of `vectors` with the columns from `first` on."""
        count = len(self.centre) if self.is_sparse else len(self.dense)
        products = np.zeros((count, len(vectors)))
        project(self, vectors, np.arange(count) >= first, products)
        return products[first:]


@kernel
def combine(columns: Columns, weights: np.ndarray, out: np.ndarray) -> None:
    """out[k] = sum of weights[j, k] * column j. Zero weights cost nothing."""
    used = np.empty(len(weights), np.int64)
    for k in range(len(out)):
        count = 0
        for j in range(len(weights)):
            used[count] = j
            count += weights[j, k] != 0
        if len(columns.indptr):
            _combine_sparse(columns, weights[:, k], used[:count], out[k])
        else:
            _combine_dense(columns.dense, weights[:, k], used[:count], out[k])


@kernel
def _combine_dense(dense: np.ndarray, weights: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0.0
    whole = len(used) - len(used) % 4
    for at in range(0, whole, 4):  # four at a time, because loading and storing `out` is the cost
        a, b, c, d = used[at], used[at + 1], used[at + 2], used[at + 3]
        wa, wb, wc, wd = weights[a], weights[b], weights[c], weights[d]
        for i in range(len(out)):
            out[i] += wa * dense[a, i] + wb * dense[b, i] + wc * dense[c, i] + wd * dense[d, i]
    for j in used[whole:]:
        weight = weights[j]
        for i in range(len(out)):
            out[i] += weight * dense[j, i]


@kernel
def _combine_sparse(columns: Columns, weights: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
    _, data, indices, indptr, centre = columns
    level = 0.0
    for j in used:
        level -= weights[j] * centre[j]
    out[:] = level
    for j in used:
        weight = weights[j]
        for at in range(indptr[j], indptr[j + 1]):
            out[indices[at]] += weight * data[at]


@kernel
def project(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    """out[j, k] = column j . vectors[k], for the wanted columns."""
    dense, data, indices, indptr, centre = columns
    for k in range(len(vectors)):
        vector = vectors[k]
        level = total(vector) if len(indptr) else 0.0
        for j in range(len(wanted)):
            if not wanted[j]:
                continue
            product = 0.0
            if len(indptr):
                for at in range(indptr[j], indptr[j + 1]):
                    product += data[at] * vector[indices[at]]
                product -= centre[j] * level
            else:
                for i in range(len(vector)):
                    product += dense[j, i] * vector[i]
            out[j, k] = product


@kernel
def weighted_squares(columns: Columns, row_weights: np.ndarray, out: np.ndarray) -> None:
    """out[j] = row_weights . (column j squared)."""
    dense, data, indices, indptr, centre = columns
    level = total(row_weights)
    for j in range(len(out)):
        squares = 0.0
        if len(indptr):
            for at in range(indptr[j], indptr[j + 1]):
                squares += row_weights[indices[at]] * data[at] * (data[at] - 2 * centre[j])
            squares += level * centre[j] ** 2
        else:
            for i in range(len(row_weights)):
                squares += row_weights[i] * dense[j, i] ** 2
        out[j] = squares


@kernel
def total(values: np.ndarray) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def dot(first: np.ndarray, second: np.ndarray, begin: int, end: int) -> float:
    result = 0.0
    for i in range(np.uint64(begin), np.uint64(end)):  # unsigned, or checks for negative indices stay in
        result += first[i] * second[i]
    return result
