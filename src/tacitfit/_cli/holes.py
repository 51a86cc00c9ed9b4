"""The two shapes that a matrix with holes comes in: a table with empty cells, and a list of entries."""

import dataclasses
from argparse import Namespace
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._cli.cluster import spread_columns
from tacitfit._cli.common import read_options
from tacitfit._notes import counted, listing, note
from tacitfit._tables.entries import (
    Entries,
    entries_from_matrix,
    entries_from_table,
    find_entry_columns,
    id_labels,
)
from tacitfit._tables.kinds import Kind, kind_of
from tacitfit._tables.names import numbered_repeats
from tacitfit._tables.reading import read_file, table_from_matrix
from tacitfit._tables.table import Table

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The row, column and value of each known cell."""

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class TableHoles:
    table: Table
    numbers: pd.DataFrame  # the columns to learn from and to fill, indexed by the rows' ids

    @property
    def record(self) -> dict[str, Any]:
        """Saved as the model's `_table`, so its layout is part of the file format."""
        return {"layout": "table", "names": None}

    @property
    def has_header(self) -> bool:
        return self.table.has_header

    @property
    def n_output_cells(self) -> int:
        return 0  # the output is no larger than the input

    def known(self) -> Cells:
        values = self.numbers.to_numpy()
        rows, columns = np.nonzero(~np.isnan(values))
        return rows, columns, values[rows, columns]

    def hiding(self, is_hidden: np.ndarray) -> Self:
        """Without the cells of `known` that `is_hidden` marks."""
        rows, columns, _ = self.known()
        mask = np.zeros(self.numbers.shape, bool)
        mask[rows[is_hidden], columns[is_hidden]] = True
        return dataclasses.replace(self, numbers=self.numbers.mask(mask))

    def fit(self, model: Any, client: Any) -> Any:
        if client:
            raise ValueError(f"--scheduler takes a list of entries, and {self.table.source} is a table.")
        return model.fit(self.numbers)

    def predict(self, model: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return model.transform(self.numbers)[rows, columns]

    def completed(self, model: Any) -> pd.DataFrame:
        note(f"Filled {counted(self.numbers.isna().to_numpy().sum(), 'empty cell')}.")
        filled = dict(zip(self.numbers.columns, model.transform(self.numbers).T, strict=True))
        return with_columns(self.table, filled)


@dataclass(frozen=True)
class EntryHoles:
    entries: Entries
    table: Table | None = None  # the list as it was read, and the name there of its column of values
    value_name: str = ""

    @property
    def record(self) -> dict[str, Any]:
        return {"layout": "entries", "names": list(self.entries.names)}

    @property
    def n_output_cells(self) -> int:
        return 0 if self._is_asked.any() else len(set(self.entries.rows)) * len(set(self.entries.columns))

    @property
    def has_header(self) -> bool:
        return self.table is None or self.table.has_header or not self._is_asked.any()

    @property
    def _is_asked(self) -> np.ndarray:
        return np.isnan(self.entries.values)

    def known(self) -> Cells:
        known = self.entries.take(~self._is_asked)
        return known.rows, known.columns, known.values

    def hiding(self, is_hidden: np.ndarray) -> Self:
        values = self.entries.values.copy()
        values[np.flatnonzero(~self._is_asked)[is_hidden]] = np.nan
        return dataclasses.replace(self, entries=dataclasses.replace(self.entries, values=values))

    def fit(self, model: Any, client: Any) -> Any:
        columns = self.entries.rows, self.entries.columns, self.entries.values
        return model.fit_entries(*(spread_columns(columns, client) if client else columns))

    def predict(self, model: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return model.predict_entries(rows, columns)

    def completed(self, model: Any) -> pd.DataFrame:
        """The list with its empty values filled or, if it has none, the whole matrix."""
        if self.table is None or not self._is_asked.any():
            return self._whole_matrix(model)
        values, asked = self.entries.values.copy(), self.entries.take(self._is_asked)
        values[self._is_asked] = model.predict_entries(asked.rows, asked.columns)
        note(f"Filled {counted(len(asked.values), 'empty value')} in the list.")
        return with_columns(self.table, {self.value_name: values})

    def _whole_matrix(self, model: Any) -> pd.DataFrame:
        rows, columns = _in_order(self.entries.rows), _in_order(self.entries.columns)
        matrix = np.empty((len(rows), len(columns)))
        for part in np.array_split(np.arange(len(rows)), matrix.size // _BLOCK_CELLS + 1):
            pairs = np.repeat(rows[part], len(columns)), np.tile(columns, len(part))
            matrix[part] = model.predict_entries(*pairs).reshape(len(part), len(columns))
        cells = (
            pd.Index(rows).get_indexer(self.entries.rows),
            pd.Index(columns).get_indexer(self.entries.columns),
        )
        given = pd.Series(self.entries.values).groupby(list(cells)).mean()
        matrix[tuple(map(given.index.get_level_values, (0, 1)))] = given
        note(f"The result is the whole matrix, with {counted(matrix.size - len(given), 'cell')} filled.")
        frame = pd.DataFrame(matrix, columns=columns, copy=False)
        frame.insert(0, numbered_repeats([*columns, self.entries.names[0]])[-1], rows)
        return frame


Holes = TableHoles | EntryHoles


def read_holes(args: Namespace) -> Holes:
    options = read_options(args, [*(args.entries or ()), *args.id])
    contents = read_file(args.file, options)
    data = contents.data
    if isinstance(data, sp.csr_array):
        note(f"Read the cells that {args.file} does not store as missing, not as zero.")
        return EntryHoles(entries_from_matrix(data, contents.first_index))
    table = data if isinstance(data, Table) else table_from_matrix(args.file, data, options)
    if args.entries:
        names = [table.names.find(name, "--entries") for name in args.entries]
        if len(set(names)) < len(names):
            raise ValueError(f"--entries takes three different columns; got {listing(names)}.")
    else:
        names = [] if args.table or table is not data else find_entry_columns(table)
    if not names:
        return table_holes(table, table.names.find_all(args.id, "--id"))
    return EntryHoles(entries_from_table(table, names), table, names[2])


def table_holes(table: Table, ids: list[str]) -> TableHoles:
    kinds = {name: kind_of(table, name, way_out="--id") for name in table.columns if name not in ids}
    if Kind.NUMBERS not in kinds.values():
        raise ValueError(f"{table.source} has no column of numbers to fill.")
    fillable = {Kind.NUMBERS} if table.has_header else {Kind.NUMBERS, Kind.EMPTY}
    numeric = [name for name, kind in kinds.items() if kind in fillable]
    if others := [name for name, kind in kinds.items() if kind not in fillable]:
        note(f"Copied {listing(others)} unchanged: only columns of measurements are learned from and filled.")
    if table.empty_rows and not ids and set(kinds.values()) <= {Kind.NUMBERS, Kind.EMPTY}:
        note(f"Kept {counted(len(table.empty_rows), 'empty row')}, since the rows have no ids.")
        table = table.with_empty_rows()
    ids = [*ids, *(name for name, kind in kinds.items() if kind is Kind.ID)]
    distinct_ids = (table.text(name) for name in ids if len(table.spellings(name)[0]) == len(table))
    values = np.column_stack([table.numbers(name) for name in numeric])
    if not np.isnan(values).any():
        note(f"{table.source} has no holes. --missing names a mark for one, and --entries reads a list.")
    return TableHoles(table, pd.DataFrame(values, next(distinct_ids, id_labels(len(table), 1)), numeric))


def with_columns(table: Table, numbers: dict[str, np.ndarray]) -> pd.DataFrame:
    """The table with these columns replaced, and the others as they were written."""
    return pd.DataFrame(
        {name: numbers[name] if name in numbers else table.text(name) for name in table.columns}
    )


def _in_order(ids: np.ndarray) -> np.ndarray:
    """Each id once: by size if all are whole numbers, or else as they first come."""
    distinct = pd.unique(ids)
    return np.array(sorted(distinct, key=int), object) if all(map(str.isdecimal, distinct)) else distinct
