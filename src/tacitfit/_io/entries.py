"""Lists of (row, column, value) entries, such as ratings, and telling one from a table with holes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._io.table import Table
from tacitfit._notes import listing, note

_USUAL_NAMES = tuple(
    re.compile(rf"({words})[ _-]?(id)?", re.IGNORECASE)
    for words in ("user|customer|row", "item|movie|product|book|isbn|col|column", "rating|value|score|stars")
)
_MOST_UNNAMED_COLUMNS = 4  # two ids, a value and a time stamp


@dataclass(frozen=True)
class Entries:
    """Ids are text. A NaN value asks for a prediction."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    names: Sequence[str] = ("row", "column", "value")

    def take(self, positions: np.ndarray) -> "Entries":
        return Entries(self.rows[positions], self.columns[positions], self.values[positions], self.names)


def entries_from_table(table: Table, names: Sequence[str]) -> Entries:
    row, column, value = names
    shown = names if table.has_header else Entries.names
    return Entries(*entry_ids(table, row, column), table.numbers(value), shown)


def entry_ids(table: Table, row: str, column: str) -> tuple[np.ndarray, np.ndarray]:
    for name in (row, column):
        if (is_empty := table.text(name) == "").any():
            raise ValueError(f"{table.cell(name, is_empty)}, but every entry needs both of its ids.")
    return table.text(row), table.text(column)


def find_id_columns(table: Table, saved_names: Sequence[str]) -> list[str]:
    """The two columns of ids in a list of pairs: named as before, named as usual, or else the first two."""
    for names in ([table.names.get(name) or "" for name in saved_names], _usually_named(table)[:2]):
        if all(names):
            return names
    if len(table.columns) < 2:
        raise ValueError(
            f"{table.source} has one column, and a list of pairs needs two: {listing(saved_names)}."
        )
    names = list(table.columns)[:2]
    if table.has_header:
        note(f"Read {listing(names)} in {table.source} as the model's {listing(saved_names)}.")
    return names


def _usually_named(table: Table) -> list[str]:
    return [next(filter(pattern.fullmatch, table.columns), "") for pattern in _USUAL_NAMES]


def entries_from_matrix(matrix: sp.csr_array, first_id: int) -> Entries:
    stored = matrix.tocoo()
    rows, columns = (
        id_labels(length, first_id)[axis] for length, axis in zip(matrix.shape, stored.coords, strict=True)
    )
    return Entries(rows, columns, stored.data.astype(float))


def id_labels(count: int, first_id: int) -> np.ndarray:
    return np.arange(first_id, first_id + count).astype(str).astype(object)


def find_entry_columns(table: Table) -> list[str]:
    """The row, column and value columns if the table is a list of entries, or else none."""
    names = _usually_named(table)
    if not all(names):
        names = list(table.columns)[:3]
        if not 3 <= len(table.columns) <= _MOST_UNNAMED_COLUMNS or not _looks_like_entries(table, *names):
            return []
    note(
        f"Read {table.source} as a list of entries: {names[0]!r} by {names[1]!r}, "
        f"with values in {names[2]!r} (--entries or --table sets this)."
    )
    return names


def _looks_like_entries(table: Table, row: str, column: str, value: str) -> bool:
    """Two columns of ids that repeat and whose pairs hardly do, then numbers, and no holes elsewhere."""
    codes = []
    for name in (row, column):
        spellings, positions = table.spellings(name)
        has_fractions = np.nan_to_num(table.style.read_column(table.columns[name])[0] % 1).any()
        if has_fractions or len(spellings) == len(table):
            return False
        codes.append(positions.astype(np.int64))
    n_pairs = len(pd.unique(codes[0] * len(table) + codes[1]))
    has_holes = any({"", "NA"} & set(table.spellings(name)[0]) for name in table.columns if name != value)
    return n_pairs > 0.8 * len(table) and table.parse(value)[1].mean() < 0.5 and not has_holes
