"""Multiple imputation: completed tables whose holes are drawn, with the model's uncertainty and their own."""

from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np
from scipy.special import ndtri

from tacitfit._lowrank.filling.holed_table import HoledTable
from tacitfit._lowrank.filling.log_scale import skewed_columns
from tacitfit._lowrank.filling.matching import match_holes
from tacitfit._lowrank.filling.patterns import Pattern
from tacitfit._lowrank.filling.second_pass import is_narrow
from tacitfit._lowrank.filling.table_model import TableModel
from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._lowrank.filling.valid_values import ValidValues
from tacitfit._lowrank.predict.normal import NormalRows, Scale
from tacitfit._threads import Workers

# A table with this share of the fitted number of rows knows about as much as the fit, and is learned again.
_RELEARNED_FROM = 0.5
# Draws that are thrown away while the chain forgets that it started from the means.
_BURN_IN = 3
# This many values show a column's range: one more falls outside it once in fifty times.
_FEWEST_FOR_RANGE = 100
# Paths are scaled to the intervals of this coverage, judging by this many of them.
_COVERAGE, _PATHS_FOR_SCALE = 0.9, 5


def is_relearned(model: TableModel, table: np.ndarray) -> bool:
    return len(table) >= max(_RELEARNED_FROM * (len(model.row_counts) - 1), 2)


def draw_tables(
    model: TableModel,
    table: np.ndarray,
    timeline: Timeline | None,
    valid: ValidValues,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield completed tables without end. Outliers stay as they are, and fill nothing."""
    means, outliers, _ = model.fill(HoledTable(table), timeline, Workers())
    inliers = table.astype(float)
    inliers[outliers.rows, outliers.columns] = np.nan
    if model.time_order is not None and timeline is not None:
        draws = _paths(model, np.isnan(table), means, timeline, valid, random)
    else:
        means[outliers.rows, outliers.columns] = model.matrix.centres[outliers.columns]
        draws = _rows(model, inliers, means, valid, random)
    return (np.where(np.isnan(table), each, table) for each in draws)


def _rows(
    model: TableModel, table: np.ndarray, means: np.ndarray, valid: ValidValues, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Draw each row's holes together from a normal model, and in a narrow table refine them by matching.

    This is data augmentation, with a Bayesian bootstrap of the rows for the model's posterior.
    """
    holes, normal, relearn = np.isnan(table), model.normal_rows, is_relearned(model, table)
    if relearn:
        scale = Scale.of(table, skewed_columns(table))
        normal = NormalRows.of(np.nan_to_num(scale.standard(means)), scale)
    scale, known, is_empty = normal.scale, normal.scale.standard(table), holes.all(axis=0)
    has_range = np.count_nonzero(~holes, axis=0) >= _FEWEST_FOR_RANGE
    lows, highs = (
        np.where(has_range, f.reduce(table), end) for f, end in ((np.fmin, -np.inf), (np.fmax, np.inf))
    )
    for number in count(-_BURN_IN * relearn):
        drawn = model.matrix.clipped(np.clip(scale.restored(normal.drawn(known, random)), lows, highs))
        valid.draw(drawn, holes, means, random)
        if relearn:
            scores = np.where(holes, np.nan_to_num(scale.standard(drawn)), known)
            if is_narrow(table.shape):
                match_holes(scores, holes, valid.groups, random)
                drawn = _as_observed(scale.restored(scores), scores, table, known)
            normal = NormalRows.of(scores, scale, random.standard_exponential(len(table)))
            drawn[:, is_empty] = means[:, is_empty]
        if number >= 0:
            yield drawn


def _as_observed(values: np.ndarray, scores: np.ndarray, table: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Give borrowed scores exactly their donors' values, which a logarithm and back would round."""
    for column in np.flatnonzero(np.isnan(table).any(axis=0) & ~np.isnan(table).all(axis=0)):
        offered, firsts = np.unique(known[:, column], return_index=True)
        places = np.minimum(np.searchsorted(offered, scores[:, column]), len(offered) - 1)
        is_borrowed = offered[places] == scores[:, column]
        values[is_borrowed, column] = table[firsts[places[is_borrowed]], column]
    return values


def _paths(
    model: TableModel,
    holes: np.ndarray,
    means: np.ndarray,
    timeline: Timeline,
    valid: ValidValues,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Add random paths to the fill, scaled for each pattern to the errors on the held-out cells."""
    assert model.time_order is not None
    errors = model.half_widths(holes, timeline, _COVERAGE) / ndtri((1 + _COVERAGE) / 2)
    paths = model.time_order.deviations(holes, means, timeline, is_relearned(model, means), random)
    first = list(islice(paths, _PATHS_FOR_SCALE))
    patterns, is_used = model.time_order.patterns.of(holes, timeline), errors > 0
    squares = np.mean([(path[is_used] / errors[is_used]) ** 2 for path in first], axis=0)
    counts, totals = (np.bincount(patterns[is_used], each, len(Pattern)) for each in (None, squares))
    factors = np.sqrt(counts / np.where(totals > 0, totals, np.inf))[patterns]
    for path in chain(first, paths):
        drawn = model.matrix.clipped(means + factors * path)
        valid.draw(drawn, holes, means, random)
        yield drawn
