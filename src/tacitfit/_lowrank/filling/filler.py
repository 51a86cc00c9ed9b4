"""What fills a table, in turn: detection limits, the table's model, the other series, and valid values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from tacitfit._lowrank.filling.dense_table import DenseTable
from tacitfit._lowrank.filling.draws import draw_tables, is_relearned
from tacitfit._lowrank.filling.holed_table import HoledTable
from tacitfit._lowrank.filling.levels import LevelRule, learn_level_rules
from tacitfit._lowrank.filling.limits import Censored, LimitModel
from tacitfit._lowrank.filling.low_rank import LowRankFit
from tacitfit._lowrank.filling.side_by_side import Pivot, SideBySide, fit_series, share_their_times
from tacitfit._lowrank.filling.table_fit import Job, fit_dense, fit_sparse
from tacitfit._lowrank.filling.table_model import TableModel
from tacitfit._lowrank.filling.timeline import Timeline, Times
from tacitfit._lowrank.filling.valid_values import ValidValues
from tacitfit._operators.entries import Cells
from tacitfit._storage.records import storable
from tacitfit._threads import Workers

# A column is drawn as whole numbers if it has this many values, and all are whole.
_FEWEST_WHOLE = 10


@dataclass(frozen=True)
class Rows:
    """A table to fit or to fill. `limits` has a number at each hole that lies below it, and NaN elsewhere."""

    table: HoledTable
    times: Times | None = None
    limits: np.ndarray | None = None

    def plain_holes(self) -> np.ndarray:
        """Mark the holes that have no limit."""
        return self.table.holes() if self.limits is None else self.table.holes() & np.isnan(self.limits)


@storable
@dataclass(frozen=True)
class Filler:
    model: TableModel
    valid: ValidValues
    level_rules: tuple[LevelRule, ...] = ()
    side_by_side: SideBySide | None = None
    limit_model: LimitModel | None = None

    @property
    def uses_times(self) -> bool:
        return bool(self.model.time_order or self.side_by_side)

    @property
    def step(self) -> float | None:
        """The usual time between two fitted rows, if they had times."""
        owner = self.model.time_order or self.side_by_side
        return owner.step if owner else None

    def fill(self, rows: Rows, workers: Workers) -> tuple[np.ndarray, Cells]:
        """Return the filled table, and the outliers in it that the fit did not see."""
        filled, outliers = self._means(self._uncensored(rows)[0], workers)
        for rule in self.level_rules:
            rule.decide(filled)
        if self.valid.codes:
            self.valid.round(filled, rows.plain_holes())
        return _under(filled, rows.limits), outliers

    def intervals(self, rows: Rows, coverage: float, workers: Workers) -> list[np.ndarray]:
        """Return the low and the high ends. Those of a category are its fill."""
        holes, (known, censored) = rows.table.holes(), self._uncensored(rows)
        filled, widths = self._means(known, workers)[0], np.zeros(holes.shape)
        if not (pivot := self._pivot(rows)) or self.model.errors:
            widths = self.model.half_widths(known.table.holes(), self._timeline(rows), coverage)
        if pivot and (wide := self.side_by_side):
            wide_holes = np.isnan(pivot.wide(known.table.values))
            widths = wide.merged(pivot, wide.model.half_widths(wide_holes, pivot.timeline, coverage), widths)
        for rule in self.level_rules:
            rule.decide(filled)
        ends, is_number = [], holes & self.valid.is_number
        for side in (-1, 1):
            ends.append(np.where(is_number, self.model.matrix.clipped(filled + side * widths), filled))
            if censored:
                ends[-1][censored.rows, censored.columns] = censored.quantiles((1 + side * coverage) / 2)
        self.valid.narrow(ends, filled, rows.plain_holes())
        return [_under(end, rows.limits).astype(filled.dtype) for end in ends]

    def draws(self, rows: Rows, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield completed tables without end."""
        known, holes = self._uncensored(rows)[0], rows.plain_holes()
        table = known.table.dense()
        is_count = holes & ~(rows.table.dense() % 1 > 0).any(axis=0) & self.valid.keeps_integers
        is_count &= np.count_nonzero(~rows.table.holes(), axis=0) >= _FEWEST_WHOLE
        tables = draw_tables(self.model, table, self._timeline(rows), self.valid, random)
        if (pivot := self._pivot(rows)) and (wide := self.side_by_side):
            values = pivot.wide(table)
            others = draw_tables(wide.model, values, pivot.timeline, ValidValues.of(values.shape[1]), random)
            tables = map(wide.merged, repeat(pivot), others, tables)
        if rows.limits is None:
            censored: Iterator[np.ndarray | None] = repeat(None)
        else:
            relearn = is_relearned(self.model, table)
            censored = self._limit_model(rows).draws(rows.table.values, rows.limits, relearn, random)
        for drawn, below in zip(tables, censored, strict=False):
            if rows.limits is not None:
                drawn[~np.isnan(rows.limits)] = below
            np.copyto(drawn, np.round(drawn), where=is_count)
            self.valid.round(drawn, holes)
            yield _under(drawn, rows.limits).astype(table.dtype)

    def outliers(self) -> tuple[Cells, np.ndarray]:
        """Return the outliers of the fitted table, and the values that were expected there."""
        wide = self.side_by_side
        model = wide.model if wide else self.model
        cells = model.outliers.cells() if model.outliers else Cells.empty()
        expected = model.matrix.cells(cells.rows, cells.columns)
        return replace(
            cells, rows=wide.outlier_rows, columns=wide.outlier_columns
        ) if wide else cells, expected

    def _means(self, rows: Rows, workers: Workers) -> tuple[np.ndarray, Cells]:
        filled, outliers, fitted = self.model.fill(rows.table, self._timeline(rows), workers)
        if (pivot := self._pivot(rows)) and (wide := self.side_by_side):
            others, outliers, fitted = wide.model.fill(
                HoledTable(pivot.wide(rows.table.values)), pivot.timeline, workers
            )
            return wide.merged(pivot, others, filled), pivot.stacked_cells(
                outliers.select(fitted[outliers.rows] < 0)
            )
        return filled, outliers.select(fitted[outliers.rows] < 0)

    def _uncensored(self, rows: Rows) -> tuple[Rows, Censored | None]:
        """Put each censored cell at its mean, so that it helps to fill the rest of its row."""
        if rows.limits is None:
            return rows, None
        censored = self._limit_model(rows).censored(rows.table.values, rows.limits)
        return Rows(HoledTable(censored.filled(rows.table.values)), rows.times), censored

    def _limit_model(self, rows: Rows) -> LimitModel:
        """A fit that was told of no limit learns from the table in hand, if that is large enough."""
        assert rows.limits is not None
        if self.limit_model:
            return self.limit_model
        if is_relearned(self.model, table := rows.table.values):
            return LimitModel.learn(table, rows.limits, seed=0)
        return LimitModel(self.model.normal_rows, is_positive=not (table < 0).any())

    def _timeline(self, rows: Rows) -> Timeline | None:
        order = self.model.time_order
        return rows.times.timeline(order.step) if order and rows.times else None

    def _pivot(self, rows: Rows) -> Pivot | None:
        wide = self.side_by_side
        return wide.pivot(rows.times, rows.table.shape[1]) if wide and rows.times else None


