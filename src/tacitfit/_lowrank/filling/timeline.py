"""Where a table's rows lie in time."""

from dataclasses import dataclass

import numpy as np

# Most gaps between rows are at least one step, even where half of the times are absent.
_STEP_QUANTILE = 0.25
# The longest absences are shortened until the grid has at most this many steps for each row.
_MOST_STEPS_PER_ROW = 6


@dataclass(frozen=True)
class Timeline:
    """Rising `times`, in steps, and the row of an even grid that each is nearest to. No two share one."""

    times: np.ndarray
    places: np.ndarray
    step: float | None
    """In the units of the table's own times, if it has any."""

    @classmethod
    def consecutive(cls, height: int) -> "Timeline":
        return cls(np.arange(height, dtype=float), np.arange(height), None)

    @classmethod
    def of(cls, times: np.ndarray, step: float | None) -> "Timeline":
        step = step or _usual_step(times)
        gaps = np.diff(times) / step
        moves, room = np.maximum(np.round(gaps), 1), _MOST_STEPS_PER_ROW * len(times)
        while moves.sum() > room:
            moves = np.minimum(moves, np.ceil(moves.max() / 2))
        return cls(np.append(0, np.cumsum(gaps)), np.append(0, np.cumsum(moves)).astype(int), step)

    def spread(self, table: np.ndarray) -> np.ndarray:
        """The table on the grid, with NaN at the absent times."""
        grid = np.full((self.places[-1] + 1, table.shape[1]), np.nan, table.dtype)
        grid[self.places] = table
        return grid

    def gaps(self, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each hole, the steps back and on to a value of its column; infinity where there is none."""
        times = self.times[:, None]
        before = np.maximum.accumulate(np.where(holes, -np.inf, times))
        after = np.minimum.accumulate(np.where(holes, np.inf, times)[::-1])[::-1]
        return times - before, after - times

    def in_long_gaps(self, holes: np.ndarray, most: int) -> np.ndarray:
        """The holes in a gap of over `most` steps, absent times included."""
        before, after = self.gaps(holes)
        times = self.times[:, None]
        steps = np.minimum(before, times + 1) + np.minimum(after, times[-1] - times + 1) - 1
        return holes & (np.round(steps) > most)


def _usual_step(times: np.ndarray) -> float:
    gaps = np.diff(times)
    return float(np.quantile(gaps[gaps > 0], _STEP_QUANTILE, method="lower")) if gaps.any() else 1.0


def interpolated(table: np.ndarray, times: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Straight lines across each column's holes. A column with no value is taken from `fallback`."""
    lines = fallback.T.copy()
    for line, column in zip(lines, table.T, strict=True):
        if (known := ~np.isnan(column)).any():
            line[:] = np.interp(times, times[known], column[known])
    return np.ascontiguousarray(lines.T)
