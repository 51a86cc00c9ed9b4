"""A table whose cells stay as they were written until a column is asked for as numbers or as text."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tacitfit._dates import is_day_first
from tacitfit._io.columns import (
    TEXT,
    HoleWords,
    are_codes,
    declared_values,
    plain_numbers,
    typed_words,
)
from tacitfit._names import Names, find_columns, numbered_repeats, tidy
from tacitfit._notes import listing, note
from tacitfit._numbers import FEW_VALUES, NumberStyle, are_spoiled_numbers, is_plain, is_scale_from_none

_BELOW = r"^(<=?|≤)\s*"


@dataclass(frozen=True)
class Table:
    source: Path
    columns: dict[str, pa.Array]  # trimmed text with no nulls, or the numbers, times or lists of a typed file
    style: NumberStyle
    row_numbers: np.ndarray  # where each row is in the file, for messages
    row_word: str = "row"
    has_header: bool = True
    empty_rows: Sequence[int] = ()  # the numbers of skipped rows that had cells, all empty, below the header
    # The columns that the file declares to be categories, each with its levels if they have an order.
    categorical: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hole_words: HoleWords = field(default_factory=HoleWords)
    weights: np.ndarray | None = None  # of the rows, in a format that has them
    index_name: str | None = None  # the column that the file declares to name its rows
    is_numbered: bool = False  # the file numbers its rows from 0, in no column, as pandas' Parquet does

    @classmethod
    def from_arrays(cls, source: Path, arrays: Mapping[str, Any], style: NumberStyle) -> Self:
        """A table from columns that have types of their own, as in Parquet or NumPy."""
        names = column_names(arrays, source)
        columns = {
            name: _numbers_or_text(array, f"Column {name!r} of {source}")
            for name, array in zip(names, arrays.values(), strict=True)
        }
        n_rows = max(map(len, columns.values()), default=0)
        if n_rows == 0:
            raise ValueError(f"{source} has no rows of data.")
        return cls(source, columns, style, np.arange(1, n_rows + 1))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def frame(
        self,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
        levels: Mapping[str, Collection[str]] | None = None,
    ) -> pd.DataFrame:
        """Give each column its type, with nulls for holes. The index is the row's number in the file.

        Columns in `text` stay as they were written, and those in `numbers` must be numbers. Those in
        `levels` are a model's categories: they stay text, and a word such as NA is a value if it is a level.
        """
        levels, numbers = levels or {}, set(numbers)
        as_text = {*text, *levels}
        undeclared = {
            name: cells
            for name, cells in self.columns.items()
            if name not in as_text and name not in self.categorical
        }
        typed: dict[str, Any] = plain_numbers(undeclared, self.style)
        for name in self.columns:
            if name in as_text:
                typed[name] = self._text_with_nulls(name, levels.get(name))
            elif name not in typed:
                typed[name] = self.numbers(name) if name in numbers else self._typed(name)
        numeric = [name for name in self.columns if isinstance(typed[name], np.ndarray)]
        block = np.array([typed.pop(name) for name in numeric], float).reshape(len(numeric), len(self))
        frame = pd.DataFrame(block.T, columns=numeric, copy=False)
        if typed:
            frame = pd.concat([frame, pd.DataFrame(typed)], axis=1)[list(self.columns)]
        frame.index = pd.Index(self.row_numbers)
        frame.attrs = {
            "source": str(self.source),
            "row_word": self.row_word,
            "decimal": self.style.decimal,
            "missing": list(self.style.missing),
            "day_first": {
                name: is_day_first(self.spellings(name)[0])
                for name, cells in typed.items()
                if cells.dtype.kind == "M" and self.columns[name].type == TEXT
            },
        }
        return frame

    def split_detection_limits(self, text: Collection[str] = ()) -> tuple[Self, pd.DataFrame]:
        """Empty the cells such as <0.1 in columns of numbers, and return their limits, with NaN elsewhere.

        The limits have the index of `frame`, and only the columns that hold one. `text` is passed over.
        """
        emptied, limits = {}, {}
        for name, cells in self.columns.items():
            if cells.type != TEXT or name in text or name in self.categorical:
                continue
            if not (is_limit := pc.match_substring_regex(cells, _BELOW)).true_count:
                continue
            values, is_word = self.style.read_column(pc.replace_substring_regex(cells, _BELOW, ""))
            is_limit = is_limit.to_numpy(zero_copy_only=False) & ~np.isnan(values)
            if is_word.sum() < np.sum(~np.isnan(values) & ~is_limit):  # "<18" beside "18-65" is a category
                limits[name] = np.where(is_limit, values, np.nan)
                emptied[name] = cells.take(pa.array(np.arange(len(self)), mask=is_limit)).fill_null("")
        table = dataclasses.replace(self, columns=self.columns | emptied)
        return table, pd.DataFrame(limits, self.row_numbers)

    def _typed(self, name: str) -> np.ndarray | pd.Series:
        """An array for numbers, and a Series for anything else."""
        cells = self.columns[name]
        if name in self.categorical:
            order = self.categorical[name]
            return self._text_with_nulls(name).astype(pd.CategoricalDtype(order or None, bool(order)))
        if not is_plain(cells):
            return declared_values(cells)
        values, is_word = self._read(name)
        known = values[~np.isnan(values)]
        if cells.type == TEXT and len(known) < len(values) and self._is_scale_from_none(name):
            return self._text_with_nulls(name)
        if len(known) and not is_word.any() and not are_codes(cells, values):
            return self.numbers(name)
        texts = self._text_with_nulls(name)
        if not is_word.any():
            return texts if texts.count() else values
        if self.style.has_null and len(known) and texts.nunique() <= FEW_VALUES:
            return texts.astype("category")  # declared text, such as the stages 1, 2 and NA
        typed, words = typed_words(texts), texts[is_word].dropna()
        if typed is texts and are_spoiled_numbers(name, known, words.unique(), len(words)):
            way_out = "If the column is not a measurement, name it with --categorical, or leave it out."
            raise ValueError(f"{self.not_a_number(name, is_word)} {way_out}")
        return typed

    def _is_scale_from_none(self, name: str) -> bool:
        spellings = pc.unique(self.columns[name])[: 2 * FEW_VALUES].to_pylist()
        return is_scale_from_none([text for text in spellings if not self.style.is_named_missing(text)])

    def _text_with_nulls(self, name: str, levels: Collection[str] | None = None) -> pd.Series:
        spellings, codes = self.spellings(name)
        is_hole = self.hole_words.among(spellings, levels)
        if self.style.missing:
            is_hole |= np.array([*map(self.style.is_named_missing, spellings)], bool)
        texts = np.array(spellings, object)
        texts[is_hole] = None
        return pd.Series(texts[codes], dtype=object)

    @cached_property
    def names(self) -> Names:
        no_header = " (read as having no header; see --header)"
        return Names(self.columns, f"{self.source}{'' if self.has_header else no_header}")

    def find_columns(self, names: Sequence[str], needed: Collection[str]) -> dict[str, str]:
        """Each of a model's `needed` columns as this table spells it."""
        found = find_columns(self.columns, self.names.source, names, needed)
        if absent := [name for name in names if name not in found]:
            note(f"{self.source} lacks {listing(absent)}, which the model does not use.")
        return {name: spelling for name, spelling in found.items() if name in needed}

    def spellings(self, name: str) -> tuple[list[str], np.ndarray]:
        """The column's distinct texts, and each row's position among them."""
        coded = _as_text(self.columns[name]).dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()

    def text(self, name: str) -> np.ndarray:
        spellings, codes = self.spellings(name)
        return np.array(spellings, dtype=object)[codes]

    def _read(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        if name not in self._already_read:
            self._already_read[name] = self.style.read_column(self.columns[name])
        return self._already_read[name]

    @cached_property
    def _already_read(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {}

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The column's numbers, NaN where there is none, and a mask of the cells that hold words."""
        values, is_word = self._read(name)
        if np.isinf(values).any():
            raise ValueError(f"{self.cell(name, np.isinf(values))}, which is infinite. Correct or empty it.")
        if (is_doubtful := self.style.doubtful_thousands(self.columns[name], values)).any():
            raise ValueError(
                f"{self.cell(name, is_doubtful)} among larger whole numbers, so it may mean thousands. "
                "Say which mark is the decimal one: --decimal . or --decimal ,"
            )
        return values, is_word

    def numbers(self, name: str) -> np.ndarray:
        """The column's numbers, NaN where one is missing. A word is an error."""
        values, is_word = self.parse(name)
        if is_word.any():
            raise ValueError(self.not_a_number(name, is_word))
        return values

    def complete_numbers(self, name: str) -> np.ndarray:
        values = self.numbers(name)
        if np.isnan(values).any():
            raise ValueError(f"{self.cell(name, np.isnan(values))}, but it needs a number in every row.")
        return values

    def cell(self, name: str, mask: np.ndarray) -> str:
        """The start of a message about the first cell in `mask`."""
        row = int(np.argmax(mask))
        text = _as_text(self.columns[name][row : row + 1])[0].as_py()
        place = f"{self.source}, {self.row_word} {self.row_numbers[row]}"
        return f"{place}: {name!r} " + (f"is {text[:60]!r}" if text else "is empty")

    def not_a_number(self, name: str, is_word: np.ndarray) -> str:
        word = self.text(name)[np.argmax(is_word)]
        other_mark = "," if self.style.decimal == "." else "."
        if NumberStyle(other_mark).is_number(word) and not self.style.is_number(word):
            advice = f"If {other_mark!r} is the decimal mark, add --decimal {other_mark}"
        else:
            advice = "Correct it, or name it with --missing if it means no value."
        return f"{self.cell(name, is_word)}, which is not a plain number. {advice}"

    def take(self, rows: np.ndarray) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        positions = pa.array(rows)
        columns = {name: cells.take(positions) for name, cells in self.columns.items()}
        weights = None if self.weights is None else self.weights[rows]
        return dataclasses.replace(self, columns=columns, row_numbers=self.row_numbers[rows], weights=weights)

    def with_empty_rows(self, to_the_end: bool = True) -> Self:
        """Put the rows of empty cells back. Those at the end may be a spreadsheet's leftovers."""
        empty = [row for row in self.empty_rows if to_the_end or row < self.row_numbers[-1]]
        if not empty:
            return self
        numbers = np.union1d(self.row_numbers, empty)
        positions = pa.array(np.searchsorted(self.row_numbers, numbers), mask=np.isin(numbers, empty))
        columns = {name: cells.take(positions).fill_null("") for name, cells in self.columns.items()}
        return dataclasses.replace(self, columns=columns, row_numbers=numbers, empty_rows=())

    def only(self, names: Iterable[str]) -> Self:
        return dataclasses.replace(self, columns={name: self.columns[name] for name in names})

    def without(self, *names: str) -> Self:
        columns = {name: cells for name, cells in self.columns.items() if name not in names}
        return dataclasses.replace(self, columns=columns)

    def transposed(self) -> Self:
        """The column of names becomes the header, and the header becomes a first column called "id"."""
        tops = {name: self.style.read_column(cells[:100]) for name, cells in self.columns.items()}
        texts = [name for name, (values, is_word) in tops.items() if is_word.any() and np.isnan(values).all()]
        first = self._column_of_names(texts)
        samples = [name for name in self.columns if name != first and name not in texts]
        if not samples:
            raise ValueError(f"--transpose: {self.source} has no columns of numbers to turn into rows.")
        if remarks := [name for name in texts if name != first]:
            note(f"Left out {listing(remarks)} before transposing: no numbers there.")
        parts = [self.columns[name] for name in samples]
        if len({part.type for part in parts}) > 1:
            parts = [_as_text(part) for part in parts]
        by_row = pa.concat_arrays(parts).take(
            np.arange(len(self) * len(parts)).reshape(-1, len(self)).T.ravel()
        )
        cells = [
            pa.array(samples, TEXT),
            *(by_row.slice(row * len(parts), len(parts)) for row in range(len(self))),
        ]
        position = {name: number for number, name in enumerate(self.columns, 1)}
        names = self.text(first) if first else (f"{self.row_word} {number}" for number in self.row_numbers)
        return dataclasses.replace(
            self,
            columns=dict(zip(column_names(["id", *names], self.source), cells, strict=True)),
            has_header=True,
            empty_rows=(),
            categorical={},
            weights=None,
            index_name=None,
            is_numbered=False,
            row_numbers=np.array([position[name] for name in samples]),
            row_word="column",
        )

    def _column_of_names(self, texts: list[str]) -> str | None:
        """The first column if it has words or distinct whole numbers, or else the first column of text."""
        first = next(iter(self.columns))
        values, is_word = self.style.read_column(self.columns[first])
        is_numbering = not (values % 1).any() and len(np.unique(values)) > 0.9 * len(self)
        return first if is_word.mean() > 0.5 or is_numbering else next(iter(texts), None)


def column_names(header: Iterable[str], source: Path) -> list[str]:
    """Tidy, distinct names. A column with none is called by its position."""
    names = [tidy(name) or f"column {position}" for position, name in enumerate(header, 1)]
    distinct = numbered_repeats(names)
    if renamed := [new for old, new in zip(names, distinct, strict=True) if old != new]:
        note(f"Some column names repeat in {source}; the later ones are called {listing(renamed)}.")
    return distinct


def _as_text(cells: pa.Array) -> pa.Array:
    if cells.type == TEXT:
        return cells
    if not is_plain(cells) and not _is_date(cells):
        return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], TEXT)
    if pa.types.is_floating(cells.type):  # Arrow writes a large whole number with an exponent
        with np.errstate(invalid="ignore"):
            values = cells.drop_null().to_numpy()
            if np.array_equal(values, values.astype(np.int64)):
                cells = cells.cast(pa.int64())
    return cells.cast(TEXT).fill_null("")


def _is_date(cells: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def _numbers_or_text(array: Any, what: str) -> pa.Array:
    """Dates, durations and nested values keep their own types."""
    if isinstance(array, np.ndarray) and not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    try:
        cells = (
            array.combine_chunks()
            if isinstance(array, pa.ChunkedArray)
            else pa.array(array, from_pandas=True)
        )
    except pa.ArrowException as error:
        raise ValueError(f"{what} holds neither numbers nor text: {error}") from error
    if cells.type == TEXT or not (is_plain(cells) or _is_date(cells) or pa.types.is_duration(cells.type)):
        with suppress(pa.ArrowException):
            return pc.utf8_trim_whitespace(cells.cast(TEXT).fill_null(""))
    return cells
