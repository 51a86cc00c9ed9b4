"""Derived columns that are never formed: each is a table on a grid of knots, read by linear interpolation.

A row's place on an axis is one 16-bit number, so a product costs one pass over small integers,
however many columns are derived from that axis. Eight vectors share each pass.
"""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from tacitfit._compiling.lanes import aligned
from tacitfit._operators.binned_kernels import LANES, apply_bases, visit
from tacitfit._operators.binned_tables import interpolate
from tacitfit._operators.design import Design
from tacitfit._threads import Workers

MOST_CELLS = 2**16
"""On one axis."""
_CACHED_ROWS, _ROWS_FOR_A_THREAD = 512, 2**15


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
        layouts = [(len(basis), basis[0].size, basis.ndim == 1) for basis in bases]
        first_values = np.cumsum([0, *(basis.size for basis in bases)])
        firsts = np.column_stack([first_values, self._first_cells, self._first_columns])
        self._blocks = np.hstack([firsts[:-1], layouts])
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
        for first in range(0, len(products), LANES):
            some, lanes, table = (
                weights[:, first : first + LANES],
                _zeros(len(weights)),
                _zeros(self._table_size),
            )
            lanes[:, : some.shape[1]] = some
            is_used = np.logical_or.reduceat(some.any(axis=1), self._first_columns[:-1])
            apply_bases(self._values, self._blocks[is_used], lanes, table, False)
            self._pass(self._plan[is_used], products[first : first + LANES], table)
        products -= (self._means @ weights)[:, None]
        return products.T

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        vectors, products = np.ascontiguousarray(vectors, float), np.empty((len(vectors), self.shape[1]))
        for first in range(0, len(vectors), LANES):
            some, lanes = vectors[first : first + LANES], _zeros(self.shape[1])
            apply_bases(self._values, self._blocks, lanes, self._pass(self._plan, some, None), True)
            products[first : first + LANES] = lanes.T[: len(some)]
        products -= np.outer(vectors.sum(axis=1), self._means if shift is None else self._means + shift)
        return products

    def _pass(self, plan: np.ndarray, vectors: np.ndarray, table: np.ndarray | None) -> np.ndarray:
        """Write a table's values at the rows into `vectors`, or with no table sum them into a new one."""

        def on_rows(begin: int) -> np.ndarray:
            own = _zeros(self._table_size) if table is None else table
            end = min(begin + _ROWS_FOR_A_THREAD, self.shape[0])
            visit(self._codes, plan, begin, end, own, vectors, _zeros(_CACHED_ROWS), table is None)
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
    lanes = aligned(height, LANES, float)
    lanes.fill(0)
    return lanes
