"""Series that share their times, pivoted to a row for each time, so that each can help to fill the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._lowrank.filling.dense_table import DenseTable
from tacitfit._lowrank.filling.table_fit import Job, TableFit, fit_dense
from tacitfit._lowrank.filling.table_model import TableModel
from tacitfit._lowrank.filling.timeline import Timeline, Times
from tacitfit._operators.entries import Cells
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._storage.records import storable

# With fewer of the times in each series, the pivoted table would be mostly holes, and far larger.
_LEAST_COVERAGE = 0.25


def share_their_times(times: Times) -> bool:
    return 1 < len(times.labels) <= len(times.moments) / (_LEAST_COVERAGE * len(np.unique(times.moments)))


@dataclass(frozen=True)
class Pivot:
    """Row `rows[i]` of the stacked table goes to row `places[i]` of the wide one, as series `slots[i]`."""

    shape: tuple[int, int]
    columns: np.ndarray
    rows: np.ndarray
    places: np.ndarray
    slots: np.ndarray
    count: int
    timeline: Timeline

    @classmethod
    def of(
        cls, times: Times, labels: list[Any], columns: np.ndarray, width: int, step: float | None
    ) -> "Pivot | None":
        """Pivot the `columns` of the series that have one of these `labels`, if there is any."""
        slot_of = {label: slot for slot, label in enumerate(labels)}
        slots = np.take([*(slot_of.get(label, -1) for label in times.labels), -1], times.series, mode="clip")
        if not len(rows := np.flatnonzero(slots >= 0)):
            return None
        moments = times.moments[rows]
        repeats = pd.Series(moments).groupby([slots[rows], moments]).cumcount().to_numpy()
        distinct, places = np.unique(moments + 1j * repeats, return_inverse=True)
        timeline = Times(distinct.real, np.zeros(len(distinct), int), [None], times.are_counted).timeline(
            step
        )
        return cls((len(slots), width), columns, rows, places, slots[rows], len(labels), timeline)

    def wide(self, table: np.ndarray) -> np.ndarray:
        wide = np.full((len(self.timeline.times), self.count, len(self.columns)), np.nan)
        wide[self.places, self.slots] = table[np.ix_(self.rows, self.columns)]
        return wide.reshape(len(wide), -1)

    def stacked(self, wide: np.ndarray) -> np.ndarray:
        """Undo `wide`, with NaN in the cells that it left out."""
        table = np.full(self.shape, np.nan)
        table[np.ix_(self.rows, self.columns)] = wide.reshape(len(wide), self.count, -1)[
            self.places, self.slots
        ]
        return table

    def stacked_cells(self, cells: Cells) -> Cells:
        """Give observed cells of the wide table their places in the stacked one."""
        rows = np.zeros((len(self.timeline.times), self.count), int)
        rows[self.places, self.slots] = self.rows
        slots, columns = np.divmod(cells.columns, len(self.columns))
        return replace(cells, rows=rows[cells.rows, slots], columns=self.columns[columns])


@storable
@dataclass(frozen=True)
class SideBySide:
    """`model` has the stacked table's `columns` once for each of the series in `labels`."""

    labels: list[Any]
    columns: np.ndarray
    step: float | None
    model: TableModel
    outlier_rows: np.ndarray
    outlier_columns: np.ndarray
    """Where the model's outliers are in the stacked table."""

    def pivot(self, times: Times, width: int) -> Pivot | None:
        return Pivot.of(times, self.labels, self.columns, width, self.step)

    def merged(self, pivot: Pivot, wide: np.ndarray, stacked: np.ndarray) -> np.ndarray:
        """Take a result from `wide` where that model had any value to learn from, and else from `stacked`."""
        own = pivot.stacked(np.where(self.model.column_counts[:-1] > 0, wide, np.nan))
        return np.where(np.isnan(own), stacked, own).astype(stacked.dtype)


def fit_series(
    table: DenseTable, times: Times, columns: np.ndarray, job: Job
) -> tuple[TableFit, SideBySide | None]:
    """Fit the stacked table, and its `columns` of numbers side by side if that does better on the same cells.

    The stacked model still serves the categories, and any series that is new.
    """
    pivot = Pivot.of(times, times.labels, columns, table.values.shape[1], None)
    if pivot is None or table.holes[np.ix_(pivot.rows, columns)].all():
        return fit_dense(table, job), None
    values = pivot.wide(table.values)
    wide = fit_dense(DenseTable(values, np.arange(values.shape[1]), pivot.timeline), job)
    wide_errors = list(map(pivot.stacked, wide.held_errors))
    stacked = fit_dense(table, job, [~np.isnan(each) for each in wide_errors])
    spreads = np.ma.masked_invalid(table.values).std(axis=0).filled(0)
    losses = np.square(np.array([stacked.held_errors, wide_errors]) / np.where(spreads > 0, spreads, np.inf))
    is_asked = table.holes.any(axis=0) | ~table.holes[:, columns].any()  # a complete column needs no fill
    losses = losses[:, ~np.isnan(losses).any(axis=0) & is_asked]
    if not (losses.size and choose_simplest(losses)):
        return stacked, None
    outliers = pivot.stacked_cells(wide.model.outliers.cells() if wide.model.outliers else Cells.empty())
    return stacked, SideBySide(
        times.labels, columns, pivot.timeline.step, wide.model, outliers.rows, outliers.columns
    )
