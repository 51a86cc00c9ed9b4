"""Where a table's rows lie in time. Several series lie end to end, too far apart to touch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

# Most gaps between rows are at least one step, even where half of the times are absent.
_STEP_QUANTILE = 0.25
# The longest absences are shortened until the grid has at most this many steps for each row.
_MOST_STEPS_PER_ROW = 6
# The steps from one series to the next: a straight line across them is flat at both ends.
_APART = 1e9


@dataclass(frozen=True)
class Timeline:
    """Rising `times`, in steps, and the row of an even grid that each is nearest to. No two share one."""

    times: np.ndarray
    places: np.ndarray
    series: np.ndarray
    """The number of each row's series, rising from zero."""
    step: float | None
    """In the units of the table's own times, if it has any."""

    @classmethod
    def consecutive(cls, height: int) -> "Timeline":
        return cls(np.arange(height, dtype=float), np.arange(height), np.zeros(height, int), None)

    @classmethod
    def of(cls, times: np.ndarray, series: np.ndarray, step: float | None) -> "Timeline":
        """Lay out rows that are sorted by series and then by time."""
        is_next, gaps = np.diff(series) != 0, np.diff(times)
        step = step or usual_step(gaps[~is_next])
        gaps = np.where(is_next, _APART, gaps / step)
        moves, room = np.where(is_next, 2, np.maximum(np.round(gaps), 1)), _MOST_STEPS_PER_ROW * len(times)
        while moves.sum() > room:
            moves = np.minimum(moves, np.ceil(moves.max() / 2))
        times, places, series = (np.append(0, np.cumsum(each)) for each in (gaps, moves, is_next))
        return cls(times, places.astype(int), series, step)

    @cached_property
    def firsts(self) -> np.ndarray:
        """The first row of each series."""
        return np.flatnonzero(np.diff(self.series, prepend=-1))

    @property
    def longest(self) -> int:
        """The number of steps in the longest series."""
        return int(np.diff(self.places[self.firsts], append=self.places[-1] + 1).max())

    @property
    def breaks(self) -> np.ndarray:
        """The rows of the grid that do not follow from the row before, since another series starts."""
        return np.ravel(self.places[self.firsts[1:], None] - np.arange(2))

    def spread(self, table: np.ndarray) -> np.ndarray:
        """Return the table on the grid, with NaN at the absent times."""
        grid = np.full((self.places[-1] + 1, table.shape[1]), np.nan, table.dtype)
        grid[self.places] = table
        return grid

    def totals(self, table: np.ndarray) -> np.ndarray:
        """Return the sums of the table's columns, with a row for each series."""
        return np.add.reduceat(table, self.firsts, dtype=np.result_type(table, int))

    def gaps(self, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each hole's steps back and on to a value of its series, or infinity where there is none."""
        times = self.times[:, None]
        before = times - np.maximum.accumulate(np.where(holes, -np.inf, times))
        after = np.minimum.accumulate(np.where(holes, np.inf, times)[::-1])[::-1] - times
        if len(self.firsts) > 1:
            before[before >= _APART / 2] = after[after >= _APART / 2] = np.inf
        return before, after

    def in_long_gaps(self, holes: np.ndarray, most: int) -> np.ndarray:
        """Mark the holes in a gap of over `most` steps, absent times included."""
        (before, after), times = self.gaps(holes), self.times[:, None]
        first, last = (times[rows[self.series]] for rows in (self.firsts, np.roll(self.firsts - 1, -1)))
        steps = np.minimum(before, times - first + 1) + np.minimum(after, last - times + 1) - 1
        return holes & (np.round(steps) > most)

    def interpolated(self, table: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """Interpolate linearly within each series. Where one has no value in a column, use `fallback`."""
        is_empty = self.totals(~np.isnan(table)) == 0
        return np.where(is_empty[self.series], fallback, interpolated(table, self.times))


@dataclass(frozen=True)
class Times:
    """Each row's time, and the position of its series in `labels`. Rows are sorted by series, then by time.

    A row with no time is a series of its own, with a position past the labels.
    """

    moments: np.ndarray
    series: np.ndarray
    labels: list[Any]
    are_counted: bool
    """Whether the moments only count the rows, since the table has no times of its own."""

    def timeline(self, step: float | None = None) -> Timeline:
        if self.are_counted:
            return replace(Timeline.of(self.moments, self.series, 1.0), step=None)
        return Timeline.of(self.moments, self.series, step)


def usual_step(gaps: np.ndarray) -> float:
    return float(np.quantile(gaps[gaps > 0], _STEP_QUANTILE, method="lower")) if gaps.any() else 1.0


def interpolated(table: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Draw straight lines across each column's holes."""
    lines = table.T.copy()
    for line in lines:
        if (known := ~np.isnan(line)).any():
            line[:] = np.interp(times, times[known], line[known])
    return np.ascontiguousarray(lines.T)
