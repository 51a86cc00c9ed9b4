"""A list of (sample, analyte, value) with cells such as <0.1, which is filled as a table of its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.matrix.table_holes import TableHoles, with_columns, with_ends
from tacitfit._io.entries import entry_ids
from tacitfit._io.table import Table
from tacitfit._notes import counted, note


@dataclass(frozen=True, kw_only=True)
class LabList(TableHoles):
    """`places` has each line's row and column in `frame`."""

    value_name: str
    places: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, table: Table, names: list[str], limits: pd.Series) -> "LabList":
        """A pair that is given twice counts with its mean."""
        (rows, samples), (columns, analytes) = map(pd.factorize, entry_ids(table, *names[:2]))
        frame, below = (
            pd.Series(each)
            .groupby([rows, columns])
            .mean()
            .unstack()
            .set_axis(samples)
            .set_axis(analytes, axis=1)
            for each in (table.numbers(names[2]), limits.to_numpy())
        )
        return cls(table, frame, list(frame), below=below, value_name=names[2], places=(rows, columns))

    def completed(self, model: Any, coverage: float | None) -> pd.DataFrame:
        result = super().completed(model, None)
        if coverage is None:
            return result
        low, high = map(self._values, model.transform_interval(self.frame, coverage, below=self.below))
        return with_ends(result, [self.value_name], low[:, None], high[:, None])

    def _values(self, filled: pd.DataFrame) -> np.ndarray:
        given, cells = self.table.numbers(self.value_name), filled.to_numpy()[self.places]
        is_filled = np.isnan(given) | (filled.to_numpy() != self.frame.to_numpy())[self.places]
        return np.where(is_filled, cells, given)

    def _as_written(self, model: Any, filled: pd.DataFrame) -> pd.DataFrame:
        return with_columns(self.table, {self.value_name: self._values(filled)})

    def _note_fills(self, model: Any, filled: pd.DataFrame) -> None:
        count = np.sum(self._values(filled) != self.table.numbers(self.value_name))
        note(f"Filled {counted(count, 'value')} in the list.")
