"""Where a DataFrame keeps its rows' times and, if it stacks several series, what tells them apart."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from tacitfit._dates import DateError, looks_like_dates, parse_dates, parse_durations
from tacitfit._features.frames import first_cell, source_of, style_of
from tacitfit._features.levels import spelling
from tacitfit._lowrank.filling.timeline import Times
from tacitfit._notes import option
from tacitfit._storage.records import storable

Form = Literal["labels", "typed", "written", "numbers", "day numbers", "hours", "day fractions"]
"""Times are "typed" if pandas holds them as such, and "written" if they may also be text."""

# A clock that is put back, or a reading that is sent twice, repeats up to this share of a series' times.
_FEW_REPEATS = 0.02
CALENDAR = ("year", "month", "day")
_SAMPLED_CELLS, _HAS_DIGIT = 1000, re.compile(r"\d")
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
_UNITS: dict[str, Any] = {"day numbers": "D", "day fractions": "D", "hours": "h"}


@storable
@dataclass(frozen=True)
class Source:
    """A column or, if `level` is a position, a level of the index."""

    name: str | None
    level: int | None
    form: Form = "labels"

    def __str__(self) -> str:
        return "the index" if self.name is None else repr(self.name)

    def cells(self, frame: pd.DataFrame) -> pd.Series | None:
        """Find it in a frame whose columns have text names."""
        levels = [name if name is None else str(name) for name in frame.index.names]
        if self.name in frame.columns and (self.level is None or self.name not in levels):
            return frame[self.name]
        level = levels.index(self.name) if self.name is not None and self.name in levels else self.level
        if level is None or level >= len(levels):
            return None
        cells = pd.Series(frame.index.get_level_values(level), name=self.name or "index")
        cells.attrs = {"source": source_of(frame)}
        return cells

    def times(self, frame: pd.DataFrame) -> pd.Index | None:
        """Return dates, periods, durations or numbers, or None if the frame has no such times here."""
        if (cells := self.cells(frame)) is None:
            return None
        if is_typed_time(cells):
            return pd.Index(cells)
        if self.form == "written":
            return _parsed(cells)
        if self.form == "typed" or cells.dtype.kind not in "iuf":
            return None
        numbers = pd.Index(cells.to_numpy(float, na_value=np.nan))
        if self.form == "numbers":
            return numbers
        spans = pd.to_timedelta(numbers, _UNITS[self.form]).round("s")
        return _SPREADSHEET_EPOCH + spans if self.form == "day numbers" else spans

    def as_held(self, times: pd.Index) -> pd.Index:
        """Undo `times`, but for the parsing of text."""
        if self.form not in _UNITS:
            return times
        spans = times - _SPREADSHEET_EPOCH if self.form == "day numbers" else times
        return spans / pd.Timedelta(1, _UNITS[self.form])


class Sequence(NamedTuple):
    """A frame's rows, sorted by series and time: their positions, and their times as typed and as numbers."""

    order: np.ndarray
    stamps: pd.Index | None
    times: Times


