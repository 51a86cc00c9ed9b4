"""The orders in which a table's rows might be a time series: by a column of dates, or as they stand."""

import datetime
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tacitfit._dates import DateError, looks_like_dates, parse_dates
from tacitfit._features.levels import FactorsByName
from tacitfit._features.sampling.ids import MANY_VALUES

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
_DATE_PART = re.compile(r"\W\d\d")
_TIME_NAME = re.compile(r"year|yr|quarter|month|week|day|date|period|time|timestamp|t", re.IGNORECASE)
_MOST_DATES, _MOST_CATEGORIES = 3, 30  # columns that are tried
_SHORT_GAP = 0.1  # the quantile of the gaps that is one step
_MOST_STEPS = 16  # for each moment, so that bursts of events or a stray date make no endless clock


class Timeline(NamedTuple):
    times: np.ndarray
    series: np.ndarray | None

    def order(self) -> np.ndarray:
        """The rows of one series after another, each from first to last."""
        return np.lexsort([self.times] if self.series is None else [self.times, self.series])

    def ages(self) -> np.ndarray:
        """Return for the rows in `order` how many of their series come before them."""
        series = np.zeros(len(self.times), int) if self.series is None else np.sort(self.series)
        return np.arange(len(series)) - np.searchsorted(series, series)

    def take(self, rows: np.ndarray) -> "Timeline":
        return Timeline(self.times[rows], None if self.series is None else self.series[rows])


def as_dates(cells: pd.Series | pd.Index) -> pd.Index | None:
    """Return dates of any type, or that are written as text; None for anything else."""
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return pd.Index(cells)
    first = next((cell for cell in cells.array if pd.notna(cell) is True), None)
    if isinstance(first, datetime.date) or (isinstance(first, str) and _ISO_DATE.fullmatch(first)):
        return pd.to_datetime(pd.Index(cells, object), format="ISO8601", errors="coerce", utc=True)
    if isinstance(first, str) and _DATE_PART.search(first) and looks_like_dates(cells := pd.Series(cells)):
        with suppress(DateError):
            return pd.Index(parse_dates(cells))
    return None


def steps_of(moments: pd.Index) -> np.ndarray:
    """Number distinct, sorted moments by their usual gap. Absent ones leave gaps, so cycles stay in phase."""
    moments = moments if (dates := as_dates(moments)) is None else dates
    ticks = getattr(moments, "asi8", moments.to_numpy())
    if len(ticks) < 2 or ticks.dtype.kind not in "iuf" or not np.isfinite(ticks).all():
        return np.arange(len(ticks))
    gaps = np.diff(ticks).astype(float)
    step = max(np.quantile(gaps, _SHORT_GAP), gaps.mean() / _MOST_STEPS)
    return np.append(0, np.cumsum(np.maximum(np.rint(gaps / step), 1).astype(int)))


def dated_timelines(table: FactorsByName) -> Iterator[tuple[Hashable, Timeline]]:
    """Yield one for each column or index level of dates. A row with no date counts as the earliest.

    Numbers with a name such as "year" are dates too, if they tell apart the rows of each series.
    """
    found = (
        (name, cells if is_clock else as_dates(cells), is_clock) for name, cells, is_clock in _clocks(table)
    )
    for name, dates, is_clock in islice((each for each in found if each[1] is not None), _MOST_DATES):
        times, moments = pd.factorize(dates, sort=True)
        if len(moments) >= MANY_VALUES and np.mean(times < 0) < 0.5:
            series = stacked_series(table, times)
            if not is_clock or series is not None or len(moments) == len(times):
                yield name, Timeline(np.append(steps_of(moments) + 1, 0)[times], series)


def _clocks(table: FactorsByName) -> Iterator[tuple[Hashable, Any, bool]]:
    """Yield what may hold dates, and whether it is a number that is named like a time."""
    for name, cells in _labels(
        table, lambda name, kind: kind in "OM" or bool(_TIME_NAME.fullmatch(str(name)))
    ):
        is_number = cells.dtype.kind in "iuf"
        if not is_number or _TIME_NAME.fullmatch(str(name)):
            yield name, cells, is_number


def stacked_series(
    table: FactorsByName, times: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray | None:
    """Where rows share times, the groups or category that have each time at most once for each value."""
    if (count := len(pd.unique(times))) == len(times):
        return None
    fitting = (
        codes
        for codes in chain([] if groups is None else [groups], _categories(table, "OMiu"))
        if (codes.max() + 1) * count <= 2 * len(times) and pd.Index(times * len(times) + codes).is_unique
    )
    return next(fitting, None)


def undated_timeline(table: FactorsByName, rows: int) -> Timeline:
    """The order of the rows. It starts again with each value of a category by which they are sorted."""
    runs = [codes for codes in _categories(table, "OM") if (np.diff(codes) >= 0).all()]
    if not runs:
        return Timeline(np.arange(rows), None)
    series = max(runs, key=np.max)
    return Timeline(np.arange(rows) - np.searchsorted(series, series), series)


def _labels(
    table: FactorsByName, is_wanted: Callable[[Hashable, str], bool]
) -> Iterator[tuple[Hashable, Any]]:
    """Yield the index's levels, and the first columns that are wanted, by their name and kind of type."""
    if not isinstance(table.frame.index, pd.RangeIndex):
        for level in map(table.frame.index.get_level_values, range(table.frame.index.nlevels)):
            yield level.name or "the index", level
    wanted = (
        at for at, column in enumerate(zip(table.names, table.kinds, strict=True)) if is_wanted(*column)
    )
    for at in islice(wanted, _MOST_CATEGORIES):
        yield table.names[at], table.at(at).cells


def _categories(table: FactorsByName, kinds: str) -> Iterator[np.ndarray]:
    for _, cells in _labels(table, lambda _, kind: kind in kinds):
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        if 1 < len(values) <= len(codes) / 2:
            yield codes
