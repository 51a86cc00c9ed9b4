"""Dense rows with their holes filled, for rows that were fitted and for new ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tacitfit._lowrank.completion.units import in_unit_size
from tacitfit._lowrank.predict.completed import Completed
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._lowrank.predict.second_pass import SecondPass
from tacitfit._operators.entries import Cells


@dataclass
class Filler:
    """`has_entries` marks the fitted rows that had any, and `time` is where a new row's flow stops."""

    matrix: Completed
    has_entries: np.ndarray
    time: float
    second_pass: SecondPass | None

    def rows(self, cells: Cells, fitted: np.ndarray) -> np.ndarray:
        """`fitted` is each row's position among the fitted ones, or -1. `cells` are sorted by row."""
        matrix = self.matrix
        reduced = replace(cells, values=in_unit_size(cells, matrix.centres, matrix.scales))
        filled = matrix.left[fitted].astype(float) @ matrix.right[:-1].T
        if len(new := np.flatnonzero(fitted < 0)):
            filled[new] = self._fold_in.rows(reduced.of_rows(new), len(new))
        if self.second_pass is not None:
            filled += self.second_pass.share * (self.second_pass.rows(reduced, len(fitted)) - filled)
        filled = matrix.in_data_units(filled)
        filled[cells.rows, cells.columns] = cells.values
        return filled

    def each_from_the_others(self, row: Cells, is_used: np.ndarray) -> np.ndarray:
        """Each cell of one row, predicted from the used cells other than itself."""
        centres, scales = self.matrix.centres, self.matrix.scales
        values = in_unit_size(row, centres, scales)
        predictions = self._fold_in.each_from_the_others(row.columns, values, is_used)
        return centres[row.columns] + scales[row.columns] * predictions

    @cached_property
    def _fold_in(self) -> FoldIn:
        return FoldIn.like(self.matrix.left[self.has_entries], self.matrix.right[:-1], self.time)
