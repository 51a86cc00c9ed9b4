"""Derived columns that are never formed: each is a table on a grid of knots, read by linear interpolation.

A row's place on an axis is one 16-bit number, so a product costs one pass over small integers,
however many columns are derived from that axis. Eight vectors share each pass.
"""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from tacitfit._compiling import lean_inner, lean_kernel
from tacitfit._compiling.lanes import aligned, load, spread_double, store
from tacitfit._operators.binned_tables import interpolate
from tacitfit._operators.design import Design
from tacitfit._threads import Workers

MOST_CELLS = 2**16
"""On one axis."""
_LANES = 8
_CACHED_ROWS, _ROWS_FOR_A_THREAD = 256, 2**15


class Bins:
    """Each row's place on an axis, in fixed point: its cell, and then `bits` for the way to the next."""

    def __init__(self, places: np.ndarray, cells: int, is_continuous: bool) -> None:
        self.cells, self.bits = cells, 16 - (cells - 1).bit_length() if is_continuous else 0
        self.codes = np.rint(places * 2**self.bits).astype(np.uint16)

    def places(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.codes[rows] / np.float32(2**self.bits)


class BinnedDesign(Design):
    """Each term has one axis or two, and a basis: its columns' values in each cell, or else their diagonal.

    The columns are centred under the rows' `share`, other than those that `is_centred` leaves out.
    Products read the bases in single precision, which keeps them in the cache.
    """

    def __init__(
        self,
        terms: Sequence[Sequence[Bins]],
        bases: Sequence[np.ndarray],
        share: np.ndarray,
        is_centred: np.ndarray,
        workers: Workers,
    ) -> None:
        self._first_cells = np.cumsum([0, *map(len, bases)])
        self._first_columns = np.cumsum([0, *(basis.shape[-1] for basis in bases)])
        super().__init__((len(share), int(self._first_columns[-1])), workers)
        self._bases, self._values = bases, np.concatenate(bases, axis=None, dtype=np.float32)
        self._blocks = np.array(
            [
                (first, len(basis), basis[0].size, basis.ndim == 1)
                for basis, first in zip(bases, self._first_columns, strict=False)
            ]
        )
        number = {bins: at for at, bins in enumerate(dict.fromkeys(chain(*terms)))}
        self._terms, self._codes = terms, np.array([bins.codes for bins in number])
        for bins, at in number.items():
            bins.codes = self._codes[at]  # so that they are in memory only once
        self._plan = np.array(
            [
                (start, number[term[0]], term[0].bits, number[term[-1]], term[-1].bits, width)
                for term, start in zip(terms, self._first_cells, strict=False)
                for width in [term[1].cells if len(term) > 1 else 0]
            ]
        )
        # Interpolation at the last knot reads past it, with a weight of 0.
        self._table_size = self._first_cells[-1] + self._plan[:, -1].max() + 1
        self._means = np.zeros(self.shape[1])
        self._means = self._correlate(share[None], None)[0] * is_centred

    def tables(self, weights: np.ndarray) -> list[np.ndarray]:
        """Return each term's values (..., cells, vectors) for the weights (..., columns, vectors)."""
        tables = []
        for basis, ends in zip(self._bases, pairwise(self._first_columns), strict=True):
            own = weights[..., slice(*ends), :]
            values = basis @ own if basis.ndim == 2 else basis[:, None] * own
            tables.append(values - self._means[None, slice(*ends)] @ own)
        return tables

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        products = np.empty((weights.shape[1], self.shape[0]))
        for first in range(0, len(products), _LANES):
            some, lanes, table = (
                weights[:, first : first + _LANES],
                _zeros(len(weights)),
                _zeros(self._table_size),
            )
            lanes[:, : some.shape[1]] = some
            _apply_bases(self._values, self._blocks, lanes, table, False)
            self._pass(products[first : first + _LANES], table)
        products -= (self._means @ weights)[:, None]
        return products.T

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        vectors, products = np.ascontiguousarray(vectors, float), np.empty((len(vectors), self.shape[1]))
        for first in range(0, len(vectors), _LANES):
            some, lanes = vectors[first : first + _LANES], _zeros(self.shape[1])
            _apply_bases(self._values, self._blocks, lanes, self._pass(some, None), True)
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
            basis, own = self._bases[term], indices[terms == term] - self._first_columns[term]
            table = basis[:, own] if basis.ndim == 2 else basis[own] * (np.arange(len(basis))[:, None] == own)
            table = table.reshape(*(bins.cells for bins in self._terms[term]), len(own))
            columns[terms == term] = interpolate(table, [bins.places() for bins in self._terms[term]]).T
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


@lean_kernel
def _apply_bases(
    values: np.ndarray, blocks: np.ndarray, weights: np.ndarray, table: np.ndarray, is_adjoint: bool
) -> None:
    """Add the block-diagonal product with `weights` to `table`, or the adjoint's the other way."""
    at = cell = 0
    for term in range(len(blocks)):
        column, cells, width, drift = blocks[term]
        for _ in range(cells):
            if is_adjoint:
                value = load(table, cell, 0)
                for j in range(width):
                    step = spread_double(values[np.uint64(at + j)]) * value
                    store(weights, column + j, 0, load(weights, column + j, 0) + step)
            else:
                even = odd = spread_double(0.0)  # two sums, so that neither waits for the other
                for j in range(width):
                    step = spread_double(values[np.uint64(at + j)]) * load(weights, column + j, 0)
                    even, odd = odd, even + step
                store(table, cell, 0, even + odd)
            at, cell, column = at + width, cell + 1, column + drift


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
