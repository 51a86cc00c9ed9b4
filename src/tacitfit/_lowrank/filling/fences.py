"""How far each column's values reach, judged by quantiles that outliers do not move."""

from dataclasses import dataclass

import numpy as np

from tacitfit._operators.entries import Cells

# A step is the distance from the median to this quantile: a tenth of a column may be outliers on either side.
_STEP_QUANTILE, _HALF_STEP_QUANTILE = 0.9, 0.7
# The inner fence, in steps: five standard deviations of a normal column.
_INNER = 4.0
# The outer fence follows a tail's own growth, within these many steps. A normal column gets about six.
_OUTER = 5.0, 40.0
# Positive amounts also get this many steps on the log scale: 4.5 standard deviations of a lognormal column.
_LOG_STEPS = 3.5
# A column with fewer values gets the fences of the whole table, and at least those with fewer off its median.
_FEWEST_VALUES, _FEWEST_VARIED = 10, 30
# The quantiles of n values are rough, so their fences are wider by this over n.
_ROUGHNESS = 8
_SIDES = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class Fences:
    """`inner` and `outer` are distances from `centres`, with a row for below and one for above."""

    centres: np.ndarray
    inner: np.ndarray
    outer: np.ndarray

    @classmethod
    def of(cls, sample: Cells, width: int, by_column: bool) -> "Fences":
        """Fence `width` columns. Unless `by_column`, all of them get the fences of the pooled values."""
        counts = np.bincount(sample.columns, minlength=width)
        has_own = by_column & (counts >= _FEWEST_VALUES)
        rows = np.full((5, width), np.inf)
        if not has_own.all() and len(sample) >= _FEWEST_VALUES:
            rows[:] = _fences(sample.values[None])
            if by_column:  # a column that lies mostly beyond the table's fences has a unit of its own
                beyond = np.bincount(sample.columns, is_beyond(sample, rows[0], rows[1:3]), width)
                rows[1:, 2 * beyond >= counts] = np.inf
        if has_own.any():
            table = np.full((width, sample.rows.max() + 1), np.nan)
            table[sample.columns, sample.rows] = sample.values
            rows[:, has_own] = _fences(table[has_own])
            # A column that is nearly all one value, such as a pixel at an edge, shows little of its range.
            is_flat = (
                np.bincount(sample.columns, sample.values != rows[0][sample.columns], width) < _FEWEST_VARIED
            )
            if (is_flat := is_flat & has_own & (counts > 2 * _FEWEST_VARIED)).any():
                rows[1:, is_flat] = np.maximum(rows[1:, is_flat], _fences(sample.values[None])[1:])
        return cls(np.nan_to_num(rows[0], posinf=0), rows[1:3], rows[3:])

    def widened(self, cells: Cells) -> np.ndarray:
        """Return the outer fences, moved out to twice the usual distance of these cells, which are real."""
        distances, outer = cells.values - self.centres[cells.columns], self.outer.copy()
        for side, column in {*zip((distances > 0).tolist(), cells.columns.tolist(), strict=True)}:
            own = distances[((distances > 0) == side) & (cells.columns == column)]
            outer[int(side), column] = max(outer[int(side), column], 2 * np.median(np.abs(own)))
        return outer


def is_beyond(cells: Cells, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
    lows, highs = centres + _SIDES * distances
    return (cells.values < lows[cells.columns]) | (cells.values > highs[cells.columns])


def _fences(series: np.ndarray) -> np.ndarray:
    """Return the centre of each row of `series`, then its inner and its outer distances on both sides."""
    series, last = np.sort(series), np.count_nonzero(~np.isnan(series), axis=1) - 1

    def at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        return values[np.arange(len(values)), places.astype(int)]

    def reach(quantile: float) -> np.ndarray:
        outside = np.ceil((1 - quantile) * last) + 1
        return np.abs(at(series, np.array([outside, last - outside])) - centres)

    def untied(quantile: float) -> np.ndarray:
        """Where most values equal the median, as dry days do, the others show the scale and the tail."""
        return at(sizes, np.minimum(ties + (last - ties) * quantile, last))

    centres = at(series, last // 2)
    sizes = np.sort(np.abs(series - centres[:, None]))
    ties = np.count_nonzero(sizes == 0, axis=1)
    steps, halves, usual = reach(_STEP_QUANTILE), reach(_HALF_STEP_QUANTILE), untied(0.75)
    far = np.where(halves > 0, steps, untied(2 * _STEP_QUANTILE - 1))
    near = np.where(halves > 0, halves, untied(2 * _HALF_STEP_QUANTILE - 1))
    growth = np.minimum(np.divide(far, near, out=np.ones_like(far), where=near > 0), _OUTER[1])
    logarithmic = np.zeros_like(steps)
    if (is_amount := series[:, 0] > 0).any():
        ratios = np.minimum(1 + steps[1, is_amount] / centres[is_amount], _OUTER[1])
        logarithmic[1, is_amount] = centres[is_amount] * (ratios**_LOG_STEPS - 1)
    steps = np.where(usual > 0, np.maximum(steps, usual) * (1 + _ROUGHNESS / (last + 1)), np.inf)
    return np.vstack([centres, _INNER * steps, np.maximum(np.clip(growth**2, *_OUTER) * steps, logarithmic)])
