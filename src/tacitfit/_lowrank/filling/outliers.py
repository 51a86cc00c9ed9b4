"""Outliers: cells that are far from the rest of their column, and not explained by the rest of their row.

They get a weight of zero. That is where a sparse term `g^N - h^N` ends once it is active on a cell,
since it then takes up the cell's whole residual. Units, bounds and held-out losses never see them.
"""

from dataclasses import dataclass, replace

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._lowrank.filling.fences import Fences, is_beyond
from tacitfit._lowrank.filling.low_rank import CompletionSettings, LowRankFit, fit_low_rank
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._lowrank.predict.normal import NormalRows
from tacitfit._operators.entries import CellParts, Cells
from tacitfit._selection import matrix_rules as rules
from tacitfit._storage.records import storable

# Quantiles need no more rows of a table, or cells of a list.
_SAMPLED_ROWS, _SAMPLED_CELLS = 5000, 200_000
# The fit that judges the suspects needs only the strong directions.
_PILOT_RANK = 16
# A row explains a peak if it predicts this share of it, however large the peak is.
_EXPLAINED = 0.5
# With this share of outliers, a table likely hides more in its columns' tails: the inner fences apply.
_CONTAMINATED = 0.002
# A misfit within its column's range must be at least this share of the inner fence: two standard deviations.
_LEAST_MISFIT = 0.4
# Such cells cost a second fit, so their squares must come to this share of the held-out loss.
_HARMFUL = 0.15
# Each refit can bare misfits that larger ones hid. It seldom takes more than two.
_MOST_REFITS = 3


@storable
@dataclass(frozen=True)
class OutlierRule:
    """A cell is a suspect beyond `fences`, and an outlier if its row misses it by more than `tolerances`.

    Both are distances from `centres`, below and above.
    """

    centres: np.ndarray
    fences: np.ndarray
    tolerances: np.ndarray
    in_time_order: bool

    def suspects(self, cells: Cells) -> np.ndarray:
        return is_beyond(cells, self.centres, self.fences)

    def marks(self, cells: Cells, normal: NormalRows) -> np.ndarray:
        """Mark the outliers. Cells must be sorted by row, and hold all that is known of a suspect's row."""
        is_outlier = self.suspects(cells)
        if self.in_time_order and is_outlier.any():
            is_outlier &= ~_lasting(cells, is_outlier, self.centres)
        for row in np.unique(cells.rows[is_outlier]):
            span = slice(*np.searchsorted(cells.rows, [row, row + 1]))
            is_outlier[span][is_outlier[span].copy()] = self._unexplained(
                cells.select(span), is_outlier[span], normal
            )
        return is_outlier

    def _unexplained(self, row: Cells, is_suspect: np.ndarray, normal: NormalRows) -> np.ndarray:
        """Predict each suspect from its row's inliers, and again from those and the other suspects."""
        suspects = row.select(is_suspect)
        predictions = [normal.each_from_the_others(row, ~is_suspect)[is_suspect]]
        # Equal values are one code for "missing", and do not vouch for each other.
        can_vouch = ~is_suspect | (np.count_nonzero(row.values[:, None] == suspects.values, axis=1) == 1)
        if np.count_nonzero(can_vouch & is_suspect) > 1:
            predictions.append(normal.each_from_the_others(row, can_vouch)[is_suspect])
        peaks = suspects.values - self.centres[suspects.columns]
        tolerances = self.tolerances[(peaks > 0).astype(int), suspects.columns]
        misses = np.abs(suspects.values - predictions).min(axis=0)
        return misses > np.maximum(tolerances, (1 - _EXPLAINED) * np.abs(peaks))


