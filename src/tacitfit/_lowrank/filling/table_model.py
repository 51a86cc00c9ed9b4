"""A fitted model of a matrix with holes, applied to fitted rows or new ones, in time order or not."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tacitfit._lowrank.completion.units import in_unit_size
from tacitfit._lowrank.filling.hole_errors import HoleErrors, Surroundings
from tacitfit._lowrank.filling.holed_table import HoledTable, row_fingerprints
from tacitfit._lowrank.filling.outlier_rule import Outliers
from tacitfit._lowrank.filling.second_pass import SecondPass
from tacitfit._lowrank.filling.time_order import TimeOrder
from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._lowrank.predict.normal import NormalRows
from tacitfit._operators.entries import Cells
from tacitfit._storage.records import storable
from tacitfit._threads import Workers


@storable
@dataclass(frozen=True)
class TableModel:
    matrix: Completed
    row_counts: np.ndarray
    column_counts: np.ndarray
    """The entries of each row and of each column, each ending with the 0 of an unknown id."""
    fold_in_time: float
    fingerprints: np.ndarray
    outliers: Outliers | None
    errors: HoleErrors | None = None
    second_pass: SecondPass | None = None
    time_order: TimeOrder | None = None
    errors_without_order: HoleErrors | None = None
    """With a time order, these serve the holes that have no neighbour in time."""

    @cached_property
    def low_rank_rows(self) -> NormalRows:
        return self.matrix.normal_rows(self.row_counts > 0, self.fold_in_time)

    @property
    def normal_rows(self) -> NormalRows:
        """The best model that the fit has of a new row."""
        return self.second_pass.normal if self.second_pass else self.low_rank_rows

    def fill(
        self, table: HoledTable, timeline: Timeline | None, workers: Workers
    ) -> tuple[np.ndarray, Cells, np.ndarray]:
        """Return the filled table, its outliers, which are kept and fill nothing, and its `fitted_rows`."""
        filled, spans = np.empty(table.shape, table.values.dtype), table.spans(dense=True)
        fitted = self.fitted_rows(table, workers)

        def fill_rows(span: slice) -> Cells:
            cells = table.cells(span)
            is_outlier = self._marks(cells, fitted)
            inliers = cells.select(~is_outlier) if is_outlier.any() else cells
            filled[span] = self.rows(replace(inliers, rows=inliers.rows - span.start), fitted[span])
            return cells.select(is_outlier)

        outliers = Cells.joined(workers.map(fill_rows, spans))
        if self.time_order is not None and timeline is not None:
            inliers = table.values.astype(float)
            inliers[outliers.rows, outliers.columns] = np.nan
            in_order = self.matrix.clipped(self.time_order.fill(inliers, filled, timeline))
            np.copyto(filled, in_order, where=table.holes())
        filled[outliers.rows, outliers.columns] = outliers.values
        return filled, outliers, fitted

    def fill_as_new(self, table: np.ndarray) -> np.ndarray:
        return self.rows(HoledTable(table).cells(slice(0, len(table))), np.full(len(table), -1))

    def rows(self, cells: Cells, fitted: np.ndarray) -> np.ndarray:
        """Fill rows from their `cells`, sorted by row. `fitted` is each one's place in the fit, or -1."""
        matrix = self.matrix
        filled = matrix.left[fitted].astype(float) @ matrix.right[:-1].T
        if len(new := np.flatnonzero(fitted < 0)):
            reduced = replace(cells, values=in_unit_size(cells, matrix.centres, matrix.scales))
            filled[new] = self.low_rank_rows.fold_in.rows(reduced.of_rows(new), len(new))
        filled = matrix.centres[:-1] + matrix.scales[:-1] * filled
        if self.second_pass is not None:
            table = np.full(filled.shape, np.nan)
            table[cells.rows, cells.columns] = cells.values
            filled += self.second_pass.weight * (self.second_pass.fill(table) - filled)
        filled = matrix.clipped(filled)
        filled[cells.rows, cells.columns] = cells.values
        return filled

    def half_widths(self, holes: np.ndarray, timeline: Timeline | None, coverage: float) -> np.ndarray:
        """Return half the width of each cell's interval, which is zero where it is observed."""
        errors, widths = self.measured_errors(), np.zeros(holes.shape)
        around = Surroundings.of(holes, holes, errors.patterns, timeline or Timeline.consecutive(len(holes)))
        widths[holes] = errors.half_widths(around, coverage)
        is_alone = np.isinf(around.distances) | (timeline is None)
        if self.errors_without_order and is_alone.any():
            alone = Surroundings.scattered(
                around.rows[is_alone], around.columns[is_alone], around.known[is_alone]
            )
            widths[alone.rows, alone.columns] = self.errors_without_order.half_widths(alone, coverage)
        return widths

    def measured_errors(self) -> HoleErrors:
        if self.errors is None:
            raise ValueError(
                "Intervals come from held-out cells, and this model has none or too few: it was given a time "
                "for stop or a tiny table, or was saved by an earlier version. Fit it again, on more values."
            )
        return self.errors

    def fitted_rows(self, table: HoledTable, workers: Workers) -> np.ndarray:
        """Return the position of each row among the fitted ones, or -1."""
        parts = workers.map(lambda span: row_fingerprints(table.cells(span), span), table.spans(dense=True))
        if np.array_equal(fingerprints := np.concatenate(parts), self.fingerprints):
            return np.arange(len(fingerprints))
        distinct, firsts = np.unique(self.fingerprints, return_index=True)
        return np.append(firsts, -1)[pd.Index(distinct).get_indexer(fingerprints)]

    def _marks(self, cells: Cells, fitted: np.ndarray) -> np.ndarray:
        if self.outliers is None:
            return np.zeros(len(cells), bool)
        positions = fitted[cells.rows]
        is_outlier = replace(cells, rows=positions).among(self.outliers.rows, self.outliers.columns)
        if (is_new := positions < 0).any():
            is_outlier[is_new] = self.outliers.rule.marks(cells.select(is_new), self.low_rank_rows)
        return is_outlier