def fit_filler(rows: Rows, valid: ValidValues, job: Job) -> tuple[Filler, LowRankFit]:
    if rows.table.is_sparse:
        fit = fit_sparse(rows.table, job)
        return Filler(fit.model, valid), fit.low_rank
    values, times, limit_model, side_by_side = rows.table.values, rows.times, None, None
    if rows.limits is not None:
        limit_model = LimitModel.learn(values, rows.limits, job.settings.tuning.seed)
        values = limit_model.censored(values, rows.limits).filled(values)
    table = DenseTable(values, valid.owners, times.timeline() if times else None)
    if times and share_their_times(times):
        # A complete column of codes, such as who is treated, says nothing of how the series move together.
        labels = [column for column in valid.codes if not table.holes[:, column].any()]
        fit, side_by_side = fit_series(
            table, times, np.setdiff1d(np.flatnonzero(valid.is_number), labels), job
        )
    else:
        fit = fit_dense(table, job)
    rules = [] if fit.model.time_order else learn_level_rules(valid.groups, values, fit.model.fill_as_new)
    return Filler(fit.model, valid, tuple(rules), side_by_side, limit_model), fit.low_rank


def _under(table: np.ndarray, limits: np.ndarray | None) -> np.ndarray:
    """Rounding to a code, or to float32, must not lift a fill over its limit."""
    if limits is None:
        return table
    ceilings = limits.astype(table.dtype)
    return np.fmin(table, np.where(ceilings > limits, np.nextafter(ceilings, -np.inf), ceilings))
