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
        filled = np.clip(
            matrix.centres[:-1] + matrix.scales[:-1] * filled, matrix.lows[:-1], matrix.highs[:-1]
        )
        filled[cells.rows, cells.columns] = cells.values
        return filled

    @cached_property
    def _fold_in(self) -> FoldIn:
        return FoldIn.like(self.matrix.left[self.has_entries], self.matrix.right[:-1], self.time)
