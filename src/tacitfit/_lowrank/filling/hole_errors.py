"""Cross-conformal intervals for a table's holes, and their RMSE by column and missingness pattern.

A hole's standard error is first estimated from what is known around it. The held-out cells then correct that
estimate for each column and pattern, and their quantiles turn it into an interval.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from tacitfit._lowrank.filling.conditional_variance import LEAST_SHARE, ConditionalVariance
from tacitfit._lowrank.filling.patterns import Pattern, Patterns, Surroundings
from tacitfit._storage.records import storable

_LEVELS = np.linspace(0, 1, 201)
# A column's correction starts from its pattern's, with the weight of this many cells. Stretches err together.
_POOLING = np.array([[10.0], [40.0], [10.0], [40.0]])
# A cell's error is ranked against a correction learned from the other parts of the table.
_PARTS = 5
# With fewer held-out cells of one pattern, its quantiles are those of every pattern.
_FEWEST_FOR_QUANTILES = 20
# A pattern's errors start from those of all patterns, which count for this many stretches of its own.
_LEAST_FREEDOM = 3
# A column's RMSE is shown if this many held-out cells differ from its usual value, which is easy to guess.
_FEWEST_TELLING = 5


@dataclass(frozen=True)
class HeldOut:
    """Held-out cells, with their values and the errors of their fills, in the data's units."""

    cells: Surroundings
    values: np.ndarray
    errors: np.ndarray

    def with_empty_rows(self, means: np.ndarray) -> "HeldOut":
        """Add each cell again as part of an empty row, which gets the columns' `means`."""
        empty = Surroundings.scattered(self.cells.rows, self.cells.columns, 0 * self.cells.known)
        errors = np.append(self.errors, means[empty.columns] - self.values)
        return HeldOut(Surroundings.joined([self.cells, empty]), np.tile(self.values, 2), errors)


