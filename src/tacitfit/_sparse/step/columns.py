"""Products with a working set's columns. Folds share the stored values, and each has its own scaling.

Weights are flat, with the outputs of one column side by side.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import typeof

from tacitfit._compiling import address_of, compiler, lean_kernel, routine
from tacitfit._operators.dense_design import slices

_CELLS_AT_A_TIME = 2**17
_NO_NUMBERS, _NO_INDICES = np.empty(0), np.empty(0, np.uint32)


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

    def blocks(
        self, chosen: np.ndarray, rows: np.ndarray, factors: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the `chosen` dense columns times `factors`, for a few of the `rows` at a time."""
        for part in slices(len(rows), max(_CELLS_AT_A_TIME // max(len(chosen), 1), len(chosen))):
            block = np.empty((len(chosen), part.stop - part.start))
            _gather(
                *self[:3],
                chosen,
                rows[part],
                np.ones(block.shape[1]) if factors is None else factors[part],
                block,
            )
            yield part, block


@lean_kernel
def _gather(
    centres: np.ndarray,
    scales: np.ndarray,
    dense: np.ndarray,
    chosen: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    for at, j in enumerate(chosen):
        centre, scale, column, row = centres[j], scales[j], dense[j], out[at]
        for i in range(len(row)):
            row[i] = (column[np.uint64(rows[i])] - centre) * scale * factors[i]


@cache
def product_addresses(is_sparse: bool, outputs: int) -> tuple[int, int]:
    """Of `combine(columns, weights, out)` and `project(columns, vectors, wanted, out)`.

    The first writes a predictor for each output. The second writes at least the wanted columns' products
    with each vector. Several outputs go through BLAS, which is quickest on all the columns at once.
    """
    combine, project = (_combine_sparse, _project_sparse) if is_sparse else (_combine_dense, _project_dense)
    if outputs > 1 and not is_sparse:
        combine, project = _combine_many, _project_many
    table = np.empty((0, 0))
    columns, line, mask = typeof(Columns.of(table)), typeof(_NO_NUMBERS), typeof(np.empty(0, bool))
    return address_of(combine, columns, line, typeof(table)), address_of(
        project, columns, typeof(table), mask, line
    )


@routine
def _combine_dense(columns: Columns, weights: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    predictor, count = out[0], len(weights)
    for i in range(len(predictor)):
        predictor[i] = 0.0
    level, waiting, first = 0.0, 0.0, 0
    for j in range(count + 1 if count else 0):  # the last turn reads column 0, so there must be one
        weight, slot = (weights[j] * scale[j], j) if j < count else (0.0, 0)
        level -= weight * centre[j] if j < count else 0.0
        if j < count and waiting == 0:  # two at a time, because loading and storing `out` is the cost
            waiting, first = weight, slot
        elif j == count or weight != 0:
            for i in range(len(predictor)):
                predictor[i] += level + waiting * dense[first, i] + weight * dense[slot, i]
            level, waiting = 0.0, 0.0
    return 0.0


@routine
def _project_dense(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    for j in range(len(wanted)):
        if wanted[j]:
            product, mean = 0.0, centre[j]
            for i in range(vectors.shape[1]):
                product += (dense[j, i] - mean) * vectors[0, i]
            out[j] = product * scale[j]
    return 0.0


@compiler(no_cfunc_wrapper=False)
def _combine_many(columns: Columns, weights: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    (outputs, rows), count = out.shape, len(scale)
    table, levels = np.empty((outputs, count)), np.zeros(outputs)
    for k in range(outputs):
        for j in range(count):
            table[k, j] = weights[j * outputs + k] * scale[j]
            levels[k] += table[k, j] * centre[j]
    np.dot(table, dense, out)
    for k in range(outputs):
        for i in range(rows):
            out[k, i] -= levels[k]
    return 0.0


@compiler(no_cfunc_wrapper=False)
def _project_many(columns: Columns, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> float:
    centre, scale, dense, _, _, _ = columns
    products = dense @ vectors.T
    for k in range(len(vectors)):
        level = vectors[k].sum()
        for j in range(len(scale)):
            out[j * len(vectors) + k] = (products[j, k] - centre[j] * level) * scale[j]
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
