"""How large the errors on a table's holes are, for each shape of hole and each column, and for each hole.

A hole's error is first estimated from what is known around it. The held-out cells then correct that estimate
for each column and shape, and their quantiles turn it into an interval.
"""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.shapes import Shape
from tacitfit._storage.records import storable

_LEVELS = np.linspace(0, 1, 201)
# A column's correction starts from its shape's, with the weight of this many cells. Runs err together.
_POOLING = np.array([[10.0], [40.0], [10.0]])
# A cell's error is ranked against a correction learned from the other parts of the table.
_PARTS = 5
# With fewer held-out cells of one shape, its quantiles are those of every shape.
_FEWEST_FOR_QUANTILES = 20
# Enough for the error of a row with few cells to settle; see `ignorance`.
_SETTLING_ROUNDS = 40
_LEAST_SHARE = 1e-14


@dataclass(frozen=True)
class Surroundings:
    """Some holes: where each is, its shape, the known cells of its row, and the steps to a value."""

    rows: np.ndarray
    columns: np.ndarray
    shapes: np.ndarray
    known: np.ndarray
    distances: np.ndarray | None = None


@storable
@dataclass(frozen=True)
class Ignorance:
    """The share of a column's variance that its row leaves unknown, and that its neighbours in time do.

    `by_count` is for the numbers of known cells in `counts`, and `by_distance[k]` for `2 ** k` steps.
    """

    counts: np.ndarray
    by_count: np.ndarray
    by_distance: np.ndarray | None

    @classmethod
    def of(cls, strengths: np.ndarray, noise: float, width: int, grid: np.ndarray | None) -> "Ignorance":
        """`strengths` are the variances that a row's directions give a cell. `grid` is standardized."""
        counts = np.append(0, np.geomspace(1, width, 32))
        noise = max(noise, _LEAST_SHARE)
        left = np.full(len(counts), noise + strengths.sum())
        # What is left of one direction is noise to the others: Tse and Hanly's fixed point.
        for _ in range(_SETTLING_ROUNDS):
            left = noise + np.sum(strengths / (1 + (counts / left)[:, None] * strengths), axis=1)
        return cls(counts, left / left[0], None if grid is None else _variogram(grid))

    def around(self, holes: Surroundings) -> np.ndarray:
        """The standard error of each hole, in its column's standard deviations."""
        precisions = 1 / np.interp(holes.known, self.counts, self.by_count)
        if self.by_distance is not None and holes.distances is not None:
            last = len(self.by_distance) - 1
            place = np.log2(np.clip(holes.distances, 1, 2.0**last))
            below, above = (
                self.by_distance[f(place).astype(int), holes.columns] for f in (np.floor, np.ceil)
            )
            precisions += 1 / (below + place % 1 * (above - below)) - 1
        return precisions**-0.5


def _variogram(grid: np.ndarray) -> np.ndarray:
    """Half the mean squared change of each column over 1, 2, 4, ... steps. It never falls, and ends at 1."""
    shares = []
    for lag in 2 ** np.arange(max(len(grid) // 2, 1).bit_length()):
        changes = np.square(grid[lag:] - grid[:-lag])
        is_known = ~np.isnan(changes)
        shares.append((changes.sum(axis=0, where=is_known) / 2 + 1e-3) / (is_known.sum(axis=0) + 1e-3))
    return np.clip(np.maximum.accumulate([*shares, np.ones(grid.shape[1])]), _LEAST_SHARE, 1)


@storable
@dataclass(frozen=True)
class HoleErrors:
    """Arrays of two dimensions have a row for each `Shape`. `rmse` is in `spreads`, and NaN if unmeasured."""

    spreads: np.ndarray
    rmse: np.ndarray
    hole_counts: np.ndarray
    with_runs: bool
    ignorance: Ignorance
    corrections: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def learn(
        cls,
        held: Surroundings,
        errors: np.ndarray,
        spreads: np.ndarray,
        ignorance: Ignorance,
        hole_counts: np.ndarray,
        with_runs: bool,
    ) -> "HoleErrors":
        sizes = np.abs(errors) / np.where(spreads > 0, spreads, np.inf)[held.columns]
        ratios, parts = (
            sizes / ignorance.around(held),
            held.rows.astype(int) * _PARTS // (held.rows.max() + 1),
        )
        shape, place = (_PARTS, len(Shape), len(spreads)), (parts, held.shapes, held.columns)
        counts, sums, squares = (
            np.bincount(np.ravel_multi_index(place, shape), each, np.prod(shape)).reshape(shape)
            for each in (np.ones(len(sizes)), ratios, sizes**2)
        )
        all_counts, all_sums = counts.sum(axis=0), sums.sum(axis=0)
        usual = (all_sums.sum(axis=1) + ratios.mean()) / (all_counts.sum(axis=1) + 1) + _LEAST_SHARE
        all_sums, pooled_counts = all_sums + _POOLING * usual[:, None], all_counts + _POOLING
        scores = ratios / ((all_sums - sums) / (pooled_counts - counts))[place]
        by_shape = (scores[held.shapes == each] for each in Shape)
        quantiles = [_quantiles(own if len(own) >= _FEWEST_FOR_QUANTILES else scores) for own in by_shape]
        rmse = np.sqrt(squares.sum(axis=0) / np.where(all_counts > 0, all_counts, np.nan))
        return cls(
            spreads, rmse, hole_counts, with_runs, ignorance, all_sums / pooled_counts, np.array(quantiles)
        )

    def half_widths(self, holes: Surroundings, coverage: float) -> np.ndarray:
        factors = np.array([np.interp(coverage, _LEVELS, row) for row in self.quantiles])[:, None]
        sizes = (factors * self.corrections * self.spreads)[holes.shapes, holes.columns]
        return sizes * self.ignorance.around(holes)

    def entry_half_widths(self, known: np.ndarray, columns: np.ndarray, coverage: float) -> np.ndarray:
        """For cells whose rows have `known` entries. A column of -1 is unknown, and as wide as the widest."""
        shapes = np.where((known > 0) & (columns >= 0), Shape.SINGLE_CELLS, Shape.WHOLE_ROWS)
        holes = Surroundings(known, np.where(columns < 0, self.spreads.argmax(), columns), shapes, known)
        return self.half_widths(holes, coverage)

    def pooled(self, columns: np.ndarray) -> tuple[dict[Shape, float], float | None]:
        """The RMSE to expect on the fitted table's holes in some columns: by shape, and over all."""
        squares, counts, unit = (
            self.rmse[:, columns] ** 2,
            self.hole_counts[:, columns],
            self.spreads.max() or 1,
        )
        is_measured = ~np.isnan(squares)
        counts = counts * is_measured.any(axis=1, keepdims=True)
        usual = np.nansum(squares, axis=1, keepdims=True) / np.maximum(
            is_measured.sum(axis=1, keepdims=True), 1
        )
        totals = np.sum(
            counts * np.where(is_measured, squares, usual) * (self.spreads[columns] / unit) ** 2, axis=1
        )
        by_shape = {s: float(unit * np.sqrt(totals[s] / counts[s].sum())) for s in Shape if counts[s].any()}
        return by_shape, float(unit * np.sqrt(totals.sum() / counts.sum())) if by_shape else None


def _quantiles(scores: np.ndarray) -> np.ndarray:
    """A new score ranks anywhere among these n with a chance of 1 / (n + 1)."""
    return np.interp(_LEVELS * (len(scores) + 1), np.arange(len(scores) + 1), np.append(0, np.sort(scores)))
