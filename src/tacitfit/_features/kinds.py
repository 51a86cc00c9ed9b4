"""What a DataFrame's column is to a model: numbers, categories, or something to leave out."""

import re
from collections.abc import Collection
from enum import Enum
from itertools import compress

import numpy as np
import pandas as pd

from tacitfit._dates import looks_like_dates
from tacitfit._features.frames import first_cell, parse_numbers, parse_values, style_of
from tacitfit._features.levels import EXACT_DIGITS, Factor, FactorsByName
from tacitfit._names import COUNTER_NAME, ID_NAME, SUBJECT_NAME
from tacitfit._numbers import FEW_VALUES, are_spoiled_numbers, has_leading_zero, is_scale_from_none

_DISTINCT_SHARE = 0.9  # of the rows; a column with more values than that names its rows
_LEAST_DENSITY = 0.5  # a counter keeps its name after some rows are dropped, but not most
_DIGIT = re.compile(r"\d")
_SENTENCE_WORDS = 4  # on average; names have fewer


class Kind(Enum):
    """The values of those that are left out finish the sentence "Left out ...: "."""

    NUMBERS = "numbers"
    CATEGORIES = "categories"
    BOOLEANS = "booleans"
    ID = "an id, not a measurement"
    COUNTER = "it only counts the rows"
    TEXT = "free text, which a model of numbers cannot use"
    DATES = "dates, which only a model with curves can use"
    NESTED = "lists or records, not single values"
    EMPTY = "no values"
    CONSTANT = "fewer than two values that repeat"


_HELD_IN_OBJECTS = {
    "boolean": Kind.BOOLEANS,
    "empty": Kind.EMPTY,
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], Kind.DATES),
}


def column_kinds(factors: FactorsByName, numeric: Collection[str] = ()) -> dict[str, Kind]:
    """Return each column's kind. Those in `numeric` are numbers, and so is a counter that stands alone."""
    kinds = {}
    for name, kind in zip(factors.names, factors.kinds, strict=True):
        is_plain = kind in "iuf" and not (SUBJECT_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(name))
        kinds[name] = Kind.NUMBERS if is_plain or name in numeric else kind_of(factors[name])
    if {Kind.NUMBERS, Kind.CATEGORIES, Kind.BOOLEANS}.isdisjoint(kinds.values()):
        return {name: Kind.NUMBERS if kind is Kind.COUNTER else kind for name, kind in kinds.items()}
    return kinds


def kind_of(factor: Factor) -> Kind:
    """Judge a column by its type, and then by its name and values. Numbers with stray words are an error."""
    cells, dtype = factor.cells, factor.cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Kind.CATEGORIES
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return Kind.DATES
    if dtype.kind in "bm":
        return Kind.BOOLEANS if dtype.kind == "b" else Kind.NUMBERS
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {cells.name!r} holds complex numbers.")
    if dtype.kind in "iuf":
        values = parse_numbers(cells)[0]
        return _kind_of_numbers(factor, values[~np.isnan(values)])
    if not isinstance(dtype, pd.StringDtype):
        if kind := _HELD_IN_OBJECTS.get(pd.api.types.infer_dtype(cells)):
            return kind
        if any(map(pd.api.types.is_list_like, cells.dropna().iloc[:1])):
            return Kind.NESTED
    if is_scale_from_none(factor.distinct):
        return Kind.CATEGORIES
    values, is_word = parse_values(factor.distinct, style_of(cells))
    known = np.repeat(values, factor.counts * ~np.isnan(values))
    return _kind_of_words(factor, known, is_word) if is_word.any() else _kind_of_numbers(factor, known)


def _kind_of_numbers(factor: Factor, known: np.ndarray) -> Kind:
    if not len(known):
        return Kind.EMPTY
    if (known % 1).any():
        return Kind.NUMBERS
    name, distinct = str(factor.name), factor.distinct
    is_distinct = len(distinct) > _DISTINCT_SHARE * len(known)
    if ID_NAME.search(name):
        return Kind.ID if is_distinct or len(distinct) > FEW_VALUES else Kind.CATEGORIES
    digits = (text for text in distinct if isinstance(text, str) and text.isdecimal())
    if any(has_leading_zero(text) or len(text) > EXACT_DIGITS for text in digits):
        return Kind.ID if is_distinct else Kind.CATEGORIES
    is_unnamed = name.lower() in ("column 1", "unnamed: 0", "index", "rownames") or name.startswith("__")
    if is_distinct and (is_unnamed or SUBJECT_NAME.fullmatch(name)):
        return Kind.ID
    is_dense = _LEAST_DENSITY * np.ptp(known) < len(known) == len(distinct) > 2
    return Kind.COUNTER if is_dense and COUNTER_NAME.fullmatch(name) else Kind.NUMBERS


def _kind_of_words(factor: Factor, known: np.ndarray, is_word: np.ndarray) -> Kind:
    """`is_word` is a mask of the distinct values."""
    name, distinct = str(factor.name), factor.distinct
    words = [str(value) for value in compress(distinct, is_word)]
    if any(map(_DIGIT.search, words)) and looks_like_dates(factor.cells):
        return Kind.DATES
    if are_spoiled_numbers(name, known, words, factor.counts[is_word].sum()):
        raise ValueError(
            f"{first_cell(factor.cells, factor.by_row(is_word))}, which is not a plain number. "
            "Correct it, or make it NaN. "
            'If the column is not a measurement, use astype("category") or drop it.'
        )
    if ID_NAME.search(name) and len(distinct) > FEW_VALUES:
        return Kind.ID
    if len(distinct) <= max(_DISTINCT_SHARE * factor.counts[:-1].sum(), 2):
        return Kind.CATEGORIES
    n_words = np.mean([len(str(text).split()) for text in distinct[:100]])
    return Kind.TEXT if n_words >= _SENTENCE_WORDS else Kind.ID
