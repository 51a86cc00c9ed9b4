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


def errors_by_pattern(
    low_rank: LowRankFit,
    table: DenseTable,
    inliers: np.ndarray,
    hidden: list[np.ndarray],
    guesses: list[np.ndarray],
    *,
    in_order: bool,
) -> HoleErrors | None:
    """`guesses` has each fold's fill of the table, and `hidden` the cells that it did not see."""
    if np.count_nonzero(np.any(hidden, axis=0)) < _FEWEST_HELD_OUT:
        return None
    timeline, patterns, holes, spreads = table.timeline, table.patterns, np.isnan(inliers), _spreads(low_rank)
    cells = Surroundings.joined([Surroundings.of(holes | each, each, patterns, timeline) for each in hidden])
    values = inliers[cells.rows, cells.columns]
    predictions = np.concatenate([guess[mask] for guess, mask in zip(guesses, hidden, strict=True)])
    errors = predictions - values
    if patterns.ends:  # a real end is no part of its column's spread, so a held-out one is measured likewise
        narrowing = np.concatenate([_narrowing(inliers, mask)[np.nonzero(mask)[1]] for mask in hidden])
        errors = np.where(cells.patterns == Pattern.ENDS, errors * narrowing, errors)
    held, counts = HeldOut(cells, values, errors), patterns.counts(table.holes, timeline)
    if not in_order:
        return HoleErrors.learn(
            held.with_empty_rows(low_rank.tally.means), spreads, _variance(low_rank, None), counts, patterns
        )
    grid = timeline.spread(inliers / np.where(spreads > 0, spreads, np.inf))
    return HoleErrors.learn(held, spreads, _variance(low_rank, grid), counts, patterns)


def scattered_errors(low_rank: LowRankFit) -> HoleErrors | None:
    """Serve the low rank alone, on holes that fall in no runs."""
    folds, tally = low_rank.data.held, low_rank.tally
    if low_rank.fit.errors is None or len(cells := Cells.joined(folds)) < _FEWEST_HELD_OUT:
        return None
    counts, used = np.zeros((len(Pattern), len(tally.counts)), int), np.count_nonzero(tally.row_counts)
    counts[Pattern.SINGLE_CELLS], counts[Pattern.WHOLE_ROWS] = (
        used - tally.counts,
        len(tally.row_counts) - used,
    )
    around, values = (
        Surroundings.joined([_scattered(tally.row_counts, each) for each in folds]),
        low_rank.units.restored(cells),
    )
    predictions = low_rank.matrix.clipped(Cells.joined(low_rank.held_predictions()).values, cells.columns)
    held = HeldOut(around, values, predictions - values).with_empty_rows(tally.means)
    return HoleErrors.learn(
        held, _spreads(low_rank), _variance(low_rank, None), counts, Patterns(runs=False, ends=False)
    )


def _narrowing(table: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation over what it is without the `hidden` cells, from 1 to 2."""
    whole, rest = (
        np.ma.array(table, mask=np.isnan(table) | mask).std(axis=0).filled(0) for mask in (False, hidden)
    )
    return np.clip(whole / np.where(rest > 0, rest, np.inf), 1, 2)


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
