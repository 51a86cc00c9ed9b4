"""A date as a number of days, and the cycles of the calendar in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tacitfit._dates import DateError, is_day_first, parse_dates
from tacitfit._features.columns import Numbers
from tacitfit._features.frames import first_cell
from tacitfit._storage.records import storable

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_FEWEST_PERIODS = 1.5
"""Until a good part of it has repeated, a cycle cannot be told from the trend."""
_MICROSECONDS = 86_400e6
_ZONED = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\s*$"


@storable
@dataclass(frozen=True)
class Dates(Numbers):
    """Its one feature counts the days since 1970, by the clock of the training column's time zone."""

    zone: str | None = None
    day_first: bool | None = None  # in the training rows' text, which settles new dates such as 03/04/2024

    @classmethod
    def learn(cls, cells: pd.Series) -> Self:
        """Learn how the dates are written. The fill is left to the caller."""
        is_typed = cells.dtype.kind == "M"
        day_first = (
            cells.attrs.get("day_first", {}).get(cells.name) if is_typed else is_day_first(cells.unique())
        )
        return cls(cells.name, np.nan, _zone_of(cells), day_first)

    @property
    def rule(self) -> str:
        return "date"


class Cycle(NamedTuple):
    days: float
    length: float
    """In its own unit: hours, days of the week, or days of the year."""
    knots: int
    """0 if the phase is a whole number."""
    lead: float = 0.0
    """The days from the start of a cycle to that of 1970."""

    def phase(self, days: np.ndarray) -> np.ndarray:
        phase = (days + self.lead) % self.days * (self.length / self.days)
        return phase if self.knots else np.floor(phase)


CYCLES = {
    "hour": Cycle(1, 24, 25),
    "weekday": Cycle(7, 7, 0, lead=3),
    "season": Cycle(365.2425, 365.2425, 49),
}


def cycles_in(days: np.ndarray) -> Iterator[Any]:
    """Yield the cycles that these dates cover, and vary in. The season of yearly dates only drifts."""
    for name, cycle in CYCLES.items() if len(days) else ():
        angles = 2 * np.pi * cycle.phase(days) / cycle.length
        varies = abs(np.exp(1j * angles).mean()) < np.cos(np.pi / 48)
        if varies and np.ptp(days) >= _FEWEST_PERIODS * cycle.days:
            yield name


def _zone_of(cells: pd.Series) -> str | None:
    """Name the time zone of a column of dates, if it has one. One with no name is its first date's offset."""
    dates = _dates(cells).dropna()
    if (zone := dates.dt.tz) is None or dates.empty:
        return None
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or dates.iloc[0].isoformat()[-6:]


def with_days(frame: pd.DataFrame, columns: Mapping[str, Dates]) -> pd.DataFrame:
    """Return the table with these columns' dates as days since 1970, by the clock of each one's zone."""
    frame = frame.copy(deep=False) if columns else frame
    for name, column in columns.items():
        dates, zone = _dates(frame[name], column.day_first), column.zone
        if zone not in (None, "UTC", "+00:00") and dates.dt.tz is None and dates.notna().any():
            raise ValueError(
                f"{name!r} has no time zone, but the model was fitted on dates in {zone}. "
                "Give it one with dt.tz_localize, or fit on dates that have none."
            )
        dates = dates.dt.tz_convert(zone) if zone and dates.dt.tz else dates
        ticks = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
        frame[name] = np.where(np.isnat(ticks), np.nan, ticks.astype(np.int64) / _MICROSECONDS)
    return frame


def _dates(cells: pd.Series, day_first: bool | None = None) -> pd.Series:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if cells.dtype.kind == "M":
        return cells
    try:
        dates = parse_dates(cells, day_first)
    except DateError as error:
        place = first_cell(cells, np.arange(len(cells)) == error.position)
        raise ValueError(f"{place}, {error}") from None
    has_zone = cells.dropna().iloc[:1].astype(str).str.contains(_ZONED).any()
    return dates.dt.tz_localize("UTC") if has_zone else dates