@storable
@dataclass(frozen=True)
class TimeAxis:
    """A row's time is `time`, plus the time of day in `clock`."""

    time: Source
    clock: Source | None = None
    series: tuple[Source, ...] = ()
    is_required: bool = True
    """If so, bad times are refused and rows with none are consecutive. If not, they go without order."""
    may_repeat: bool = False
    calendar: tuple[Source, ...] = ()
    """The month, and any day, where `time` is only the year."""

    @property
    def sources(self) -> list[Source]:
        return [self.time, *self.calendar, *filter(None, [self.clock]), *self.series]

    def stamps(self, frame: pd.DataFrame) -> Any:
        stamps, *rest = (each.times(frame) for each in (self.time, *self.calendar))
        if stamps is not None and rest:
            parts = {"day": 1} | dict(zip(CALENDAR, [stamps, *rest], strict=False))
            stamps = pd.Index(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
        clock = self.clock.times(frame) if self.clock else None
        return stamps + clock if isinstance(stamps, pd.DatetimeIndex) and clock is not None else stamps

    def sequence(self, frame: pd.DataFrame) -> Sequence | None:
        """Sort the rows, or return None if they cannot be, and need not."""
        try:
            return self._sequence(frame)
        except ValueError:
            if self.is_required:
                raise
            return None

    def _sequence(self, frame: pd.DataFrame) -> Sequence | None:
        stamps, (series, labels) = self.stamps(frame), series_codes(frame, self.series)
        if stamps is None and not self.is_required:
            return None
        if stamps is None and self.time.form == "numbers":
            raise ValueError(
                option('ordered="index" needs a DataFrame whose index holds', "--time needs a column of")
                + " numbers, dates or periods."
            )
        moments = (
            pd.Series(series).groupby(series).cumcount().to_numpy(float)
            if stamps is None
            else as_numbers(stamps)
        )
        if (is_timeless := ~np.isfinite(moments)).any():
            if self.is_required or is_timeless.all():
                raise ValueError(
                    f"{source_of(frame)} has a missing or infinite time in {self.time}, at position "
                    f"{is_timeless.argmax()}, but every row needs a time."
                )
            series = np.where(is_timeless, len(labels) + np.cumsum(is_timeless), series)
            moments = np.where(is_timeless, 0, moments)
        if not self.may_repeat and repeats_too_often(moments, series):
            raise ValueError(self.why_times_repeat(frame))
        order = np.lexsort((moments, series))
        times = Times(moments[order], series[order], labels, are_counted=stamps is None)
        return Sequence(order, None if stamps is None else stamps[order], times)

    def why_times_repeat(self, frame: pd.DataFrame) -> str:
        names = " and ".join(map(str, self.series))
        cause = f"even within one value of {names}" if names else "and no column tells the series apart"
        return (
            f"Many rows of {source_of(frame)} share a time in {self.time}, {cause}. Name the series with "
            f"{option('series=', '--series')}, or keep one row for each time."
        )


def is_typed_time(cells: pd.Series) -> bool:
    return cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype)


def as_numbers(stamps: Any) -> np.ndarray:
    """Count seconds or periods, with NaN for a missing time."""
    if isinstance(stamps, pd.PeriodIndex):
        return np.where(stamps.isna(), np.nan, stamps.asi8)
    return (
        (stamps - stamps.min()).total_seconds().to_numpy() if stamps.dtype.kind in "Mm" else stamps.to_numpy()
    )


def series_codes(frame: pd.DataFrame, sources: tuple[Source, ...]) -> tuple[np.ndarray, list[Any]]:
    """Return each row's position among the sorted labels of the series, and those labels, as text."""
    codes = np.zeros(len(frame), int)
    labels: list[Any] = [()]
    for cells in filter(lambda each: each is not None, (source.cells(frame) for source in sources)):
        own, values = pd.factorize(cells, use_na_sentinel=False)
        style = style_of(cells)
        texts, merged = np.unique(
            ["" if pd.isna(each) else spelling(each, style) for each in values], return_inverse=True
        )
        pairs, codes = np.unique(codes * len(texts) + merged[own], return_inverse=True)
        labels = [(*labels[pair // len(texts)], str(texts[pair % len(texts)])) for pair in pairs.tolist()]
    return codes, labels


def repeats_too_often(moments: np.ndarray, series: np.ndarray | int = 0) -> bool:
    is_known = np.isfinite(moments)
    keys = pd.factorize(moments)[0] + len(moments) * series
    return bool(is_known.sum() - len(pd.unique(keys[is_known])) > np.ceil(_FEW_REPEATS * len(moments)))


def _parsed(cells: pd.Series) -> pd.Index | None:
    """Read text or objects as times of day or as dates, if they are spelled as such."""
    if cells.dtype.kind == "b" or not len(start := cells.iloc[:_SAMPLED_CELLS].dropna()):
        return None
    if not _HAS_DIGIT.search(str(start.iloc[0])):
        return None
    if cells.dtype.kind == "O" and parse_durations(start.astype(object).map(str)) is not None:
        durations = parse_durations(cells.astype(object).map(str, na_action="ignore"))
        return None if durations is None else pd.Index(durations)
    try:
        return pd.Index(parse_dates(cells)) if looks_like_dates(start) else None
    except DateError as error:
        raise ValueError(f"{first_cell(cells, np.arange(len(cells)) == error.position)}, {error}") from error
