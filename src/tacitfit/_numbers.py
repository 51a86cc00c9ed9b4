"""Numbers as people write them: decimal commas, thousands marks, currency signs, missing-value words."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tacitfit._dates import looks_like_dates
from tacitfit._names import ID_NAME
from tacitfit._notes import note

MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?"})
# Among numbers these can only mean "no value"; among words they may be categories.
_MISSING_NUMBERS = MISSING_WORDS | {"none", "n.a.", "\\n", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_SPREADSHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"})
_UNIT = re.compile("[$€£¥₹%]")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+\.?[0-9]*")
_SEARCHED_CELLS, _EVIDENCE_CELLS = 20_000, 500
_TRIED_CELLS = 1000
# A number with something attached, such as "12 kg", "(3.5)" or "<0.1", or in another style.
_MEASUREMENT = re.compile(r"[^\w]{0,3}\d[\d.,' ]*(e[+-]?\d+)?\s?[^\d\s]{0,8}[23]?")
FEW_VALUES = 12  # so few distinct values, such as "1st" and "2nd" or the ids of five stores, are categories
_SAMPLED_WORDS = 1000


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    missing: Sequence[str] = ()  # the user's own marks for a missing value
    is_guessed: bool = False  # the decimal mark was not named by the user
    has_null: bool = False  # the format has a null of its own, so words such as NA are no marks

    def read(self, text: str) -> float | None:
        """The cell's number, NaN if it marks a missing value, or None if it is a word."""
        if self.decimal == "." and _PLAIN_NUMBER.fullmatch(text) and not self.missing:
            return float(text)
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").lower()
        if text in self._missing_marks:
            return math.nan
        if text.lstrip("+-") in ("inf", "infinity", "∞"):
            return math.inf
        digits = _UNIT.sub("", text, count=1).strip()
        if not _PATTERNS[self.decimal].fullmatch(digits):
            return None
        return float(digits.translate(_TO_PYTHON[self.decimal])) / (100 if "%" in text else 1)

    def is_number(self, text: str) -> bool:
        value = self.read(text)
        return value is not None and not math.isnan(value)

    def is_word(self, text: str) -> bool:
        return self.read(text) is None

    def is_named_missing(self, text: str) -> bool:
        """Whether the cell is one of the user's own marks for a missing value."""
        return text in self.missing or self.read(text) in self.missing_values

    def read_column(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number, or NaN, and a mask of the cells that are words."""
        if not is_plain(cells):
            return np.full(len(cells), np.nan), np.ones(len(cells), bool)
        try:
            values, is_word = self.read_plain(cells), np.zeros(len(cells), bool)
        except pa.ArrowInvalid:
            values, is_word = self._read_each_spelling(cells)
        return self.without_marks(values), is_word

    def without_marks(self, values: np.ndarray) -> np.ndarray:
        """NaN in place of the numbers that the user named as missing."""
        return np.where(np.isin(values, self.missing_values), np.nan, values) if self.missing else values

    def doubtful_thousands(self, cells: pa.Array, values: np.ndarray) -> np.ndarray:
        """A mask of the cells such as 3.449 in a column that is otherwise like 293 and 870, or of none."""
        sizes = abs(values)
        has_fraction = sizes > np.floor(sizes)
        if self.is_guessed and has_fraction.any() and not (has_fraction & (sizes < 1)).any():
            whole = np.unique(sizes[~has_fraction & (sizes > 0)])
            if (
                len(whole) > 1
                and whole[-1] < 1000
                and np.median(whole) > 5 * np.median(sizes[has_fraction][:1000])
            ):
                pattern = rf"^\D*[1-9]\d?\d?[{self.decimal}]\d{{3}}\D*$"
                if pc.all(pc.match_substring_regex(cells.filter(has_fraction), pattern)).as_py():
                    return has_fraction
        return np.zeros(len(values), bool)

    def read_plain(self, cells: pa.Array) -> np.ndarray:
        """Read cells that hold only plain numbers and holes, quickly. Any other raises ArrowInvalid."""
        if pa.types.is_large_string(cells.type):
            if self.has_null and pc.match_substring(cells, "n", ignore_case=True).true_count:
                raise pa.ArrowInvalid("NA and NaN are words here.")
            cells = _with_null_blanks(cells)
            if self.decimal == ",":  # a thousands point must fail the cast
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
            if len(cells) > _TRIED_CELLS:  # a cast is slow to fail, since it goes on to the end
                cells[:_TRIED_CELLS].cast(pa.float64())
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def _read_each_spelling(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        coded = cells.dictionary_encode()
        spellings = coded.dictionary.to_pylist()
        values = [self.read(text) for text in spellings]
        is_word = np.array([value is None for value in values])
        values_array = np.array(values, dtype=float)
        units = np.array(["".join(_UNIT.findall(text)) for text in spellings])
        used = set(units[np.nan_to_num(values_array) != 0])
        if len(used - {""}) > 1 or used == {"", "%"}:  # 5% beside 5, or $5 beside €5, share no scale
            is_word |= units != ""
        codes = coded.indices.to_numpy()
        return np.where(is_word, np.nan, values_array)[codes], is_word[codes]

    @cached_property
    def _missing_marks(self) -> frozenset[str]:
        usual = frozenset({""}) if self.has_null else _MISSING_NUMBERS | _SPREADSHEET_ERRORS
        return usual | {mark.lower() for mark in self.missing}

    @cached_property
    def missing_values(self) -> list[float]:
        values = []
        for mark in self.missing:
            with suppress(ValueError):
                values.append(float(mark.replace(",", ".")))
        return values


def _with_null_blanks(cells: pa.Array) -> pa.Array:
    """Make nulls of the empty cells and of NA, with no copy of the text."""
    lengths = text_lengths(cells)
    is_blank, short = lengths == 0, np.flatnonzero(lengths == len("NA"))
    is_blank[short] = pc.equal(cells.take(short), "NA").fill_null(False) if len(short) else False
    if not is_blank.any():
        return cells
    _, offsets, text = cells.buffers()
    is_valid = pa.py_buffer(np.packbits(~is_blank, bitorder="little"))
    return pa.Array.from_buffers(cells.type, len(cells), [is_valid, offsets.slice(8 * cells.offset), text])


def text_lengths(cells: pa.Array) -> np.ndarray:
    """In bytes, straight from the offsets, which is several times quicker than asking Arrow."""
    return np.diff(np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :][: len(cells) + 1])


def is_plain(cells: pa.Array) -> bool:
    """Whether the cells are numbers or text, and not lists, records or bytes."""
    return (
        cells.type == pa.large_string() or pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    )


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`: 3, not 3.0."""
    return repr(float(value) + 0.0).removesuffix(".0")


def has_leading_zero(text: str) -> bool:
    return len(text) > 1 and text[0] == "0" and text.isdecimal()


def is_scale_from_none(distinct: Collection[object]) -> bool:
    """Whether these values are such as none, 1, 2 and 3, where "none" is an answer and no hole."""
    return len(distinct) <= FEW_VALUES and any(str(value).strip().lower() == "none" for value in distinct)


def are_spoiled_numbers(name: str, known: np.ndarray, distinct: Sequence[str], n_words: int) -> bool:
    """Whether a column with these numbers, and `n_words` cells of these words, is a spoiled measurement."""
    n_filled, n_distinct = len(known) + n_words, len(np.unique(known)) + len(distinct)
    if ID_NAME.search(name) and n_distinct > FEW_VALUES:
        return False
    if len(known) >= n_words or len(distinct) < n_distinct / 2:
        return True
    sample = distinct[:_SAMPLED_WORDS]
    is_varied = n_distinct > min(FEW_VALUES, n_filled / 2)
    has_units = sum(bool(_MEASUREMENT.fullmatch(word)) for word in sample) > len(sample) / 2
    return is_varied and has_units and not looks_like_dates(pd.Series(sample))


def find_decimal_mark(cells: pa.Array, separator: str, source: object) -> str:
    """The mark that the file's own numbers show. 1,234 and 1.234 show nothing."""
    sample = cells.take(np.linspace(0, len(cells) - 1, min(len(cells), _SEARCHED_CELLS), dtype=int))
    sample = sample.filter(pc.match_substring_regex(sample, "[.,]"))
    sample = sample.unique()
    sample = sample[:: len(sample) // _EVIDENCE_CELLS + 1]
    point, comma = NumberStyle("."), NumberStyle(",")
    votes: Counter[str] = Counter()
    doubtful = None
    for text in sample.to_pylist():
        as_point, as_comma = point.is_number(text), comma.is_number(text)
        if as_point != as_comma:
            votes["." if as_point else ","] += 1
        elif as_point and (separator == ";" or ("," in text and separator != ",")):
            doubtful = text
    if votes[","] > votes["."]:
        note(f"Read the commas in the numbers of {source} as decimal marks (--decimal sets this).")
        return ","
    if doubtful and not votes:
        raise ValueError(
            f"In {source}, {doubtful!r} could have a decimal mark or a thousands mark. "
            "Say which mark is the decimal one: --decimal . or --decimal ,"
        )
    return "."
