"""How a table's columns become a model's input. It is learned on the training rows and saved.

The fields of `Numbers` and `Categories` are part of the model file format.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._notes import counted, listing, note
from tacitfit._tables.categories import NO_VALUE, find_levels, level_codes
from tacitfit._tables.kinds import Kind, kind_of
from tacitfit._tables.memory import check_fits
from tacitfit._tables.names import numbered_repeats
from tacitfit._tables.table import Table

MAX_LEVELS = 200


@dataclass(frozen=True)
class Numbers:
    name: str
    fill: float  # for an empty cell: the training median, or NaN to leave it empty

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def rule(self) -> str:
        return "number" if np.isnan(self.fill) else f"number; {self.fill:.6g} if missing"

    def encode(self, table: Table, name: str) -> np.ndarray:
        return table.numbers(name)[:, None]


@dataclass(frozen=True)
class Categories:
    """One indicator for each level but the first, which the others are compared with."""

    name: str
    levels: list[str]
    fill: list[float]  # for any other value: each indicator's training mean, hence the average effect
    match_case: bool

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={_shown(level)}" for level in self.levels[1:]]

    @property
    def rule(self) -> str:
        first, *others = map(_shown, self.levels)
        return f"{listing(others)} against {first!r}"

    def encode(self, table: Table, name: str) -> np.ndarray:
        codes = level_codes(table, name, self.levels, self.match_case)
        indicators = (codes[:, None] == np.arange(1, len(self.levels))).astype(float)
        indicators[codes < 0] = np.nan
        return indicators


Column = Numbers | Categories
_COLUMN_TYPES: dict[str, Any] = {"numbers": Numbers, "categories": Categories}


def to_tree(columns: Iterable[Column]) -> list[dict[str, Any]]:
    return [{"type": type(column).__name__.lower(), **asdict(column)} for column in columns]


def from_tree(tree: Iterable[dict[str, Any]]) -> list[Column]:
    return [
        _COLUMN_TYPES[entry["type"]](**{key: value for key, value in entry.items() if key != "type"})
        for entry in tree
    ]


def sort_columns(table: Table, names: Iterable[str], categorical: Collection[str] = ()) -> dict[str, Kind]:
    return {name: Kind.CATEGORIES if name in categorical else kind_of(table, name) for name in names}


def learn(table: Table, kinds: Mapping[str, Kind]) -> list[Column]:
    """The columns that can be predictors. The others are named in a note."""
    columns: list[Column] = []
    left_out = defaultdict(list)
    for name, kind in kinds.items():
        if kind is Kind.NUMBERS:
            columns.append(Numbers(name, float(np.nanmedian(table.numbers(name)))))
        elif kind is not Kind.CATEGORIES:
            left_out[kind.value].append(name)
        elif (column := _learn_categories(table, name)).features:
            columns.append(column)
        else:
            left_out["fewer than two values that repeat"].append(name)
    for reason, names in left_out.items():
        note(f"Left out {listing(names)}: {reason}.")
    if texts := [column.name for column in columns if isinstance(column, Categories)]:
        note(f"Read {listing(texts)} as categories: each value is compared with the commonest.")
    return columns


def _learn_categories(table: Table, name: str) -> Categories:
    """A value seen once could only fit its own row, so it gets no indicator."""
    levels, match_case = find_levels(table, name)
    counts = np.bincount(level_codes(table, name, levels, match_case))
    counts = counts[counts > 1][:MAX_LEVELS]
    return Categories(name, levels[: len(counts)], (counts[1:] / counts.sum()).tolist(), match_case)


def feature_names(columns: Iterable[Column]) -> list[str]:
    return numbered_repeats(feature for column in columns for feature in column.features)


def owners(columns: Iterable[Column]) -> list[str]:
    """For each feature, the table column that it came from."""
    return [column.name for column in columns for _ in column.features]


def used_columns(columns: Iterable[Column], support: np.ndarray) -> set[str]:
    return set(compress(owners(columns), support))


def encode(table: Table, columns: Sequence[Column], found: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The model's input. `found` maps columns to their names in `table`; one that it omits is all fill."""
    names = feature_names(columns)
    check_fits(8 * len(table) * len(names), f"{table.source}, with {len(names):,} columns once encoded,")
    X = np.empty((len(table), len(names)), order="F")
    filled, start = {}, 0
    for column in columns:
        block = X[:, start : start + len(column.features)]
        start += block.shape[1]
        name = column.name if found is None else found.get(column.name)
        if name is None:
            block[:] = column.fill
            continue
        block[:] = column.encode(table, name)
        is_unknown = np.isnan(block[:, 0])
        if not is_unknown.any() or np.isnan(column.fill).any():
            continue
        block[is_unknown] = column.fill
        if isinstance(column, Numbers):
            filled[name] = int(is_unknown.sum())
        else:
            _note_unknown(table, name, is_unknown)
    if filled:
        cells = counted(sum(filled.values()), "missing cell")
        note(f"Filled {cells} with the training median of the column, in {listing(list(filled))}.")
    return pd.DataFrame(X, columns=names, copy=False)


def _note_unknown(table: Table, name: str, is_unknown: np.ndarray) -> None:
    values = [_shown(text) for text in pd.unique(table.text(name)[is_unknown])]
    note(
        f"In {name!r}, {counted(is_unknown.sum(), 'row')} got the column's average effect, "
        f"for a value that is unseen or rare in the training rows: {listing(values)}."
    )


def _shown(level: str) -> str:
    return "(missing)" if level == NO_VALUE else level
