"""What a column is: numbers, categories, ids, dates or nothing. A doubtful column is an error."""

import re
from collections.abc import Collection, Iterable
from enum import Enum

import numpy as np
import pandas as pd

from tacitfit._features import kinds as judged
from tacitfit._io.table import Table
from tacitfit._notes import listing, note
from tacitfit._numbers import has_leading_zero, is_plain

_ID_SHARE = 0.9
_ID_NAME = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
_ROW_NUMBER_NAME = re.compile(
    r"column 1|unnamed: 0|index|rownames|__(index_level_0|null_dask_index)__", re.IGNORECASE
)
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
    COUNTER = "it only counts the rows. If that is a real trend, put it back with --numeric"
    NESTED = "lists or records, not single values"
    EMPTY = "no values"


def sort_columns(
    table: Table,
    names: Iterable[str],
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    wanted: Collection[str] = (),
    way_out: str = "--categorical or --drop",
) -> dict[str, Kind]:
    """Each column's kind. A counter is a measurement if it is `wanted`, or if there is no other column."""
    if both := [name for name in numeric if name in categorical]:
        raise ValueError(f"{listing(both)} cannot be both --numeric and --categorical.")
    declared = dict.fromkeys(categorical, Kind.CATEGORIES) | dict.fromkeys(numeric, Kind.NUMBERS)
    kinds = {name: declared.get(name) or kind_of(table, name, way_out) for name in names}
    if {Kind.NUMBERS, Kind.CATEGORIES}.isdisjoint(kinds.values()):
        wanted = kinds
    return kinds | {name: Kind.NUMBERS for name in wanted if kinds.get(name) is Kind.COUNTER}


def kind_of(table: Table, name: str, way_out: str = "--categorical or --drop") -> Kind:
    if not is_plain(table.columns[name]):
        return Kind.NESTED
    if name in table.categorical:
        return Kind.CATEGORIES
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
    if (known != np.round(known)).any():
        return Kind.NUMBERS
    n_distinct = len(np.unique(known))
    is_distinct = n_distinct > _ID_SHARE * len(known)
    if _ID_NAME.search(name) or (is_distinct and _ROW_NUMBER_NAME.fullmatch(name)):
        return Kind.ID
    if table.is_text(name) and any(map(has_leading_zero, table.spellings(name)[0])):
        return Kind.ID if is_distinct else Kind.CATEGORIES
    if (
        table.is_file
        and len(known) == len(table)
        and judged.kind_of(pd.Series(known, name=name)) is judged.Kind.COUNTER
    ):
        return Kind.COUNTER
    if n_distinct > _FEW_VALUES and _DAY_NUMBERS[0] <= known.min() and known.max() <= _DAY_NUMBERS[1]:
        note(f"{name!r} may hold a spreadsheet's day numbers, that is, dates. It was read as plain numbers.")
    return Kind.NUMBERS


def _mostly(pattern: re.Pattern[str], words: list[str]) -> bool:
    sample = words[:1000]
    return sum(bool(pattern.fullmatch(word)) for word in sample) > len(sample) / 2