def _lasting(cells: Cells, is_suspect: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Suspects among three or more that follow each other in a column and vary, as at a new level."""
    order = np.lexsort((cells.rows, cells.columns))
    columns, values, flags = cells.columns[order], cells.values[order], is_suspect[order]
    steps = np.abs(np.diff(values))
    is_linked = flags[1:] & flags[:-1] & (columns[1:] == columns[:-1])
    is_linked &= steps < _EXPLAINED * np.abs(values[1:] - centres[columns[1:]])
    runs = np.cumsum(np.append(False, ~is_linked))
    changes = np.bincount(runs[1:], is_linked & (steps > 0), runs[-1] + 1)
    return (changes[runs] >= 2)[np.argsort(order)]


@storable
@dataclass(frozen=True)
class Outliers:
    """Those of the fitted rows, and the rule for new rows."""

    rule: OutlierRule
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def cells(self) -> Cells:
        return Cells(self.rows, self.columns, self.values, np.ones(len(self.rows)))


def fit_robustly(
    cells: CellParts, settings: CompletionSettings, meter: Meter, *, by_column: bool, in_time_order: bool
) -> tuple[LowRankFit, Outliers | None]:
    """Fit the low rank without the outliers. `by_column` gives each column fences of its own."""
    if not settings.robust or settings.psd:
        return fit_low_rank(cells, settings, meter), None
    sample = _sample(cells, by_column)
    fences = Fences.of(sample, cells.shape[1], by_column)
    rule = OutlierRule(fences.centres, fences.inner, fences.inner, in_time_order)
    rule, found = _screened(cells, rule, fences.outer if settings.robust == "auto" else None, settings, meter)
    low_rank = fit_low_rank(cells.without(found), settings, meter)
    for _ in range(_MOST_REFITS):
        misfits = _misfits(cells.without(found), low_rank.matrix, rule, by_column)
        if not len(misfits) or (settings.robust == "auto" and not _are_harmful(misfits, low_rank)):
            break
        found = Cells.joined([found, misfits])
        low_rank = fit_low_rank(cells.without(found), settings, meter)
    found = found.sorted()
    return low_rank, Outliers(rule, found.rows, found.columns, found.values)


def _screened(
    cells: CellParts, inner: OutlierRule, outer: np.ndarray | None, settings: CompletionSettings, meter: Meter
) -> tuple[OutlierRule, Cells]:
    """Return the rule that suits these cells, and the outliers. Without `outer`, the inner fences apply."""
    rule = inner if outer is None else replace(inner, fences=outer)
    if not len(cells.chosen(_suspects, rule)):
        return rule, Cells.empty()
    suspects = cells.chosen(_suspects, inner)
    tuning = replace(
        settings.tuning, init_scale=rules.LARGE, stop="best", max_rank=_PILOT_RANK, is_pilot=True
    )
    pilot = fit_low_rank(cells.without(suspects), replace(settings, tuning=tuning, clip=False), meter)
    if inner.in_time_order:
        around = Cells.joined(cells.parts)
    else:
        around = cells.chosen(_in_rows, np.unique(suspects.rows)).sorted()
    found = around.select(inner.marks(around, pilot.normal_rows()))
    far = found.select(rule.suspects(found))
    is_contaminated = len(np.unique(far.values)) > max(_CONTAMINATED * pilot.tally.count, 2)
    return (inner, found) if is_contaminated else (rule, far)


def _misfits(cells: CellParts, matrix: Completed, rule: OutlierRule, by_column: bool) -> Cells:
    """Cells that lie within their column's range, but whose residuals are far outside that of the others."""
    sample = _sample(cells, by_column, matrix)
    fences = Fences.of(sample, cells.shape[1], by_column)
    distances = np.maximum(fences.outer, _LEAST_MISFIT * rule.tolerances.max(axis=0))
    return cells.chosen(_misfit, (matrix, fences.centres, distances))


def _are_harmful(misfits: Cells, low_rank: LowRankFit) -> bool:
    sizes = _residuals(misfits, low_rank.matrix).values / low_rank.matrix.scales[misfits.columns]
    return bool(sizes @ sizes > _HARMFUL * low_rank.fit.loss * low_rank.tally.count)


def _sample(cells: CellParts, by_column: bool, matrix: Completed | None = None) -> Cells:
    """Evenly spread cells, or their residuals from `matrix`. A table's rows are numbered afresh."""
    stride = 1 + (cells.shape[0] // _SAMPLED_ROWS if by_column else sum(cells.fetch(len)) // _SAMPLED_CELLS)
    sample = Cells.joined(cells.parts) if by_column and stride == 1 else cells.chosen(_on_stride, stride)
    sample = sample if matrix is None else _residuals(sample, matrix)
    return replace(sample, rows=sample.rows // stride)


def _residuals(cells: Cells, matrix: Completed) -> Cells:
    return replace(cells, values=cells.values - matrix.cells(cells.rows, cells.columns))


def _suspects(cells: Cells, rule: OutlierRule) -> np.ndarray:
    return rule.suspects(cells)


def _in_rows(cells: Cells, rows: np.ndarray) -> np.ndarray:
    return np.isin(cells.rows, rows)


def _on_stride(cells: Cells, stride: int) -> np.ndarray:
    return (cells.rows + cells.columns) % stride == 0


def _misfit(cells: Cells, judge: tuple[Completed, np.ndarray, np.ndarray]) -> np.ndarray:
    matrix, centres, distances = judge
    return is_beyond(_residuals(cells, matrix), centres, distances)
