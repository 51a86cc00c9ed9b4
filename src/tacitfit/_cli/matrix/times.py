"""The column of a table that gives each row's time."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tacitfit._cli.matrix.categories import is_missing
from tacitfit._io.table import Table
from tacitfit._notes import note

# A log's dates rise at this share of its rows or more. A clock that is put back repeats a few.
_IN_ORDER = 0.95
# Fewer dates can rise by chance, and teach no dynamics.
_FEWEST_DATES = 12
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?")
_PACKED_FORMAT = "%Y%m%d%H%M%S"
_YEAR_FIRST = re.compile(r"\d{4}\D")
# Forms that pandas guesses no format for: two-digit years, and a clock alone.
_DAY_ORDERS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%m-%d-%y", "%d-%m-%y", "%d-%b-%y", "%b-%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def read_times(table: Table, name: str) -> pd.Index:
    """Dates, or plain numbers."""
    if (is_empty := is_missing(table, name)).any():
        raise ValueError(f"{table.cell(name, is_empty)}, but every row needs a time.")
    texts, (numbers, is_word) = table.text(name), table.parse(name)
    if not is_word.any():
        if all(map(_PACKED_DATE.fullmatch, texts)):  # such as 20240131, whose next day is not one more
            dates = _parsed(texts, _PACKED_FORMAT[: len(texts[0]) - 2])
            if not dates.hasnans:
                return dates.tz_localize(None)
        return pd.Index(numbers if (numbers % 1).any() else numbers.astype(np.int64))
    dates = _likeliest(texts)
    if dates.hasnans:
        raise ValueError(
            f"{table.cell(name, dates.isna())}, which is neither a number nor a date like the others."
        )
    return dates.tz_localize(None)


def find_times(table: Table, names: Iterable[str]) -> str | None:
    """The first of these columns whose dates rise, or fall, from row to row."""
    for name in names:
        try:
            times = read_times(table, name)
        except ValueError:
            continue
        if not isinstance(times, pd.DatetimeIndex) or len(times) < _FEWEST_DATES:
            continue
        steps = np.diff(times.asi8)
        if min(max(np.mean(steps > 0), np.mean(steps < 0)), times.nunique() / len(times)) >= _IN_ORDER:
            note(f"Filled along the dates in {name!r}, since the rows follow them (--no-time overrules).")
            return name
    return None


def _likeliest(texts: np.ndarray) -> pd.DatetimeIndex:
    """The reading that takes most cells. Where day and month could swap, the one with the evenest steps."""

    def faults(dates: pd.DatetimeIndex) -> tuple[int, float]:
        steps = np.diff(np.unique(dates.dropna().as_unit("us").asi8))
        return int(dates.isna().sum()), steps.max() / np.median(steps) if len(steps) else 1

    return min((_parsed(texts, form) for form in _formats(texts[0])), key=faults)


def _formats(text: str) -> Iterator[str]:
    yield "ISO8601"
    with warnings.catch_warnings(action="ignore"):  # that the day cannot come first
        orders = [False] if _YEAR_FIRST.match(text) else [False, True]
        guesses = [guess_datetime_format(text, dayfirst=order) for order in orders]
    yield from filter(None, dict.fromkeys(guesses))
    others = [day + clock for day in _DAY_ORDERS for clock in _CLOCKS] + [clock[1:] for clock in _CLOCKS[1:]]
    yield from (form for form in others if not _parsed([text], form).hasnans)


def _parsed(texts: Iterable[str], form: str) -> pd.DatetimeIndex:
    return pd.to_datetime(pd.Index(texts, object), format=form, errors="coerce", utc=True)
