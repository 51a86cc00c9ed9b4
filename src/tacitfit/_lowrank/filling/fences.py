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
# A column with fewer values is given the fences of the whole table.
_FEWEST_VALUES = 10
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
        """For `width` columns. Unless `by_column`, all of them get the fences of the pooled values."""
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
        return cls(np.nan_to_num(rows[0], posinf=0), rows[1:3], rows[3:])


def is_beyond(cells: Cells, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
    lows, highs = centres + _SIDES * distances
    return (cells.values < lows[cells.columns]) | (cells.values > highs[cells.columns])


def _fences(series: np.ndarray) -> np.ndarray:
    """For each row of `series`: its centre, then its inner and its outer distances on both sides."""
    series, last = np.sort(series), np.count_nonzero(~np.isnan(series), axis=1) - 1

    def at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        return values[np.arange(len(values)), places.astype(int)]

    def reach(quantile: float) -> np.ndarray:
        outside = np.ceil((1 - quantile) * last) + 1
        return np.abs(at(series, np.array([outside, last - outside])) - centres)

    centres = at(series, last // 2)
    # Where most values equal the median, as zeros do, the others set the scale.
    sizes = np.sort(np.abs(series - centres[:, None]))
    ties = np.count_nonzero(sizes == 0, axis=1)
    usual = at(sizes, np.minimum(ties + (last - ties) * 0.75, last))
    steps, halves = reach(_STEP_QUANTILE), reach(_HALF_STEP_QUANTILE)
    growth = np.divide(steps, halves, out=np.ones_like(steps), where=halves > 0)
    steps = np.where(usual > 0, np.maximum(steps, usual) * (1 + _ROUGHNESS / (last + 1)), np.inf)
    return np.vstack([centres, _INNER * steps, np.clip(np.minimum(growth, _OUTER[1]) ** 2, *_OUTER) * steps])
