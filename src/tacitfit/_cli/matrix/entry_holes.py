"""A file that is a list of entries: fitting it, and filling its empty values or its whole matrix."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tacitfit._cli.cluster import spread_columns
from tacitfit._cli.matrix.table_holes import with_columns, with_ends
from tacitfit._features.origin import CompletedFile
from tacitfit._io.entries import Entries
from tacitfit._io.table import Table
from tacitfit._names import numbered_repeats
from tacitfit._notes import counted, note

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class EntryHoles:
    entries: Entries
    table: Table | None = None  # the list as it was read, and the name there of its column of values
    value_name: str = ""

    @property
    def origin(self) -> CompletedFile:
        return CompletedFile("entries", list(self.entries.names))

    @property
    def n_output_cells(self) -> int:
        return 0 if self._is_asked.any() else len(set(self.entries.rows)) * len(set(self.entries.columns))

    @property
    def has_header(self) -> bool:
        return self.table is None or self.table.has_header or not self._is_asked.any()

    @property
    def _is_asked(self) -> np.ndarray:
        return np.isnan(self.entries.values)

    def known(self) -> Entries:
        return self.entries.take(~self._is_asked)

    def hiding(self, is_hidden: np.ndarray) -> Self:
        """Leave out the entries of `known` that `is_hidden` marks."""
        values = self.entries.values.copy()
        values[np.flatnonzero(~self._is_asked)[is_hidden]] = np.nan
        return dataclasses.replace(self, entries=dataclasses.replace(self.entries, values=values))

    def fit(self, model: Any, client: Any) -> Any:
        columns = self.entries.rows, self.entries.columns, self.entries.values
        return model.fit_entries(*(spread_columns(columns, client) if client else columns))

    def completed(self, model: Any, coverage: float | None) -> pd.DataFrame:
        """Return the list with its empty values filled or, if it has none, the whole matrix."""
        if self.table is None or not self._is_asked.any():
            return self._whole_matrix(model, coverage)
        values, asked = self.entries.values.copy(), self.entries.take(self._is_asked)
        values[self._is_asked] = model.predict_entries(asked.rows, asked.columns)
        note(f"Filled {counted(len(asked.values), 'empty value')} in the list.")
        result = with_columns(self.table, {self.value_name: values})
        if coverage is None:
            return result
        ends = np.tile(values, (2, 1))
        ends[:, self._is_asked] = model.entry_intervals(asked.rows, asked.columns, coverage)
        return with_ends(result, [self.value_name], *ends[..., None])

    def _whole_matrix(self, model: Any, coverage: float | None) -> pd.DataFrame:
        rows, columns = _in_order(self.entries.rows), _in_order(self.entries.columns)
        layers = np.empty((1 if coverage is None else 3, len(rows), len(columns)))
        matrix, *ends = layers
        for part in np.array_split(np.arange(len(rows)), matrix.size // _BLOCK_CELLS + 1):
            pairs = np.repeat(rows[part], len(columns)), np.tile(columns, len(part))
            values = [
                model.predict_entries(*pairs),
                *(model.entry_intervals(*pairs, coverage) if ends else ()),
            ]
            layers[:, part] = np.reshape(values, (len(layers), len(part), len(columns)))
        cells = (
            pd.Index(rows).get_indexer(self.entries.rows),
            pd.Index(columns).get_indexer(self.entries.columns),
        )
        given = pd.Series(self.entries.values).groupby(list(cells)).mean()
        layers[:, *map(given.index.get_level_values, (0, 1))] = given.to_numpy()
        note(f"The result is the whole matrix, with {counted(matrix.size - len(given), 'cell')} filled.")
        frame = pd.DataFrame(matrix, columns=columns, copy=False)
        frame.insert(0, numbered_repeats([*columns, self.entries.names[0]])[-1], rows)
        return with_ends(frame, list(columns), *ends) if ends else frame


def _in_order(ids: np.ndarray) -> np.ndarray:
    """Return each id once: by size if all are whole numbers, or else as they first come."""
    distinct = pd.unique(ids)
    return np.array(sorted(distinct, key=int), object) if all(map(str.isdecimal, distinct)) else distinct