@storable
@dataclass(frozen=True)
class HoleErrors:
    """Arrays of two dimensions have a row for each `Pattern`. `rmse` is in `spreads`, and may be NaN."""

    spreads: np.ndarray
    rmse: np.ndarray
    telling_counts: np.ndarray
    """The held-out cells behind an item of `rmse` that differ from their column's commonest value."""
    held_counts: np.ndarray
    hole_counts: np.ndarray
    patterns: Patterns
    variance: ConditionalVariance
    corrections: np.ndarray
    quantiles: np.ndarray
    stretch_counts: np.ndarray
    end_growth: float

    @classmethod
    def learn(
        cls,
        held: HeldOut,
        spreads: np.ndarray,
        variance: ConditionalVariance,
        hole_counts: np.ndarray,
        patterns: Patterns,
    ) -> "HoleErrors":
        cells = held.cells
        sizes = np.abs(held.errors) / np.where(spreads > 0, spreads, np.inf)[cells.columns]
        ratios = sizes / variance.standard_errors(cells)
        ratios /= cells.growth(end_growth := _end_growth(cells, ratios))
        parts = cells.rows.astype(int) * _PARTS // (cells.rows.max() + 1)
        shape, place = (_PARTS, len(Pattern), len(spreads)), (parts, cells.patterns, cells.columns)
        counts, sums, squares, telling = (
            np.bincount(np.ravel_multi_index(place, shape), each, np.prod(shape)).reshape(shape)
            for each in (np.ones(len(sizes)), ratios, sizes**2, _is_telling(held, spreads))
        )
        all_counts, all_sums = counts.sum(axis=0), sums.sum(axis=0)
        usual = (all_sums.sum(axis=1) + ratios.mean()) / (all_counts.sum(axis=1) + 1) + LEAST_SHARE
        all_sums, pooled_counts = all_sums + _POOLING * usual[:, None], all_counts + _POOLING
        scores = ratios / ((all_sums - sums) / (pooled_counts - counts))[place]
        by_pattern = (scores[cells.patterns == each] for each in Pattern)
        quantiles = [_quantiles(own if len(own) >= _FEWEST_FOR_QUANTILES else scores) for own in by_pattern]
        distinct = np.unique(cells.columns.astype(np.int64) << 32 | cells.rows.astype(np.int64))
        stretch_counts = cells.stretch_counts()
        squares, telling = squares.sum(axis=0), telling.sum(axis=0)
        rmse = np.sqrt(squares / np.where(all_counts > 0, all_counts, np.nan))
        if ends := all_counts[Pattern.ENDS].sum():  # a column has one or two, so it borrows from the others
            pooled = _POOLING[Pattern.ENDS] * squares[Pattern.ENDS].sum() / ends
            rmse[Pattern.ENDS] = np.sqrt((squares[Pattern.ENDS] + pooled) / pooled_counts[Pattern.ENDS])
            telling[Pattern.ENDS] = telling[Pattern.ENDS].sum()
        return cls(
            spreads=spreads,
            rmse=rmse,
            telling_counts=telling,
            held_counts=np.bincount(distinct >> 32, minlength=len(spreads)),
            hole_counts=hole_counts,
            patterns=patterns,
            variance=variance,
            corrections=all_sums / pooled_counts,
            quantiles=np.array(quantiles),
            stretch_counts=np.maximum(
                np.where(stretch_counts > 0, stretch_counts, stretch_counts.sum()), _LEAST_FREEDOM
            ),
            end_growth=end_growth,
        )

    def half_widths(self, holes: Surroundings, coverage: float) -> np.ndarray:
        factors = np.array([np.interp(coverage, _LEVELS, row) for row in self.quantiles])
        # Quantiles from few independent stretches are themselves uncertain, as Student's t allows for.
        factors *= stdtrit(self.stretch_counts, (1 + coverage) / 2) / ndtri((1 + coverage) / 2)
        sizes = (factors[:, None] * self.corrections * self.spreads)[holes.patterns, holes.columns]
        return sizes * self.variance.standard_errors(holes) * holes.growth(self.end_growth)

    def entry_half_widths(self, known: np.ndarray, columns: np.ndarray, coverage: float) -> np.ndarray:
        """Serve cells whose rows have `known` entries. An unknown column, -1, is as wide as the widest."""
        holes = Surroundings.scattered(known, np.where(columns < 0, self.spreads.argmax(), columns), known)
        holes = replace(holes, patterns=np.where(columns < 0, Pattern.WHOLE_ROWS, holes.patterns))
        return self.half_widths(holes, coverage)

    def are_shown(self, columns: np.ndarray) -> np.ndarray:
        """Say whether enough cells are behind each pattern's RMSE, pooled down each column of `columns`."""
        return self.telling_counts[:, columns].sum(axis=1) >= _FEWEST_TELLING

    def squares(self) -> np.ndarray:
        """Return each squared `rmse`. A column with no held-out cell of a pattern gets the others' mean."""
        is_measured = ~np.isnan(self.rmse)
        counts = is_measured.sum(axis=1, keepdims=True)
        usual = np.nansum(self.rmse**2, axis=1, keepdims=True) / np.where(counts > 0, counts, np.nan)
        return np.where(is_measured, self.rmse**2, usual)


def _is_telling(held: HeldOut, spreads: np.ndarray) -> np.ndarray:
    """Mark the cells that differ from the commonest held-out value of their column, if that column varies."""
    columns = held.cells.columns
    pairs, which, counts = np.unique(columns + 1j * held.values, return_inverse=True, return_counts=True)
    commonest = np.zeros(len(spreads), int)
    order = np.argsort(counts, kind="stable")
    commonest[pairs.real.astype(int)[order]] = order
    return (which != commonest[columns]) | (spreads[columns] == 0)


def _end_growth(cells: Surroundings, ratios: np.ndarray) -> float:
    """Fit the power of the distance by which errors grow: 0.5 for a random walk, and 1 for a wrong trend."""
    is_end = cells.patterns == Pattern.ENDS
    distances, which, counts = np.unique(cells.distances[is_end], return_inverse=True, return_counts=True)
    if len(distances) < 2:
        return 0.0
    means = np.bincount(which, ratios[is_end]) / counts + LEAST_SHARE
    return float(np.clip(np.polyfit(np.log(distances), np.log(means), 1, w=np.sqrt(counts))[0], 0, 1))


def _quantiles(scores: np.ndarray) -> np.ndarray:
    """A new score ranks anywhere among these n with a chance of 1 / (n + 1)."""
    return np.interp(_LEVELS * (len(scores) + 1), np.arange(len(scores) + 1), np.append(0, np.sort(scores)))
