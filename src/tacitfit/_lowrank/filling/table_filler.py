"""A fitted model applied to a table: fitted rows or new ones, in time order or not."""

from dataclasses import dataclass, replace

import numpy as np

from tacitfit._lowrank.filling.wild import WildCells
from tacitfit._lowrank.predict.rows import Filler
from tacitfit._operators.entries import Cells


@dataclass(frozen=True)
class ResistantFiller:
    """`fitted` is each row's position among the fitted ones, or -1."""

    filler: Filler
    wild: WildCells | None
    fitted: np.ndarray

    def fill(self, cells: Cells, span: slice, filled: np.ndarray) -> Cells:
        """Write a run of rows to `filled`, treating their wild cells as holes, and return those cells."""
        is_wild = self._marks(cells)
        calm = cells.select(~is_wild) if is_wild.any() else cells
        filled[span] = self.filler.rows(replace(calm, rows=calm.rows - span.start), self.fitted[span])
        return cells.select(is_wild)

    def _marks(self, cells: Cells) -> np.ndarray:
        if self.wild is None:
            return np.zeros(len(cells), bool)
        positions = self.fitted[cells.rows]
        is_wild = replace(cells, rows=positions).among(self.wild.rows, self.wild.columns)
        is_wild[positions < 0] = self.wild.rule.marks(cells.select(positions < 0), self.filler)
        return is_wild
