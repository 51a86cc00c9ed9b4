"""Observed entries, grouped once by row and once by column, in blocks that stay in a pool."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import getitem
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.pools import Handle, Pool

# Bounds the temporaries that sorting a block needs, and lets idle threads pick up work.
_BLOCK_ENTRIES = 1 << 18
# On a cluster every block is a task in every pass.
_MOST_BLOCKS_PER_THREAD = 32
# A row's fixed cost in a pass, counted in entries.
_ROW_COST = 8
# With this share of its cells observed, products with a whole block beat a pass over its entries.
_DENSE_SHARE = 0.4
# They need this many rows in a block, and entries in all, to pay for their overhead.
_FEWEST_DENSE_ROWS, _FEWEST_DENSE_ENTRIES = 16, 10_000


@dataclass(frozen=True)
class Cells:
    """Entries in any order, with rows and columns numbered from zero."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: Any) -> "Cells":
        return Cells(self.rows[chosen], self.columns[chosen], self.values[chosen], self.weights[chosen])

    def of_rows(self, rows: np.ndarray) -> "Cells":
        """The cells of some rows, given in order, which are numbered afresh."""
        cells = self.select(np.isin(self.rows, rows))
        return replace(cells, rows=np.searchsorted(rows, cells.rows))

    def sorted(self) -> "Cells":
        return self.select(np.lexsort((self.columns, self.rows)))

    def among(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Which cells are at one of these places."""
        if not len(rows):
            return np.zeros(len(self), bool)
        return np.isin(_keys(self.rows, self.columns), _keys(rows, columns))

    def transposed(self) -> "Cells":
        return Cells(self.columns, self.rows, self.values, self.weights)

    @staticmethod
    def observed(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> "Cells":
        """Keep the cells that have a value and a positive weight."""
        cells = Cells(rows.astype(np.uint32), columns.astype(np.uint32), values, weights)
        is_used = (weights > 0) & ~np.isnan(values)
        return cells if is_used.all() else cells.select(is_used)

    @staticmethod
    def empty() -> "Cells":
        return Cells(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0), np.empty(0))

    @staticmethod
    def joined(parts: list["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        return Cells(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def mirrored(self) -> "Cells":
        return Cells.joined([self, self.select(self.rows != self.columns).transposed()])


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << 32 | columns


@dataclass(frozen=True)
class CellParts:
    """The cells of a matrix of this shape, in parts that stay in a pool."""

    pool: Pool
    parts: list[Handle]
    shape: tuple[int, int]

    def fetch(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.pool.fetch(function, self._calls(arguments))

    def changed(self, function: Callable[..., Cells], *arguments: Any) -> "CellParts":
        return replace(self, parts=self.pool.keep(function, self._calls(arguments)))

    def chosen(self, marks: Callable[[Cells, Any], np.ndarray], argument: Any) -> Cells:
        """The cells that `marks` picks, brought here."""
        return Cells.joined(self.fetch(_chosen, marks, argument))

    def without(self, cells: Cells) -> "CellParts":
        return self.changed(_without, cells) if len(cells) else self

    def _calls(self, arguments: tuple) -> list[tuple]:
        shared = list(map(self.pool.share, arguments))
        return [(part, *shared) for part in self.parts]


def _chosen(cells: Cells, marks: Callable[[Cells, Any], np.ndarray], argument: Any) -> Cells:
    return cells.select(np.flatnonzero(marks(cells, argument)))


def _without(cells: Cells, others: Cells) -> Cells:
    return cells.select(~cells.among(others.rows, others.columns))


@dataclass(frozen=True)
class Block:
    """The entries of consecutive rows, laid out as in a CSR matrix. A partner is an entry's column."""

    first_row: int
    starts: np.ndarray
    partners: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_cells(cls, parts: list[Cells], rows: range) -> Self:
        """A cell given more than once counts once, with its values' weighted mean and its mean weight."""
        cells = Cells.joined(parts)
        keys = _keys(cells.rows, cells.columns)
        order = np.argsort(keys)
        keys, values, weights = keys[order], cells.values[order], cells.weights[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        if len(firsts) < len(keys):
            totals = np.add.reduceat(weights, firsts, dtype=float)
            values = np.add.reduceat(values * weights.astype(float), firsts) / totals
            keys, weights = keys[firsts], totals / np.diff(firsts, append=len(keys))
        starts = np.searchsorted(keys, np.arange(rows.start, rows.stop + 1) << 32)
        single = np.asarray(values, np.float32), np.asarray(weights, np.float32)
        return cls(rows.start, starts.astype(np.uint64), keys.astype(np.uint32), *single)

    def __len__(self) -> int:
        return len(self.partners)

    def counts(self) -> np.ndarray:
        return np.diff(self.starts).astype(np.intp)

    def cells(self) -> Cells:
        rows = np.arange(self.first_row, self.first_row + len(self.starts) - 1, dtype=np.uint32)
        return Cells(np.repeat(rows, self.counts()), self.partners, self.values, self.weights)

    def degrees(self) -> np.ndarray:
        """The total weight of each row."""
        return np.bincount(self.cells().rows - self.first_row, self.weights, len(self.starts) - 1)

    def without(self, dropped: np.ndarray) -> "Block":
        starts = self.starts - np.searchsorted(np.flatnonzero(dropped), self.starts).astype(np.uint64)
        kept = ~dropped
        return Block(self.first_row, starts, self.partners[kept], self.values[kept], self.weights[kept])


@dataclass(frozen=True)
class HashedHoldout:
    """Picks cells by a hash of their place, so that order and partitioning cannot change the choice.

    A cell and its mirror image are picked together, and the folds of one seed do not overlap.
    """

    fraction: float
    seed: int
    fold: int = 0

    def picks(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        low, high = (side(rows, columns).astype(np.uint64) for side in (np.minimum, np.maximum))
        lots = scrambled((low << 32 | high) + np.uint64((self.seed + 1) * 0x9E3779B97F4A7C15 % 2**64))
        width = int(self.fraction * 2.0**64)
        return lots - np.uint64(self.fold * width) < np.uint64(width)

    scores = picks


@dataclass(frozen=True)
class MaskedHoldout:
    """Picks the cells that `hidden` marks in a dense table. Only those that `scored` marks tune the fit."""

    hidden: np.ndarray
    scored: np.ndarray

    def picks(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.hidden[rows, columns]

    def scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.scored[rows, columns]


Holdout = HashedHoldout | MaskedHoldout


def scrambled(keys: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash of unsigned 64-bit keys."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> shift) * multiplier
    return keys ^ keys >> 31


@dataclass(frozen=True)
class Grouping:
    """Blocks that together hold every entry, and the rows that each one spans."""

    blocks: list[Handle]
    spans: list[range]
    is_dense: bool


@dataclass(frozen=True)
class GroupedEntries:
    """`groupings` is by row and then by column; a symmetric matrix needs only the first."""

    pool: Pool
    groupings: list[Grouping]

    @classmethod
    def grouped(cls, pool: Pool, parts: list[Handle], counts: list[np.ndarray]) -> Self:
        """Shuffle `parts`, each a `Cells`, given the number of entries in each row and each column."""
        return cls(
            pool,
            [_group(pool, parts, count, side, len(counts[side - 1])) for side, count in enumerate(counts)],
        )

    @property
    def symmetric(self) -> bool:
        return len(self.groupings) == 1

    def fetch(self, side: int, function: Any, *arguments: Any) -> list[Any]:
        return self.pool.fetch(function, [(block, *arguments) for block in self.groupings[side].blocks])

    def converted(self, side: int, function: Any, *arguments: Any) -> Grouping:
        """A grouping with `function` applied to every block."""
        old = self.groupings[side]
        return replace(old, blocks=self.pool.keep(function, [(block, *arguments) for block in old.blocks]))

    def pattern(self, width: int) -> sp.csr_array:
        """Which cells are observed. A last, empty row stands for an unknown one."""
        counts, columns = map(np.concatenate, zip(*self.fetch(0, _pattern), strict=True))
        starts = np.cumsum(np.pad(counts, 1), dtype=sp.get_index_dtype(maxval=len(columns)))
        return sp.csr_array((np.ones(len(columns), bool), columns, starts), (len(counts) + 1, width))

    def training(self, holdout: Holdout) -> "GroupedEntries":
        """The entries that are not held out."""
        sides = [self.converted(side, _training, holdout, side) for side in range(len(self.groupings))]
        return GroupedEntries(self.pool, sides)

    def held_out(self, holdout: Holdout) -> Cells:
        """The entries that tune a fit, brought here and sorted by row."""
        return Cells.joined(self.fetch(0, _held_out, holdout))


def _group(pool: Pool, parts: list[Handle], counts: np.ndarray, side: int, width: int) -> Grouping:
    total, threads = int(counts.sum()), pool.count
    # A product's rounding depends on its shape, so dense blocks are the same for any number of threads.
    wanted = -(-len(counts) * width // _BLOCK_ENTRIES)
    is_dense = total >= max(_DENSE_SHARE * len(counts) * width, _FEWEST_DENSE_ENTRIES)
    is_dense &= len(counts) >= _FEWEST_DENSE_ROWS * wanted
    if not is_dense:
        wanted = threads * min(-(-total // (_BLOCK_ENTRIES * threads)), _MOST_BLOCKS_PER_THREAD)
    work = np.cumsum(np.ones(len(counts)) if is_dense else counts + _ROW_COST)
    cuts = np.searchsorted(work, np.arange(1, wanted) * work[-1] / wanted)
    spans = [range(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(counts)}))]
    dealt = pool.keep(_dealt, [(part, side, spans) for part in parts])
    pieces = pool.keep(getitem, [(piles, k) for k in range(len(spans)) for piles in dealt])
    calls = [(pieces[k * len(parts) : (k + 1) * len(parts)], span) for k, span in enumerate(spans)]
    return Grouping(pool.keep(Block.from_cells, calls), spans, is_dense)


def _dealt(cells: Cells, side: int, spans: list[range]) -> list[Cells]:
    """The cells of each span of rows, or of columns if `side` is 1."""
    cells = cells.transposed() if side else cells
    if len(spans) == 1:
        return [cells]
    numbers = np.arange(len(spans), dtype=np.min_scalar_type(len(spans)))
    owners = np.repeat(numbers, list(map(len, spans)))[cells.rows]
    order = np.argsort(owners, kind="stable")
    return list(map(cells.select, np.split(order, np.searchsorted(owners[order], numbers[1:]))))


def _pattern(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return block.counts(), block.partners.view(np.int32)


def _training(block: Block, holdout: Holdout, side: int) -> Block:
    cells = block.cells().transposed() if side else block.cells()
    return block.without(holdout.picks(cells.rows, cells.columns))


def _held_out(block: Block, holdout: Holdout) -> Cells:
    cells = block.cells()
    return cells.select(holdout.scores(cells.rows, cells.columns))
