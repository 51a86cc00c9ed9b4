"""Finding a matrix's outliers by their residuals: from a quick fit without its extremes, then from the fit.

They get a weight of zero. That is where a sparse term `g^N - h^N` ends once it is active on a cell, since it
then takes up the cell's whole residual. Units, bounds and held-out losses never see them.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import gammainc

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.filling.fences import Fences, is_beyond
from tacitfit._lowrank.filling.low_rank import CompletionSettings, LowRankFit, fit_low_rank
from tacitfit._lowrank.filling.outlier_rule import EXPLAINED, OutlierRule, Outliers, lasting
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._operators.entries import CellParts, Cells
from tacitfit._selection import matrix_rules as rules

# Quantiles need no more rows of a table, or cells of a list.
_SAMPLED_ROWS, _SAMPLED_CELLS = 5000, 200_000
# The fit that judges the extreme cells needs only the strong directions.
_PILOT_RANK = 16
# With this share of clear outliers, a table is contaminated, and hides more in its columns' tails.
_CONTAMINATED = 0.002
# Extremes recur together if independent columns would show such a pair with less chance than this.
_BY_CHANCE = 0.01
# In a contaminated table, a suspect and its residual lie beyond this share of the inner fence.
_NEAR = 0.75
# A misfit within its column's range must be at least this share of the inner fence: two standard deviations.
_LEAST_MISFIT = 0.4
# A tail whose outer fence is this many inner ones away is heavy, and a cell in it is no misfit.
_HEAVY = 2.5
# Misfits cost a second fit, so their squares must come to this share of the held-out loss.
_HARMFUL = 0.15
# Each refit can bare misfits that larger ones hid.
_MOST_REFITS = 3


def fit_robustly(
    cells: CellParts, settings: CompletionSettings, meter: Meter, *, by_column: bool, in_time_order: bool
) -> tuple[LowRankFit, Outliers | None]:
    """Fit the low rank without the outliers. `by_column` gives each column fences of its own."""
    if not settings.robust or settings.psd:
        return fit_low_rank(cells, settings, meter), None
    fences = Fences.of(_sample(cells, by_column), cells.shape[1], by_column)
    extremes = cells.chosen(_beyond, (fences.centres, fences.inner))
    recurring = extremes.select(_recur_together(extremes, fences.centres, cells.shape))
    rule = OutlierRule(fences.centres, fences.widened(recurring), fences.inner, in_time_order)
    extremes, found = extremes.select(~extremes.among(recurring.rows, recurring.columns)), Cells.empty()
    if settings.robust != "auto" or rule.suspects(extremes).any():
        rule, found = _screened(cells, rule, recurring, settings, meter)
    low_rank, is_wary = fit_low_rank(cells.without(found), settings, meter), rule.fences is rule.tolerances
    for _ in range(_MOST_REFITS):
        misfits = _misfits(cells.without(Cells.joined([found, recurring])), low_rank.matrix, rule, by_column)
        if not len(misfits) or not (is_wary or _are_harmful(misfits, low_rank)):
            break
        found = Cells.joined([found, misfits]).sorted()
        low_rank = fit_low_rank(cells.without(found), settings, meter)
    return low_rank, Outliers(rule, found.rows, found.columns, found.values)


def _recur_together(extremes: Cells, centres: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Mark the extremes in pairs of columns whose tails share far more rows than chance gives."""
    tails = 2 * extremes.columns.astype(np.intp) + (extremes.values > centres[extremes.columns])
    # One value across a row is a code for "missing".
    _, which, repeats = np.unique(
        extremes.rows + 1j * extremes.values, return_inverse=True, return_counts=True
    )
    marks = sp.csr_array(
        ((repeats[which] == 1).astype(int), (extremes.rows, tails)), (shape[0], 2 * shape[1])
    )
    shared, counts = sp.triu(marks.T @ marks, 1).tocoo(), marks.sum(axis=0)
    chance = gammainc(shared.data, counts[shared.row] * counts[shared.col] / shape[0])  # a Poisson tail
    is_tied = chance * np.count_nonzero(counts) ** 2 < _BY_CHANCE
    if not is_tied.any():
        return np.zeros(len(extremes), bool)
    ties = sp.csr_array((shared.data[is_tied], (shared.row[is_tied], shared.col[is_tied])), shared.shape)
    return (marks @ (ties + ties.T))[extremes.rows, tails] > 0


