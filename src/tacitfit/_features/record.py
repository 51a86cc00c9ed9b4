"""How a table becomes a model's input. It is learned on the training rows, and saved with the model."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tacitfit._features.categories import is_missing
from tacitfit._features.encoding import (
    Booleans,
    Categories,
    Column,
    Numbers,
    learn_booleans,
    learn_categories,
    shown,
)
from tacitfit._features.frames import FrameTable
from tacitfit._features.kinds import Kind
from tacitfit._io.table import Table
from tacitfit._memory import check_fits
from tacitfit._names import numbered_repeats
from tacitfit._notes import counted, listing, note
from tacitfit._storage.records import storable

Missing = Literal["error", "fill", "leave"]


@storable
@dataclass(frozen=True)
class TableRecord:
    """A table has *columns*, and a model has *features*: one for a number, and several for a category."""

    columns: Sequence[Column]
    missing: Missing = "fill"  # "leave" keeps holes as NaN, and gives every level an indicator
    unseen: Literal["average", "reference"] = "average"  # the effect of a level that has no indicator
    marks: Sequence[str] = ()  # what --missing named, which means the same in new rows

    @classmethod
    def learn(cls, table: Table, kinds: Mapping[str, Kind], missing: Missing = "fill") -> Self:
        """From the columns in `kinds`. Those that a model cannot use are left out, with a note."""
        numeric = [name for name, kind in kinds.items() if kind is Kind.NUMBERS]
        fills = _medians(table.block(numeric)) if missing == "fill" else [np.nan] * len(numeric)
        numbers = map(Numbers, numeric, fills)
        columns: list[Column] = []
        left_out = defaultdict(list)
        for name, kind in kinds.items():
            if kind is Kind.NUMBERS:
                columns.append(next(numbers))
            elif kind is Kind.BOOLEANS:
                columns.append(learn_booleans(table, name))
            elif kind is not Kind.CATEGORIES:
                left_out[kind.value].append(name)
            elif (column := learn_categories(table, name, missing != "leave", table.level_order(name))).fill:
                columns.append(column)
            else:
                left_out["fewer than two values that repeat"].append(name)
        if missing != "leave":  # a table that is being filled keeps such columns as they are
            for reason, names in left_out.items():
                is_numbering = (
                    reason == Kind.ID.value and table.is_file and not table.parse(names[0])[1].any()
                )
                note(f"Left out {listing(names)}: {reason}{' (--numeric puts it back)' * is_numbering}.")
        return cls(columns, missing, "average" if table.is_file else "reference", list(table.style.missing))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, missing: Missing) -> Self:
        table = FrameTable.of(frame)
        record = cls.learn(table, table.kinds(), missing)
        if not record.columns:
            raise ValueError("X has no column of numbers, booleans or categories.")
        return record

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def features(self) -> list[str]:
        return numbered_repeats(feature for column in self.columns for feature in column.features)

    @cached_property
    def owners(self) -> list[str]:
        """For each feature, the column that it came from. A column's features form one group."""
        return [column.name for column in self.columns for _ in column.features]

    @property
    def references(self) -> dict[str, str]:
        """For each column of categories, the level that the others are compared with."""
        return {column.name: column.reference for column in self.columns if isinstance(column, Categories)}

    def spans(self) -> Iterator[tuple[Column, slice]]:
        """Each column, and where its features are."""
        start = 0
        for column in self.columns:
            yield column, slice(start, start := start + len(column.features))

    def used(self, support: np.ndarray) -> set[str]:
        """The columns that have a feature in `support`."""
        return set(compress(self.owners, support))

    def is_encoded(self, X: Any) -> bool:
        """Whether X holds the features themselves, as an array must, and not the table's columns."""
        return not isinstance(X, pd.DataFrame) or X.columns.tolist() == self.features != self.names

    def encode(self, data: Table | pd.DataFrame, needed: Collection[str] | None = None) -> np.ndarray:
        """The features. Columns are found by name; given `needed`, the others are not read, and are 0."""
        table = self._table_of(data)
        found = table.find_columns(self.names, set(self.names if needed is None else needed))
        width = len(self.owners)
        check_fits(8 * len(table) * width, f"{table.source}, with {width:,} columns once encoded,")
        X = np.zeros((len(table), width), order="F")
        spans = [(column, span) for column, span in self.spans() if column.name in found]
        numbers = {span.start: column for column, span in spans if isinstance(column, Numbers)}
        X[:, list(numbers)] = table.block([found[column.name] for column in numbers.values()])
        holes = self._fill_numbers(X, numbers, table)
        for column, span in spans:
            if isinstance(column, Categories):
                X[:, span], is_hole = self._indicators(column, table, found[column.name])
                if is_hole.any():
                    holes[column.name] = is_hole
        if holes and self.missing == "error":
            is_hole = next(iter(holes.values()))
            raise ValueError(
                f"{table.source} contains NaN or empty cells in {listing(list(holes))}, as in "
                f"{table.row_word} {table.row_numbers[is_hole][0]}. Fill them, or fit with "
                'missing="fill", which fills them from the training rows.'
            )
        return X

    def _table_of(self, data: Table | pd.DataFrame) -> Table:
        table = data if isinstance(data, Table) else FrameTable.of(data)
        style = dataclasses.replace(table.style, missing=list({*table.style.missing, *self.marks}))
        return dataclasses.replace(table, style=style) if self.marks else table

    def _fill_numbers(
        self, X: np.ndarray, numbers: dict[int, Numbers], table: Table
    ) -> dict[str, np.ndarray]:
        """Returns the holes of each column that has some."""
        holes = {}
        for position in np.flatnonzero(np.isnan(X).any(axis=0)).tolist():
            column = numbers[position]
            holes[column.name] = np.isnan(X[:, position])
            X[holes[column.name], position] = column.fill
        if holes and self.missing == "fill" and table.is_file:
            cells = counted(sum(map(np.sum, holes.values())), "missing cell")
            note(f"Filled {cells} with the training median of the column, in {listing(list(holes))}.")
        return holes

    def _indicators(self, column: Categories, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The column's features, and a mask of its holes."""
        codes = column.codes(table, name)
        is_hole = is_missing(table, name) & ((codes < 0) | (table.text(name) == ""))
        indicators, is_unknown = column.indicators(codes).astype(float), codes < 0
        if self.missing == "leave":
            indicators[is_unknown] = np.nan
        elif self.unseen == "average":
            indicators[is_unknown] = column.fill
            _note_unknown(table, name, is_unknown, "the column's average effect")
        else:
            indicators[is_unknown & is_hole] = column.fill
            _note_unknown(table, name, is_unknown & ~is_hole, f"the reference level, {column.reference!r}")
        return indicators, is_hole

    def decode(self, data: Table | pd.DataFrame, X: np.ndarray) -> dict[str, np.ndarray]:
        """Each column with its holes filled from X: as numbers, or as the likeliest level's text."""
        table = self._table_of(data)
        found = table.find_columns(self.names, set(self.names))
        filled = {}
        for column, span in self.spans():
            name = found[column.name]
            if isinstance(column, Numbers):
                filled[name] = X[:, span.start]
            else:
                levels = np.array(column.levels, object)[column.likeliest(X[:, span])]
                filled[name] = np.where(is_missing(table, name), levels, table.text(name))
        return filled

    def filled_frame(self, frame: pd.DataFrame, X: np.ndarray) -> pd.DataFrame:
        """A copy of `frame` with its holes filled from X. Categories and booleans keep their types."""
        table = FrameTable.of(frame)
        columns = dict(table.frame.items())
        for column, (name, values) in zip(self.columns, self.decode(table, X).items(), strict=True):
            columns[name] = values if isinstance(column, Numbers) else _filled(columns[name], column, values)
        return pd.DataFrame(columns, frame.index).set_axis(frame.columns, axis=1)


def _medians(block: np.ndarray) -> list[float]:
    """0 for a column with no values, which is then constant and gets no weight."""
    return np.nan_to_num(pd.DataFrame(block, copy=False).median().to_numpy(float)).tolist()


def _filled(cells: pd.Series, column: Categories, texts: np.ndarray) -> pd.Series:
    """A level is written as the value that stands for it in `cells`, or as text if there is none."""
    is_typed = isinstance(cells.dtype, pd.CategoricalDtype)
    known = [False, True] if isinstance(column, Booleans) else cells.dropna().unique()
    own = pd.Series(list(cells.cat.categories if is_typed else known), dtype=object)
    codes = column.codes(FrameTable.of(own.to_frame("own")), "own")
    values = {column.levels[code]: value for code, value in zip(codes, own, strict=True) if code >= 0}
    filled = cells.astype(object).mask(
        cells.isna(), np.array([values.get(text, text) for text in texts], object)
    )
    keeps_type = cells.dtype.kind != "f" and not (is_typed and not filled.isin(own).all())
    return filled.astype(cells.dtype) if keeps_type else filled


def _note_unknown(table: Table, name: str, is_unknown: np.ndarray, effect: str) -> None:
    if is_unknown.any():
        values = [shown(text) for text in pd.unique(table.text(name)[is_unknown])]
        note(
            f"In {name!r}, {counted(is_unknown.sum(), 'row')} got {effect}, "
            f"for a value that is unseen or rare in the training rows: {listing(values)}."
        )
