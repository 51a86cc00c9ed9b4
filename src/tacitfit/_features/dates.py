"""A date as a number of days, and the cycles of the calendar in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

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


@storable
@dataclass(frozen=True)
class Dates(Numbers):
    """Its one feature counts the days since 1970, by the local clock."""

    day_first: bool | None = None  # in the training rows' text, which settles new dates such as 03/04/2024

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


def day_order(cells: pd.Series) -> bool | None:
    """Tell whether this column's text, here or in its file, has the day first."""
    if cells.dtype.kind == "M":
        return cells.attrs.get("day_first", {}).get(cells.name)
    return is_day_first(cells.unique())


def with_days(frame: pd.DataFrame, orders: Mapping[str, bool | None]) -> pd.DataFrame:
    """Return the table with these columns' dates as days since 1970, and NaN where there is none."""
    frame = frame.copy(deep=False) if orders else frame
    for name, day_first in orders.items():
        frame[name] = _days(frame[name], day_first)
    return frame


def _days(cells: pd.Series, day_first: bool | None) -> np.ndarray:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif cells.dtype.kind != "M":
        try:
            cells = parse_dates(cells, day_first)
        except DateError as error:
            raise ValueError(
                f"{first_cell(cells, np.arange(len(cells)) == error.position)}, {error}"
            ) from None
    dates = cells.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / _MICROSECONDS)