def _screened(
    cells: CellParts, rule: OutlierRule, recurring: Cells, settings: CompletionSettings, meter: Meter
) -> tuple[OutlierRule, Cells]:
    """Return the rule for new rows, and the cells that a fit without the suspects cannot predict."""
    near = _NEAR * rule.tolerances
    suspects = cells.without(recurring).chosen(_beyond, (rule.centres, near)).sorted()
    tuning = replace(
        settings.tuning, init_scale=rules.LARGE, stop="best", max_rank=_PILOT_RANK, is_pilot=True
    )
    pilot = fit_low_rank(cells.without(suspects), replace(settings, tuning=tuning, clip=False), meter)
    rows = np.unique(suspects.rows[rule.suspects(suspects)])
    around = Cells.joined(cells.parts) if rule.in_time_order else cells.chosen(_in_rows, rows).sorted()
    clear = around.select(
        rule.marks(around, pilot.normal_rows()) & ~around.among(recurring.rows, recurring.columns)
    )
    if settings.robust == "auto" and len(np.unique(clear.values)) <= max(
        _CONTAMINATED * pilot.tally.count, 2
    ):
        return rule, clear
    # Among so many outliers two often meet in a row, so no suspect may vouch for another.
    residuals, peaks = _residuals(suspects, pilot.matrix), suspects.values - rule.centres[suspects.columns]
    is_outlier = is_beyond(residuals, 0 * rule.centres, near) & (
        np.abs(residuals.values) > (1 - EXPLAINED) * np.abs(peaks)
    )
    if rule.in_time_order:
        is_suspect = around.among(suspects.rows, suspects.columns)
        is_outlier &= ~lasting(around, is_suspect, rule.centres)[is_suspect]
    return replace(rule, fences=rule.tolerances), suspects.select(is_outlier)


def _misfits(cells: CellParts, matrix: Completed, rule: OutlierRule, by_column: bool) -> Cells:
    """Return the cells within their column's range whose residuals are far outside the others'."""
    fences = Fences.of(_sample(cells, by_column, matrix), cells.shape[1], by_column)
    distances = np.maximum(fences.outer, _LEAST_MISFIT * rule.tolerances.max(axis=0))
    misfits = cells.chosen(_misfit, (matrix, fences.centres, distances))
    heavy_tails = np.where(rule.fences > _HEAVY * rule.tolerances, rule.tolerances, np.inf)
    return misfits.select(~is_beyond(misfits, rule.centres, heavy_tails))


def _are_harmful(misfits: Cells, low_rank: LowRankFit) -> bool:
    sizes = _residuals(misfits, low_rank.matrix).values / low_rank.matrix.scales[misfits.columns]
    return bool(sizes @ sizes > _HARMFUL * low_rank.fit.loss * low_rank.tally.count)


def _sample(cells: CellParts, by_column: bool, matrix: Completed | None = None) -> Cells:
    """Return evenly spread cells, or their residuals from `matrix`. A table's rows are numbered afresh."""
    stride = 1 + (cells.shape[0] // _SAMPLED_ROWS if by_column else sum(cells.fetch(len)) // _SAMPLED_CELLS)
    sample = Cells.joined(cells.parts) if by_column and stride == 1 else cells.chosen(_on_stride, stride)
    sample = sample if matrix is None else _residuals(sample, matrix)
    return replace(sample, rows=sample.rows // stride)


def _residuals(cells: Cells, matrix: Completed) -> Cells:
    return replace(cells, values=cells.values - matrix.cells(cells.rows, cells.columns))


def _beyond(cells: Cells, fences: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return is_beyond(cells, *fences)


def _in_rows(cells: Cells, rows: np.ndarray) -> np.ndarray:
    return np.isin(cells.rows, rows)


def _on_stride(cells: Cells, stride: int) -> np.ndarray:
    return (cells.rows + cells.columns) % stride == 0


def _misfit(cells: Cells, judge: tuple[Completed, np.ndarray, np.ndarray]) -> np.ndarray:
    matrix, centres, distances = judge
    return is_beyond(_residuals(cells, matrix), centres, distances)
