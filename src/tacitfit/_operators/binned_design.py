"""Derived columns that are never formed: each is a table on a grid of knots, read by linear interpolation.

A row's place on an axis is one 16-bit number, so a product costs one pass over small integers,
however many columns are derived from that axis. Eight vectors share each pass.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import lean_inner, lean_kernel
from tacitfit._compiling.lanes import aligned, load, spread_double, store
from tacitfit._operators.binned_tables import interpolate
from tacitfit._operators.design import Design
from tacitfit._threads import Workers

MOST_CELLS = 2**16
"""On one axis."""
_LANES = 8
_CACHED_ROWS, _ROWS_FOR_A_THREAD = 256, 2**15


class Bins(NamedTuple):
    """Each row's place on an axis, in fixed point: its cell, and then `bits` for the way to the next."""

    codes: np.ndarray
    bits: int
    cells: int

    @classmethod
    def of(cls, places: np.ndarray, cells: int, is_continuous: bool) -> "Bins":
        bits = 16 - (cells - 1).bit_length() if is_continuous else 0
        return cls(np.rint(places * 2**bits).astype(np.uint16), bits, cells)


class BinnedDesign(Design):
    """Each term has one axis or two, and a basis: its columns' values in each cell, or else their diagonal.

    The columns are centred under the rows' `share`, other than those that `is_centred` leaves out.
    """

    def __init__(
        self,
        terms: Sequence[Sequence[Bins]],
        bases: Sequence[np.ndarray],
        share: np.ndarray,
        is_centred: np.ndarray,
        workers: Workers,
    ) -> None:
        self._basis = _block_diagonal(bases)
        super().__init__((len(share), self._basis.shape[1]), workers)
        self._transposed = self._basis.T.tocsr()
        self._first_cells = np.cumsum([0, *map(len, bases)])
        self._first_columns = np.cumsum([0, *(basis.shape[-1] for basis in bases)])
        axes = {id(bins): bins for term in terms for bins in term}
        number = {key: position for position, key in enumerate(axes)}
        self._codes = np.array([bins.codes for bins in axes.values()])
        self._plan = np.array(
            [
                (start, number[id(a)], a.bits, number[id(b)], b.bits, b.cells * (len(term) - 1))
                for term, start in zip(terms, self._first_cells, strict=False)
                for a, b in [(term[0], term[-1])]
            ]
        )
        # Interpolation at the last knot reads past it, with a weight of 0.
        self._table_size = self._first_cells[-1] + self._plan[:, -1].max() + 1
        self._means = np.zeros(self.shape[1])
        self._means = self._correlate(share[None], None)[0] * is_centred

    def tables(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return each term's values (cells, vectors) for the weights (columns, vectors)."""
        centres = np.add.reduceat(self._means[:, None] * weights, self._first_columns[:-1])
        tables = np.split(self._basis @ weights, self._first_cells[1:-1])
        return [table - centre for table, centre in zip(tables, centres, strict=True)]

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        products = np.empty((weights.shape[1], self.shape[0]))
        for first in range(0, len(products), _LANES):
            some, lanes = weights[:, first : first + _LANES], _zeros(len(weights))
            lanes[:, : some.shape[1]] = some
            table = _zeros(self._table_size)
            _sparse_product(self._basis.indptr, self._basis.indices, self._basis.data, lanes, table)
            self._pass(products[first : first + _LANES], table)
        products -= (self._means @ weights)[:, None]
        return products.T

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        vectors, basis = np.ascontiguousarray(vectors, float), self._transposed
        products, lanes = np.empty((len(vectors), self.shape[1])), _zeros(self.shape[1])
        for first in range(0, len(vectors), _LANES):
            some = vectors[first : first + _LANES]
            _sparse_product(basis.indptr, basis.indices, basis.data, self._pass(some, None), lanes)
            products[first : first + _LANES] = lanes.T[: len(some)]
        products -= np.outer(vectors.sum(axis=1), self._means if shift is None else self._means + shift)
        return products

    def _pass(self, vectors: np.ndarray, table: np.ndarray | None) -> np.ndarray:
        """Write a table's values at the rows into `vectors`, or with no table sum them into a new one."""

        def on_rows(begin: int) -> np.ndarray:
            own = _zeros(self._table_size) if table is None else table
            end = min(begin + _ROWS_FOR_A_THREAD, self.shape[0])
            _visit(self._codes, self._plan, begin, end, own, vectors, _zeros(_CACHED_ROWS), table is None)
            return own

        first, *others = self.workers.map(on_rows, range(0, self.shape[0], _ROWS_FOR_A_THREAD))
        for each in others if table is None else ():
            first += each
        return first

    def columns(self, indices: np.ndarray) -> np.ndarray:
        columns = np.empty((len(indices), self.shape[0]))
        terms = np.searchsorted(self._first_columns, indices, side="right") - 1
        for term in np.unique(terms):
            start, *axes, width = self._plan[term]
            bases = self._transposed[indices[terms == term]][:, start : self._first_cells[term + 1]]
            places = [
                self._codes[axis] / 2**bits for axis, bits in np.reshape(axes, (2, 2))[: 1 + (width > 0)]
            ]
            table = bases.toarray().T.reshape(-1, *[width] * (width > 0), bases.shape[0])
            columns[terms == term] = interpolate(table, places).T
        return columns - self._means[indices, None]

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(self.shape[1])

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        count = -(-8 * self.shape[0] * self.shape[1] * highest // self.column_bytes)
        blocks = map(self.columns, np.array_split(np.arange(self.shape[1]), count))
        return np.concatenate(
            [[shares @ block.T**power for power in range(1, highest + 1)] for block in blocks], axis=2
        )


def _zeros(height: int) -> np.ndarray:
    lanes = aligned(height, _LANES, float)
    lanes.fill(0)
    return lanes


def _block_diagonal(bases: Sequence[np.ndarray]) -> sp.csr_array:
    """SciPy's own takes ten times as long on many small blocks."""
    widths = np.array([basis.shape[-1] for basis in bases])
    columns = [
        np.resize(np.arange(end - width, end), basis.size)
        for basis, width, end in zip(bases, widths, widths.cumsum(), strict=True)
    ]
    lengths = np.repeat([basis[0].size for basis in bases], list(map(len, bases)))
    places = np.concatenate(columns).astype(np.int32), np.append(0, lengths.cumsum()).astype(np.int32)
    return sp.csr_array((np.concatenate(bases, axis=None), *places), (len(lengths), widths.sum()))


@lean_kernel
def _sparse_product(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, lanes: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(starts) - 1):
        total = spread_double(0.0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = total + spread_double(values[at]) * load(lanes, np.intp(columns[at]), 0)
        store(out, row, 0, total)


@lean_kernel
def _visit(
    codes: np.ndarray,
    plan: np.ndarray,
    begin: int,
    end: int,
    table: np.ndarray,
    vectors: np.ndarray,
    block: np.ndarray,
    is_adjoint: bool,
) -> None:
    """A `block` of rows stays in the cache while every term visits it."""
    for first in range(begin, end, len(block)):
        count = min(len(block), end - first)
        for k in range(len(vectors)):
            for i in range(count):
                block[i, k] = vectors[k, np.uint64(first + i)] if is_adjoint else 0.0
        for term in range(len(plan)):
            if is_adjoint:
                _scatter(codes, plan, term, first, count, table, block)
            else:
                _gather(codes, plan, term, first, count, table, block)
        for k in range(0 if is_adjoint else len(vectors)):
            for i in range(count):
                vectors[k, np.uint64(first + i)] = block[i, k]


@lean_inner
def _gather(
    codes: np.ndarray,
    plan: np.ndarray,
    term: int,
    first: int,
    count: int,
    table: np.ndarray,
    block: np.ndarray,
) -> None:
    start, a, a_bits, b, b_bits, width = plan[term]
    a_mask, a_unit, b_mask, b_unit = (
        (1 << a_bits) - 1,
        1 / (1 << a_bits),
        (1 << b_bits) - 1,
        1 / (1 << b_bits),
    )
    for i in range(count):
        code = np.intp(codes[np.uint64(a), np.uint64(first + i)])
        cell = start + (code >> a_bits) * max(width, 1)
        if width:
            other = np.intp(codes[np.uint64(b), np.uint64(first + i)])
            cell, across = cell + (other >> b_bits), spread_double((other & b_mask) * b_unit)
            low, high = load(table, cell, 0), load(table, cell + width, 0)
            low = low + across * (load(table, cell + 1, 0) - low)
            high = high + across * (load(table, cell + width + 1, 0) - high)
        else:
            low, high = load(table, cell, 0), load(table, cell + 1, 0)
        store(block, i, 0, load(block, i, 0) + low + spread_double((code & a_mask) * a_unit) * (high - low))


@lean_inner
def _scatter(
    codes: np.ndarray,
    plan: np.ndarray,
    term: int,
    first: int,
    count: int,
    table: np.ndarray,
    block: np.ndarray,
) -> None:
    start, a, a_bits, b, b_bits, width = plan[term]
    a_mask, a_unit, b_mask, b_unit = (
        (1 << a_bits) - 1,
        1 / (1 << a_bits),
        (1 << b_bits) - 1,
        1 / (1 << b_bits),
    )
    for i in range(count):
        code = np.intp(codes[np.uint64(a), np.uint64(first + i)])
        cell = start + (code >> a_bits) * max(width, 1)
        high = load(block, i, 0) * spread_double((code & a_mask) * a_unit)
        low = load(block, i, 0) - high
        if width:
            other = np.intp(codes[np.uint64(b), np.uint64(first + i)])
            cell, across = cell + (other >> b_bits), spread_double((other & b_mask) * b_unit)
            store(table, cell + 1, 0, load(table, cell + 1, 0) + low * across)
            store(table, cell + width + 1, 0, load(table, cell + width + 1, 0) + high * across)
            low, high = low - low * across, high - high * across
        store(table, cell, 0, load(table, cell, 0) + low)
        store(table, cell + max(width, 1), 0, load(table, cell + max(width, 1), 0) + high)
