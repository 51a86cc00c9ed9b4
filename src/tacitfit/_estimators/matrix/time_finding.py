"""Finding a DataFrame's times, and the columns or index levels that tell its series apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, combinations, islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._dates import looks_like_dates
from tacitfit._estimators.matrix.time_axis import (
    CALENDAR,
    Source,
    TimeAxis,
    as_numbers,
    is_typed_time,
    repeats_too_often,
    series_codes,
)
from tacitfit._features.frames import source_of
from tacitfit._features.terms import listed
from tacitfit._lowrank.filling.timeline import Times, usual_step
from tacitfit._names import COUNTER_NAME, ID_NAME, Names
from tacitfit._notes import option
from tacitfit._selection.one_standard_error import choose_simplest

_TIME_NAME = re.compile(
    r"(.*[\W_])?(date|datetime|time|timestamp)|date[\W_].*|day|week|month|quarter|year|period", re.I
)
_CLOCK_NAME = re.compile(r"time|clock|hour|hr|hh", re.IGNORECASE)
# A spreadsheet's numbers for the days of 1954 to 2119.
_DAY_NUMBERS = 20_000, 80_000
# Numbers are times by their name only if this share of their steps are equal. Survival times are not.
_EVEN_SHARE = 0.8
# Any measurement with enough values tells rows apart. Numbers name series only if these have most times.
_NUMBERED_COVERAGE = 0.5
_MOST_COLUMNS, _MOST_PAIRED, _MOST_ROWS = 50, 8, 2000  # these settle it, at far less than the cost of a fit
_AS_THEY_STAND = Source(None, 0, "typed")


def find_time_axis(frame: pd.DataFrame, ordered: bool | str, series: Any = None) -> TimeAxis | None:
    """Find the axis that `ordered` asks for, in a frame whose columns have text names."""
    is_required, named = ordered != "auto", tuple(_named(frame, name) for name in listed(series))
    found = list(_timed_sources(frame, ordered, named))
    dated = [
        each
        for each in found
        if not _is_clock(each[1]) and (each[1].dtype.kind != "m" or each[0].level is not None)
    ]
    clocks = [each for each in found if _is_clock(each[1])]
    # A column of durations is a measurement, unless it completes a column of dates.
    timed = dated or [
        each
        for each in clocks
        if each[0].level is not None or (ordered == "auto" and _CLOCK_NAME.fullmatch(each[0].name or ""))
    ]
    if ordered == "index" and not any(source.level is not None for source, _ in found):
        return TimeAxis(Source(None, 0, "numbers"))  # which refuses the frame
    calendar = () if any(isinstance(stamps, pd.DatetimeIndex) for _, stamps in found) else _calendar(frame)
    if calendar and (ordered == "auto" or calendar[0].level is not None):
        timed = [(calendar[0], TimeAxis(calendar[0], calendar=calendar[1:]).stamps(frame))]
    else:
        calendar = ()
    if not timed:
        return TimeAxis(_AS_THEY_STAND, series=named) if is_required or named else None
    time, stamps = timed[0]
    if ordered == "index" and time.level is None and not _are_repeated_days(stamps):
        time, stamps = found[0]
    axis = TimeAxis(time, None, named, is_required or bool(named), calendar=calendar[1:])
    if clocks and _are_repeated_days(stamps):
        axis = replace(axis, clock=clocks[0][0])
    return axis if named else replace(axis, series=_find_series(frame, axis))


def neighbour_correlation(values: np.ndarray, times: Times | None = None) -> float:
    """Return the rank correlation of cells with the row before, or 0 unless it predicts better than none."""
    ranks = pd.DataFrame(values[:_MOST_ROWS, :_MOST_COLUMNS]).rank(pct=True)
    scores = (ranks - ranks.mean()).to_numpy()
    is_pair = ~np.isnan(scores[1:] + scores[:-1])
    if times is not None:
        is_pair &= (np.diff(times.series[:_MOST_ROWS]) == 0)[:, None]
    now, last = (np.where(is_pair, each, 0) for each in (scores[1:], scores[:-1]))
    if not last.any():
        return 0.0
    slope = float(np.vdot(now, last) / np.vdot(last, last))
    return slope * choose_simplest([np.sum((now - each * last) ** 2, axis=1) for each in (0, slope)])


def measurements(frame: pd.DataFrame, axis: TimeAxis) -> np.ndarray:
    """Return the first columns of numbers that are no part of the axis, and no ids."""
    taken = {source.name for source in axis.sources}
    names = (
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind in "biuf"
        and name not in taken
        and not (ID_NAME.search(name) or COUNTER_NAME.fullmatch(name))
    )
    return frame[list(islice(names, _MOST_COLUMNS))].to_numpy(float, na_value=np.nan)


def _levels(frame: pd.DataFrame) -> list[Source]:
    return [
        Source(name if name is None else str(name), level) for level, name in enumerate(frame.index.names)
    ]


def _calendar(frame: pd.DataFrame) -> tuple[Source, ...]:
    """Return the numbers that are named year and month, and day if there is one, or else nothing."""
    columns = [Source(name, None) for name in frame.columns if name.lower() in CALENDAR]
    named = {str(each.name).lower(): replace(each, form="numbers") for each in (*columns, *_levels(frame))}
    parts: Any = tuple(named[name] for name in takewhile(named.__contains__, CALENDAR))
    is_whole = len(parts) > 1 and all(each.cells(frame).dtype.kind in "iuf" for each in parts)
    return (
        parts
        if is_whole and TimeAxis(parts[0], calendar=parts[1:]).stamps(frame).notna().mean() > 0.5
        else ()
    )


def _named(frame: pd.DataFrame, name: Any) -> Source:
    levels = {each.name: each for each in _levels(frame) if each.name is not None}
    found = Names([*frame.columns, *levels], source_of(frame)).find(str(name), option("series", "--series"))
    return Source(found, None) if found in frame.columns else levels[found]


def _timed_sources(
    frame: pd.DataFrame, ordered: bool | str, series: tuple[Source, ...]
) -> Iterator[tuple[Source, pd.Index]]:
    """Yield what holds times, and those times: the index first, from its last level, and then the columns."""
    columns = (
        Source(name, None)
        for name, dtype in frame.dtypes.items()
        if dtype.kind not in "biuf" or _TIME_NAME.fullmatch(name) or _CLOCK_NAME.fullmatch(name)
    )
    levels = sorted(_levels(frame), key=lambda each: (is_typed_time(each.cells(frame)), each.level))[::-1]
    is_asked = ordered == "index"
    for source in chain(levels, islice(columns, _MOST_COLUMNS)):
        if source in series:
            continue
        is_asked &= source.level is not None
        source = replace(source, form=_form(source.cells(frame), source.name or "", is_asked))
        if source.level is None and source.form == "numbers" and ordered != "auto" and not series:
            continue  # such as a month, among rows that are consecutive
        with suppress(*([] if is_asked else [ValueError])):  # such as dates that may be day or month first
            if source.form != "labels" and (stamps := source.times(frame)) is not None:
                is_trusted = source.level is not None and ordered != "auto"
                if is_trusted or not stamps.hasnans or (ordered == "auto" and stamps.isna().mean() < 0.5):
                    is_asked = False
                    yield source, stamps


def _form(cells: pd.Series, name: str, is_asked: bool) -> Any:
    if cells.dtype.kind not in "iuf":
        return "written"
    values, is_named = np.unique(cells.dropna().to_numpy(float)), bool(_TIME_NAME.fullmatch(name))
    if not len(values) or not (is_asked or is_named or _CLOCK_NAME.fullmatch(name)):
        return "labels"
    if looks_like_dates(cells):
        return "written"
    if _DAY_NUMBERS[0] < values[0] and values[-1] < _DAY_NUMBERS[1] and (is_named or not cells.is_unique):
        return "day numbers"
    if _CLOCK_NAME.fullmatch(name) and values[0] >= 0 and values[-1] <= 24 and 2 * len(values) <= len(cells):
        return "day fractions" if values[-1] < 1 else "hours"
    steps = np.diff(values)
    is_even = len(steps) > 1 and np.mean(np.isclose(steps, usual_step(steps), rtol=0.01)) >= _EVEN_SHARE
    return "numbers" if is_asked or (is_named and is_even) else "labels"


def _is_clock(stamps: pd.Index) -> bool:
    return (
        stamps.dtype.kind == "m" and pd.Timedelta(0) <= stamps.min() and stamps.max() <= pd.Timedelta(days=1)
    )


def _are_repeated_days(stamps: pd.Index) -> bool:
    known = stamps.dropna()
    return isinstance(known, pd.DatetimeIndex) and known.is_normalized and not known.is_unique


def _find_series(frame: pd.DataFrame, axis: TimeAxis) -> tuple[Source, ...]:
    """Return the labels, or else the pair of them, that makes the fewest series in which no time repeats."""
    moments, taken = as_numbers(axis.stamps(frame)), [(each.name, each.level) for each in axis.sources]
    levels = [each for each in _levels(frame) if (each.name, each.level) not in taken]
    choices: list[list[tuple[Source, ...]]] = [[tuple(levels)]] if levels and frame.index.nlevels > 1 else []
    if repeats_too_often(moments):
        columns = (Source(name, None) for name in frame.columns if (name, None) not in taken)
        labels = [
            each
            for each in (*levels, *islice(columns, _MOST_COLUMNS))
            if _may_name_series(each, frame, moments)
        ]
        choices += [[(each,) for each in labels], list(combinations(labels[:_MOST_PAIRED], 2))]
    for alternatives in choices:
        counts = {}
        for sources in alternatives:
            codes, names = series_codes(frame, sources)
            if 2 * len(names) <= len(frame) and not repeats_too_often(moments, codes):
                counts[sources] = len(names)
        if counts:
            return min(counts, key=counts.__getitem__)
    return ()


def _may_name_series(source: Source, frame: pd.DataFrame, moments: np.ndarray) -> bool:
    cells = source.cells(frame)
    assert cells is not None
    if cells.dtype.kind not in "iuf":
        return not is_typed_time(cells) and not cells.iloc[:1].map(pd.api.types.is_list_like).any()
    if cells.hasnans or _TIME_NAME.fullmatch(source.name or ""):
        return False
    has_most_times = _NUMBERED_COVERAGE * cells.nunique() * len(pd.unique(moments)) <= len(cells)
    return has_most_times or source.level is not None or bool(ID_NAME.search(source.name or ""))
