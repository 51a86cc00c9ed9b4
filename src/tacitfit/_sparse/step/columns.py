"""Products with a working set's columns. Folds share the stored values, and each has its own scaling.

Weights are flat, with the outputs of one column side by side.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import typeof

from tacitfit._compiling import address_of, compiler, inner, routine

_NO_NUMBERS, _NO_INDICES = np.empty(0), np.empty(0, np.uint32)
_FEWEST_FOR_BLAS = 6
"""Outputs. With fewer, gathering the columns costs more than a matrix product saves."""


class Columns(NamedTuple):
    """Column j is (stored row j - `centre[j]`) * `scale[j]`. Rows are `dense`, or CSR."""

    centre: np.ndarray
    scale: np.ndarray
    dense: np.ndarray
    data: np.ndarray = _NO_NUMBERS
    indices: np.ndarray = _NO_INDICES
    indptr: np.ndarray = _NO_INDICES

    @classmethod
    def of(cls, dense: np.ndarray) -> "Columns":
        return cls(np.zeros(len(dense)), np.ones(len(dense)), dense)

    @property
    def is_sparse(self) -> bool:
        return len(self.indptr) > 0


@cache
def product_addresses(is_sparse: bool, outputs: int) -> tuple[int, int]:
    """Of `combine(columns, weights, out)` and `project(columns, vectors, wanted, out)`.

    The first writes a predictor for each output, and zero weights cost it nothing.
    The second writes the wanted columns' products with each vector.
    """
    combine, project = (_combine_sparse, _project_sparse) if is_sparse else (_combine_dense, _project_dense)
    if outputs >= _FEWEST_FOR_BLAS and not is_sparse:
        combine, project = _combine_many, _project_many
    table = np.empty((0, 0))
    columns, line, mask = typeof(Columns.of(table)), typeof(_NO_NUMBERS), typeof(np.empty(0, bool))
    return address_of(combine, columns, line, typeof(table)), address_of(
        project, columns, typeof(table), mask, line
    )


@routine
def _combine_dense(columns: Columns, weights: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    (outputs, rows), count = out.shape, len(weights) // len(out)
    for k in range(outputs):
        for i in range(rows):
            out[k, i] = 0.0
        level, waiting, first = 0.0, 0.0, 0
        for j in range(count + 1 if count else 0):  # the last turn reads column 0, so there must be one
            weight, slot = (weights[j * outputs + k] * scale[j], j) if j < count else (0.0, 0)
            level -= weight * centre[j] if j < count else 0.0
            if j < count and waiting == 0:  # two at a time, because loading and storing `out` is the cost
                waiting, first = weight, slot
            elif j == count or weight != 0:
                for i in range(rows):
                    out[k, i] += level + waiting * dense[first, i] + weight * dense[slot, i]
                level, waiting = 0.0, 0.0
    return 0.0


@routine
def _project_dense(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    outputs, rows = vectors.shape
    for j in range(len(wanted)):
        mean = centre[j]
        for k in range(outputs * wanted[j]):
            product = 0.0
            for i in range(rows):
                product += (dense[j, i] - mean) * vectors[k, i]
            out[j * outputs + k] = product * scale[j]
    return 0.0


@inner
def _gathered(columns: Columns, chosen: np.ndarray) -> np.ndarray:
    centre, scale, dense, _, _, _ = columns
    block = np.empty((len(chosen), dense.shape[1]))
    for at, j in enumerate(chosen):
        for i in range(dense.shape[1]):
            block[at, i] = (dense[j, i] - centre[j]) * scale[j]
    return block


@compiler(no_cfunc_wrapper=False)
def _combine_many(columns: Columns, weights: np.ndarray, out: np.ndarray) -> float:
    outputs, count = len(out), 0
    used, table = np.zeros(len(columns.scale) + 1, np.int64), np.zeros((len(columns.scale) + 1, outputs))
    for j in range(len(weights) // outputs):
        used[count], has_weight = j, False
        for k in range(outputs):
            table[count, k] = weights[j * outputs + k]
            has_weight |= table[count, k] != 0
        count += has_weight
    if count:
        np.dot(table[:count].T, _gathered(columns, used[:count]), out)
    else:
        out.fill(0.0)
    return 0.0


@compiler(no_cfunc_wrapper=False)
def _project_many(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> float:
    chosen = np.nonzero(wanted)[0]
    products = _gathered(columns, chosen) @ vectors.T
    for at, j in enumerate(chosen):
        for k in range(len(vectors)):
            out[j * len(vectors) + k] = products[at, k]
    return 0.0


@routine
def _combine_sparse(columns: Columns, weights: np.ndarray, out: np.ndarray) -> float:
    centre, scale, _, data, indices, indptr = columns
    outputs, rows = out.shape
    for k in range(outputs):
        level = 0.0
        for j in range(len(weights) // outputs):
            level -= weights[j * outputs + k] * scale[j] * centre[j]
        for i in range(rows):
            out[k, i] = level
        for j in range(len(weights) // outputs):
            weight = weights[j * outputs + k] * scale[j]
            if weight != 0:
                for at in range(indptr[j], indptr[j + 1]):
                    out[k, indices[at]] += weight * data[at]
    return 0.0


@routine
def _project_sparse(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> float:
    centre, scale, _, data, indices, indptr = columns
    outputs, rows = vectors.shape
    for k in range(outputs):
        level = 0.0
        for i in range(rows):
            level += vectors[k, i]
        for j in range(len(wanted)):
            if wanted[j]:
                product = -centre[j] * level
                for at in range(indptr[j], indptr[j + 1]):
                    product += data[at] * vectors[k, indices[at]]
                out[j * outputs + k] = product * scale[j]
    return 0.0
