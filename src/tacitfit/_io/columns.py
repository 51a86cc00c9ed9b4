"""The type of a column: numbers, dates, durations, true and false, or text, and which cells are holes."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tacitfit._dates import DateError, looks_like_dates, parse_dates, parse_durations
from tacitfit._numbers import MISSING_WORDS, NumberStyle, is_plain, text_lengths

TEXT = pa.large_string()
_EXACT_WHOLE_NUMBERS = 2.0**53
_BATCH_COLUMNS, _BATCH_CELLS = 200, 100_000  # read in one call, which costs more than a short column does
_MAY_BE_VALUES = frozenset({"na", "n/a", "null"})  # North America, not applicable, a null allele
_MAY_BE_HOLES = frozenset({".", "..", "\\n", "n.a."})  # as Stata, the World Bank and MySQL write them
_LONGEST_MARK = max(map(len, MISSING_WORDS | _MAY_BE_HOLES))


class HoleWords:
    """Which words mark a hole in a file's text columns, judged by how its other columns mark theirs.

    With no columns to judge by, as in a format that has a null of its own, only an empty cell is a hole.
    """

    def __init__(self, columns: Sequence[pa.Array] = (), style: NumberStyle | None = None) -> None:
        self._columns, self._style = columns, style or NumberStyle()

    def among(self, texts: Sequence[str], levels: Collection[str] | None = None) -> np.ndarray:
        """A mask of the holes. If a model's `levels` are given, they alone say which words are values."""
        words = np.array([text.lower() for text in texts], object)
        marks = MISSING_WORDS if self._columns else frozenset({""})
        if levels is not None:
            marks -= {level.lower() for level in levels if level}
        elif self._columns and not _MAY_BE_VALUES.isdisjoint(words) and self._in_use:
            marks -= _MAY_BE_VALUES - self._in_use
        if self._columns and not _MAY_BE_HOLES.isdisjoint(words):
            marks |= (_MAY_BE_HOLES & self._in_use) - set(levels or ())
        return np.array([word in marks for word in words], bool)

    @cached_property
    def _in_use(self) -> set[str]:
        """The marks in the columns of numbers, and the empty cell if any column has one."""
        marks: set[str] = set()
        for cells in self._columns:
            short = cells.filter(text_lengths(cells) <= _LONGEST_MARK).unique().to_pylist()
            found = {text.lower() for text in short} & (MISSING_WORDS | _MAY_BE_HOLES)
            if found - marks - {""}:
                values, is_word = self._style.read_column(cells)
                if np.sum(~np.isnan(values)) <= is_word.sum():
                    found -= _MAY_BE_VALUES | _MAY_BE_HOLES
            marks |= found
        return marks


def plain_numbers(columns: Mapping[str, pa.Array], style: NumberStyle) -> dict[str, np.ndarray]:
    """Read at once the columns that plainly hold numbers. Any that needs a closer look is left out."""
    n_rows = max(map(len, columns.values()), default=0)
    step = int(np.clip(_BATCH_CELLS // max(n_rows, 1), 1, _BATCH_COLUMNS))
    by_type: dict[Any, list[str]] = {}
    for name, cells in columns.items():
        by_type.setdefault(cells.type, []).append(name)
    found: dict[str, np.ndarray] = {}
    for names in by_type.values():
        for start in range(0, len(names) if is_plain(columns[names[0]]) and step > 1 else 0, step):
            batch = names[start : start + step]
            cells = pa.concat_arrays([columns[name] for name in batch])
            with suppress(pa.ArrowInvalid):
                block = style.without_marks(style.read_plain(cells)).reshape(len(batch), n_rows)
                is_plain_column = ~_may_mislead(cells, block)
                found |= {batch[index]: block[index] for index in np.flatnonzero(is_plain_column).tolist()}
    return found


def _may_mislead(cells: pa.Array, block: np.ndarray) -> np.ndarray:
    """For each row of `block`, whether it is empty, or may hold ids, infinity or thousands marks."""
    sizes = np.abs(block)
    is_doubtful = ~(np.fmax.reduce(sizes, axis=1) < _EXACT_WHOLE_NUMBERS)
    if cells.type == TEXT:
        has_fraction = sizes > np.floor(sizes)
        is_doubtful |= _has_leading_zero(cells).reshape(block.shape).any(axis=1)
        is_doubtful |= (
            has_fraction.any(axis=1)
            & ~(has_fraction & (sizes < 1)).any(axis=1)
            & (np.fmax.reduce(sizes * ~has_fraction, axis=1) > 5 * np.fmin.reduce(sizes, axis=1))
        )
    return is_doubtful


def _has_leading_zero(cells: pa.Array) -> np.ndarray:
    starts = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :][: len(cells)]
    text = np.frombuffer(cells.buffers()[2] or b" ", np.uint8)
    first, second = text.take(starts, mode="clip"), text.take(starts + 1, mode="clip")
    return (text_lengths(cells) > 1) & (first == ord("0")) & (second >= ord("0")) & (second <= ord("9"))


def are_codes(cells: pa.Array, values: np.ndarray) -> bool:
    """Whether whole numbers would lose something as floats: their leading zeros, or their last digits."""
    known = values[~np.isnan(values)]
    if pa.types.is_floating(cells.type) or not len(known) or (known != np.floor(known)).any():
        return False
    is_long = np.abs(values) >= _EXACT_WHOLE_NUMBERS
    if cells.type != TEXT:
        return bool(is_long.any())
    suspects = cells.filter(is_long | _has_leading_zero(cells))
    return bool(pc.any(pc.match_substring_regex(suspects, r"^-?\d+$")).as_py())


def typed_words(cells: pd.Series) -> pd.Series:
    """Read text as booleans, durations or dates if every cell is one. Other text stays as it is."""
    known = cells.dropna()
    if len(known) and known.iloc[0].lower() in ("true", "false"):
        truth = cells.str.lower().map({"true": True, "false": False})
        if truth.count() == len(known):
            return truth.astype(bool if len(known) == len(cells) else "boolean")
    if looks_like_dates(known):
        with suppress(DateError):  # whoever uses the column as times reports the cause
            return parse_dates(cells)
    durations = parse_durations(cells)
    return cells if durations is None else durations


def declared_values(cells: pa.Array) -> pd.Series:
    """A column that its file declares to be dates, durations, or nested values."""
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.duration("us"), safe=False).to_pandas()
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False).to_pandas()
    return pd.Series(cells.to_pylist(), dtype=object)
