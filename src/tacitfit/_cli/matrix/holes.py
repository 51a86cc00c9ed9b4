"""The two shapes that a matrix with holes comes in: a table with empty cells, and a list of entries."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tacitfit._cli.cluster import spread_columns
from tacitfit._cli.matrix.categories import is_missing
from tacitfit._features.origin import CompletedFile
from tacitfit._io.entries import Entries
from tacitfit._io.table import Table
from tacitfit._names import numbered_repeats
from tacitfit._notes import counted, note

_BLOCK_CELLS = 1_000_000
_ENDS = ("low", "high")


@dataclass(frozen=True)
class TableHoles:
    """`frame` has the columns to learn from and to fill, and the rows' times or ids for an index.

    `sources` is what `table` calls those columns, and `time` its column of times.
    """

    table: Table
    frame: pd.DataFrame
    sources: list[str]
    time: str | None

    @property
    def origin(self) -> CompletedFile:
        return CompletedFile("table", time=self.time, marks=list(self.table.style.missing))

    @property
    def has_header(self) -> bool:
        return self.table.has_header

    @property
    def is_numeric(self) -> np.ndarray:
        return np.array([dtype.kind == "f" for dtype in self.frame.dtypes])

    def fit(self, model: Any, client: Any) -> Any:
        if client:
            raise ValueError(f"--scheduler takes a list of entries, and {self.table.source} is a table.")
        return model.fit(self.frame)

    def filled(self, model: Any) -> pd.DataFrame:
        return self._like_frame(model.transform(self.frame))

    def ends(self, model: Any, coverage: float) -> list[pd.DataFrame]:
        """The low and the high end of each cell's interval, in the columns of numbers."""
        ends = model.transform_interval(self.frame, coverage)
        return [self._like_frame(end).loc[:, self.is_numeric] for end in ends]

    def wild_cells(self, model: Any) -> np.ndarray:
        """A mask like `frame`, on which `model` was fitted."""
        is_wild = np.zeros(self.frame.shape, bool)
        if model._wild is not None:
            given = model._read(self.frame)
            rows = np.arange(len(self.frame))[given.order]
            is_wild[rows[model._wild.rows], given.sources[model._wild.columns]] = True
        return is_wild

    def completed(self, model: Any, coverage: float | None) -> pd.DataFrame:
        """The file with its holes filled, and then the ends of the intervals."""
        filled, columns = self.filled(model), {}
        n_filled = n_left = 0
        for name, (_, cells) in zip(self.sources, filled.items(), strict=True):
            if cells.dtype.kind == "f":
                is_hole, columns[name] = np.isnan(self.table.numbers(name)), cells.to_numpy()
            else:
                is_hole = is_missing(self.table, name)
                columns[name] = np.where(
                    is_hole & cells.notna(), cells.to_numpy(object), self.table.text(name)
                )
            n_filled += (is_hole & cells.notna()).sum()
            n_left += (is_hole & cells.isna()).sum()
        note(f"Filled {counted(n_filled, 'empty cell')}.")
        if n_left and model.max_gap is not None:
            note(f"Left {counted(n_left, 'cell')} empty, in gaps of over {counted(model.max_gap, 'step')}.")
        result = _with_columns(self.table, columns)
        if coverage is None:
            return result
        low, high = (end.to_numpy(float) for end in self.ends(model, coverage))
        return _with_ends(result, np.compress(self.is_numeric, self.sources).tolist(), low, high)

    def _like_frame(self, values: Any) -> pd.DataFrame:
        if isinstance(values, pd.DataFrame):
            return values
        return pd.DataFrame(values, self.frame.index, self.frame.columns)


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
        """Without the entries of `known` that `is_hidden` marks."""
        values = self.entries.values.copy()
        values[np.flatnonzero(~self._is_asked)[is_hidden]] = np.nan
        return dataclasses.replace(self, entries=dataclasses.replace(self.entries, values=values))

    def fit(self, model: Any, client: Any) -> Any:
        columns = self.entries.rows, self.entries.columns, self.entries.values
        return model.fit_entries(*(spread_columns(columns, client) if client else columns))

    def completed(self, model: Any, coverage: float | None) -> pd.DataFrame:
        """The list with its empty values filled or, if it has none, the whole matrix."""
        if self.table is None or not self._is_asked.any():
            return self._whole_matrix(model, coverage)
        values, asked = self.entries.values.copy(), self.entries.take(self._is_asked)
        values[self._is_asked] = model.predict_entries(asked.rows, asked.columns)
        note(f"Filled {counted(len(asked.values), 'empty value')} in the list.")
        result = _with_columns(self.table, {self.value_name: values})
        if coverage is None:
            return result
        ends = np.tile(values, (2, 1))
        ends[:, self._is_asked] = model._entry_intervals(asked.rows, asked.columns, coverage)
        return _with_ends(result, [self.value_name], *ends[..., None])

    def _whole_matrix(self, model: Any, coverage: float | None) -> pd.DataFrame:
        rows, columns = _in_order(self.entries.rows), _in_order(self.entries.columns)
        layers = np.empty((1 if coverage is None else 3, len(rows), len(columns)))
        matrix, *ends = layers
        for part in np.array_split(np.arange(len(rows)), matrix.size // _BLOCK_CELLS + 1):
            pairs = np.repeat(rows[part], len(columns)), np.tile(columns, len(part))
            values = [
                model.predict_entries(*pairs),
                *(model._entry_intervals(*pairs, coverage) if ends else ()),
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
        return _with_ends(frame, list(columns), *ends) if ends else frame


Holes = TableHoles | EntryHoles


def _with_columns(table: Table, replaced: dict[str, np.ndarray]) -> pd.DataFrame:
    """The table with these columns replaced, and the others as they were written."""
    return pd.DataFrame(
        {name: replaced[name] if name in replaced else table.text(name) for name in table.columns}
    )


def _with_ends(result: pd.DataFrame, names: list[str], low: np.ndarray, high: np.ndarray) -> pd.DataFrame:
    """Two more columns for each of `names`, after all the others."""
    headers = numbered_repeats([*result.columns, *(f"{name}_{end}" for name in names for end in _ENDS)])
    ends = np.stack([low, high], axis=-1).reshape(len(result), -1)
    return pd.concat([result, pd.DataFrame(ends, columns=headers[result.shape[1] :])], axis=1)


def _in_order(ids: np.ndarray) -> np.ndarray:
    """Each id once: by size if all are whole numbers, or else as they first come."""
    distinct = pd.unique(ids)
    return np.array(sorted(distinct, key=int), object) if all(map(str.isdecimal, distinct)) else distinct
