"""Turning a fit's held-out cells into a model of its errors. It is None if too few were held out."""

import numpy as np

from tacitfit._lowrank.filling.conditional_variance import ConditionalVariance
from tacitfit._lowrank.filling.dense_table import DenseTable
from tacitfit._lowrank.filling.hole_errors import HeldOut, HoleErrors
from tacitfit._lowrank.filling.low_rank import LowRankFit
from tacitfit._lowrank.filling.patterns import Pattern, Patterns, Surroundings
from tacitfit._operators.entries import Cells

# Fewer held-out cells cannot bound the worst tenth of the errors.
_FEWEST_HELD_OUT = 10


def errors_in_order(
    low_rank: LowRankFit,
    table: DenseTable,
    inliers: np.ndarray,
    hidden: list[np.ndarray],
    guesses: list[np.ndarray],
) -> HoleErrors | None:
    """`guesses` has each fold's fill of the table, and `hidden` the cells that it did not see."""
    if np.count_nonzero(np.any(hidden, axis=0)) < _FEWEST_HELD_OUT:
        return None
    timeline, patterns, holes, spreads = table.timeline, table.patterns, np.isnan(inliers), _spreads(low_rank)
    cells = Surroundings.joined([Surroundings.of(holes | each, each, patterns, timeline) for each in hidden])
    values = inliers[cells.rows, cells.columns]
    predictions = np.concatenate([guess[mask] for guess, mask in zip(guesses, hidden, strict=True)])
    variance = _variance(low_rank, timeline.spread(inliers / np.where(spreads > 0, spreads, np.inf)))
    counts = patterns.counts(table.holes, timeline)
    return HoleErrors.learn(HeldOut(cells, values, predictions - values), spreads, variance, counts, patterns)


def errors_without_order(
    low_rank: LowRankFit, table: DenseTable | None = None, guesses: list[np.ndarray] | None = None
) -> HoleErrors | None:
    """`guesses`, a filled table for each fold, stand in for the low rank's own predictions."""
    folds, tally = low_rank.data.held, low_rank.tally
    if low_rank.fit.errors is None or len(cells := Cells.joined(folds)) < _FEWEST_HELD_OUT:
        return None
    if table is not None and low_rank.settings.holdouts and table.patterns.runs:
        patterns, counts = table.patterns, table.patterns.counts(table.holes, table.timeline)
        parts = [_among_holes(table, held) for held in folds]
    else:
        patterns, counts = Patterns(runs=False, ends=False), np.zeros((len(Pattern), len(tally.counts)), int)
        used = np.count_nonzero(tally.row_counts)
        counts[Pattern.SINGLE_CELLS], counts[Pattern.WHOLE_ROWS] = (
            used - tally.counts,
            len(tally.row_counts) - used,
        )
        parts = [_scattered(tally.row_counts, held) for held in folds]
    if guesses is None:
        predictions = low_rank.matrix.clipped(Cells.joined(low_rank.held_predictions()).values, cells.columns)
    else:
        predictions = np.concatenate(
            [each[held.rows, held.columns] for each, held in zip(guesses, folds, strict=True)]
        )
    values = low_rank.units.restored(cells)
    held_out = HeldOut(Surroundings.joined(parts), values, predictions - values).with_empty_rows(tally.means)
    return HoleErrors.learn(held_out, _spreads(low_rank), _variance(low_rank, None), counts, patterns)


def _among_holes(table: DenseTable, held: Cells) -> Surroundings:
    is_held = np.zeros_like(table.holes)
    is_held[held.rows, held.columns] = True
    return Surroundings.of(table.holes | is_held, is_held, table.patterns, table.timeline)


def _scattered(row_counts: np.ndarray, held: Cells) -> Surroundings:
    known = row_counts - np.bincount(held.rows, minlength=len(row_counts))
    return Surroundings.scattered(held.rows, held.columns, known[held.rows])


def _spreads(low_rank: LowRankFit) -> np.ndarray:
    """Return each column's standard deviation. One more value of the usual size widens a column with few."""
    tally, usual = low_rank.tally, low_rank.matrix.scales[:-1]
    is_constant = (tally.squares == 0) & (tally.counts > 2)
    return np.where(is_constant, 0, np.sqrt((tally.squares + usual**2) / np.maximum(tally.counts, 1)))


def _variance(low_rank: LowRankFit, grid: np.ndarray | None) -> ConditionalVariance:
    fit, tally = low_rank.fit, low_rank.tally
    cells = np.count_nonzero(tally.row_counts) * float(np.count_nonzero(tally.counts))
    strengths = np.append(fit.singular_values**2 / cells, fit.model.offsets[0].var())
    return ConditionalVariance.of(strengths, fit.loss, len(tally.counts), grid)
