"""Tables with holes, as the completer's cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.entries import Cells, scrambled

_PART_CELLS = 1 << 20


@dataclass(frozen=True)
class HoledTable:
    """An array in which NaN is a hole, or a CSR array in which a cell that is not stored is one."""

    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.values)

    def holes(self) -> np.ndarray:
        if not self.is_sparse:
            return np.isnan(self.values)
        holes = np.ones(self.shape, bool)
        holes[self.values.tocoo().coords] = False
        return holes

    def dense(self) -> np.ndarray:
        return np.where(self.holes(), np.nan, self.values.toarray()) if self.is_sparse else self.values

    def spans(self, *, dense: bool) -> list[slice]:
        """Split the rows into runs of about a million cells: all cells if `dense`, else the stored ones."""
        height, width = self.shape
        size = max(1, _PART_CELLS * height // max(height * width if dense else self.values.size, 1))
        return [slice(first, min(first + size, height)) for first in range(0, height, size)]

    def cells(self, span: slice, weights: Any = None) -> Cells:
        """Return the observed cells of a run of rows, sorted by row."""
        part = self.values[span]
        if self.is_sparse:
            (rows, columns), values = part.tocoo().coords, part.data
        else:
            rows, columns = np.nonzero(is_known := ~np.isnan(part))
            values = part[is_known]
        rows = rows + span.start
        chosen = (
            np.broadcast_to(1.0, len(rows)) if weights is None or not len(rows) else weights[rows, columns]
        )
        return Cells.observed(rows, columns, values.astype(float), chosen)


def row_fingerprints(cells: Cells, span: slice) -> np.ndarray:
    """Hash each row's observed cells, by which `transform` knows the rows that were fitted."""
    sums = np.zeros(span.stop - span.start, np.uint64)
    marks = scrambled(scrambled(cells.values.view(np.uint64)) + cells.columns + np.uint64(1))
    np.add.at(sums, cells.rows - span.start, marks)
    return sums
