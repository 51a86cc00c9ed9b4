"""The times that an evenly stepped series has no row for."""

from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.matrix.time_axis import Sequence, as_numbers
from tacitfit._lowrank.filling.timeline import usual_step

# Times are on a grid if this share of their gaps are within this much of a whole number of steps.
_ON_GRID, _JITTER = 0.9, 0.1
# With more absent times for each row than this, the rows are events, and not readings that were due.
_MOST_ABSENT_PER_ROW = 10
# A weekday or an hour that never has a row is a closure, once the rows span this many weeks or days.
_CLOSURE_REPEATS = 3


def absent_times(sequence: Sequence) -> tuple[np.ndarray, pd.Index] | None:
    """Return the sorted row that each absent time follows, and those times, or None if steps are uneven."""
    stamps: Any = sequence.stamps
    if stamps is None:
        return None
    is_monthly = isinstance(stamps, pd.DatetimeIndex) and _are_months(stamps.dropna())
    ticks = (12 * stamps.year + stamps.month).to_numpy(float) if is_monthly else as_numbers(stamps)
    gaps = np.where(np.diff(sequence.times.series) == 0, np.diff(ticks), 0)
    if not gaps.any():
        return None
    steps = gaps / np.median(gaps[np.round(gaps / usual_step(gaps)) == 1])
    counts = np.maximum(np.round(steps), 1)
    if (
        np.mean(np.abs(steps - counts)[gaps > 0] < _JITTER) < _ON_GRID
        or counts.mean() > 1 + _MOST_ABSENT_PER_ROW
    ):
        return None
    rows = np.repeat(np.arange(len(gaps)), counts.astype(int) - 1)
    moves = (1 + np.arange(len(rows)) - np.searchsorted(rows, rows)) * gaps[rows] / counts[rows]
    if is_monthly:
        offset = (
            pd.offsets.MonthEnd if stamps.dropna().is_month_end.all() else lambda n: pd.DateOffset(months=n)
        )
        return rows, pd.DatetimeIndex(
            [each + offset(round(n)) for each, n in zip(stamps[rows], moves, strict=True)]
        )
    if stamps.dtype.kind not in "Mm":
        return rows, stamps[rows] + (
            moves.round().astype(int) if isinstance(stamps, pd.PeriodIndex) else moves
        )
    absent = stamps[rows] + pd.to_timedelta(moves, "s").round("s" if moves.min(initial=1) >= 1 else "us")
    is_due = _is_open(absent, stamps.dropna()) if isinstance(stamps, pd.DatetimeIndex) else slice(None)
    return rows[is_due], absent[is_due]


def _are_months(dates: pd.DatetimeIndex) -> bool:
    return dates.is_normalized and (dates.day.nunique() == 1 or bool(dates.is_month_end.all()))


def _is_open(absent: pd.DatetimeIndex, present: pd.DatetimeIndex) -> np.ndarray:
    days, is_open = (present.max() - present.min()).days, np.ones(len(absent), bool)
    for field, period in (("day_of_week", 7), ("hour", 1)):
        if days >= _CLOSURE_REPEATS * period:
            is_open &= getattr(absent, field).isin(getattr(present, field))
    return is_open
