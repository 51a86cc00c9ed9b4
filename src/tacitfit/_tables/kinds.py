"""What a column is: numbers, categories, ids, dates or nothing. A doubtful column is an error."""

import re
from enum import Enum

import numpy as np

from tacitfit._notes import note
from tacitfit._tables.numbers import has_leading_zero
from tacitfit._tables.table import Table

_ID_SHARE = 0.9
_ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
_ROW_NUMBER_NAME = re.compile(r"column 1|unnamed: 0|index|rownames|__index_level_0__", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[ -]{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T].*)?",
    re.IGNORECASE,
)
# A number with something attached, such as "12 kg", "(3.5)" or "<0.1", or in another style.
_MEASUREMENT = re.compile(r"[^\w]{0,3}\d[\d.,' ]*(e[+-]?\d+)?\s?[^\d\s]{0,8}[23]?")
_FEW_VALUES = 12
_DAY_NUMBERS = (36_526, 49_310)  # 2000 to 2035, as a spreadsheet counts days


class Kind(Enum):
    """The values finish the sentence "Left out ...: "."""

    NUMBERS = "numbers"
    CATEGORIES = "categories"
    BOOLEANS = "booleans"
    ID = "an id, not a measurement"
    DATES = "dates, which a model of numbers cannot use"
    EMPTY = "no values"


def kind_of(table: Table, name: str, way_out: str = "--categorical or --drop") -> Kind:
    values, is_word = table.parse(name)
    known = values[~np.isnan(values)]
    if not is_word.any():
        return _kind_of_numbers(table, name, known)
    spellings, codes = table.spellings(name)
    words = [spellings[code] for code in np.unique(codes[is_word])]
    n_filled, n_distinct = len(known) + is_word.sum(), len(np.unique(known)) + len(words)
    if _ID_NAME.search(name) and n_distinct > _FEW_VALUES:
        return Kind.ID
    if _mostly(_DATE, words) and len(known) < is_word.sum():
        return Kind.DATES
    is_varied = n_distinct > min(_FEW_VALUES, n_filled / 2)
    is_numeric = len(known) >= is_word.sum() or len(words) < n_distinct / 2
    if is_numeric or (is_varied and _mostly(_MEASUREMENT, words)):
        raise ValueError(
            f"{table.not_a_number(name, is_word)} If the column is not a measurement, use {way_out}."
        )
    return Kind.ID if n_distinct > _ID_SHARE * n_filled and n_distinct > 2 else Kind.CATEGORIES


def _kind_of_numbers(table: Table, name: str, known: np.ndarray) -> Kind:
    if not len(known):
        return Kind.EMPTY
    if (known % 1).any():
        return Kind.NUMBERS
    n_distinct = len(np.unique(known))
    is_distinct = n_distinct > _ID_SHARE * len(known)
    if _ID_NAME.search(name) or (is_distinct and _ROW_NUMBER_NAME.fullmatch(name)):
        return Kind.ID
    if table.is_text(name) and any(map(has_leading_zero, table.spellings(name)[0])):
        return Kind.ID if is_distinct else Kind.CATEGORIES
    if n_distinct > _FEW_VALUES and _DAY_NUMBERS[0] <= known.min() and known.max() <= _DAY_NUMBERS[1]:
        note(f"{name!r} may hold a spreadsheet's day numbers, that is, dates. It was read as plain numbers.")
    return Kind.NUMBERS


def _mostly(pattern: re.Pattern[str], words: list[str]) -> bool:
    sample = words[:1000]
    return sum(bool(pattern.fullmatch(word)) for word in sample) > len(sample) / 2
