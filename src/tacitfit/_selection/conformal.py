"""Cross-conformal prediction intervals, from the errors that a model's folds made on their held-out rows.

Each error is divided by a spread that is learned from those errors, so that the width follows the row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._checks import check_share
from tacitfit._storage.records import storable

_MOST_SAVED = 1000
_TUNED = 2  # the stop and the candidate were chosen to make these errors small
_ROWS_PER_KNOT, _MOST_KNOTS = 30, 12  # 30 normal errors give their mean size to within 14%
_MOST_COLUMNS = 5  # each takes time, and the later ones add little
_CLEAR_TREND = 4.0  # standard errors, since a column must beat the best of many by chance
_LARGEST_SIZE = 3.0  # times the errors' 90% point: a few outliers must not hide the trend in the rest
_LEAST_SPREAD = 0.05  # of the average: rows that were all predicted exactly still get a width


@storable
@dataclass(frozen=True)
class HeldOutErrors:
    """For each target, rising sizes of error, and the share of new rows that each is expected to cover."""

    sizes: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, errors: np.ndarray, weights: np.ndarray, alike: float = 1.0) -> Self:
        """Rank errors of shape (rows, targets), of which `alike` rows are worth one independent row."""
        sizes = np.abs(errors).T
        order = np.argsort(sizes, axis=1)
        # The new row counts as one more independent row, which makes a few rows' quantile wide enough.
        levels = np.cumsum(weights[order], axis=1) / (weights.sum() + alike * weights.mean())
        from_largest = np.rint(len(weights) ** (np.arange(_MOST_SAVED) / (_MOST_SAVED - 1))).astype(int)
        steps = np.flatnonzero(np.bincount(len(weights) - from_largest))
        return cls(sizes[np.arange(len(sizes))[:, None], order[:, steps]], levels[:, steps])

    def half_width(self, coverage: float) -> np.ndarray:
        """Return the conformal quantile for each target."""
        check_share(coverage=coverage)
        is_enough = self.levels >= coverage - 1e-12
        if not is_enough[:, -1].all():
            most = np.floor(1000 * self.levels[0, -1] + 1e-9) / 1000
            raise ValueError(
                f"Too few rows or groups were held out for a coverage of {coverage}; the most is {most}."
            )
        return self.sizes[np.arange(len(self.sizes)), is_enough.argmax(axis=1)]


def tuning_optimism(units: float) -> float:
    """Return the size of new errors over that of the tuning errors, by Akaike's final prediction error.

    `units` counts independent rows. Without this, 90% intervals from 20 rows cover 85%.
    """
    return np.sqrt((units + _TUNED) / max(units - _TUNED, 1))


def design_effect(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return Kish's count of the rows that are worth one independent row, for errors (rows, targets).

    It is 1 if a group's errors are unrelated. If they are equal it is the size of a group, as in
    hierarchical conformal prediction. Groups may share their errors' direction or only their size.
    """
    counts = np.bincount(groups)
    if counts.max() == 1:
        return 1.0
    both = np.vstack([errors.T, np.abs(errors.T) - np.abs(errors).mean(axis=0)[:, None]])
    between = np.array([np.sum(np.bincount(groups, each) ** 2) for each in both])
    inflation = between / np.maximum(np.sum(both**2, axis=1), 1e-300)
    return float(np.clip(inflation.max(), 1, counts[groups].mean()))


@storable
@dataclass(frozen=True)
class Spread:
    """The size of a row's error against the average: a product of piecewise linear curves of a few inputs."""

    inputs: list[int]
    knots: list[np.ndarray]
    factors: list[np.ndarray]

    @classmethod
    def of(cls, sizes: np.ndarray, inputs: np.ndarray, weights: np.ndarray, alike: float = 1.0) -> Self:
        """Fit by forward backfitting. `inputs` is (inputs, rows): the prediction, and then some columns."""
        count = min(int(len(sizes) / alike / _ROWS_PER_KNOT), _MOST_KNOTS)
        if count < 2 or not sizes.any():
            return cls([], [], [])
        shares, shapes = weights / weights.sum(), np.empty((2, *inputs.shape))
        np.subtract(inputs, (inputs @ shares)[:, None], out=shapes[0])
        squares = np.square(shapes[0], out=shapes[1]) @ shares
        np.abs(shapes[0], out=shapes[1])  # a spread may grow towards both ends
        variances = squares - (shapes @ shares) ** 2
        curves = {0: _Curve(inputs[0], shares, count, alike)}
        sizes = curves[0].absorb(sizes)
        while len(curves) <= _MOST_COLUMNS:
            left = (left := _capped(sizes)) - shares @ left
            noise = np.maximum(variances * (shares**2 @ left**2) * alike, 1e-300)
            trends = (np.abs(shapes @ (shares * left)) / np.sqrt(noise) * (variances > 0)).max(axis=0)
            trends[list(curves)] = 0
            if trends[best := int(trends.argmax())] < _CLEAR_TREND:
                break
            curves[best] = _Curve(inputs[best], shares, max(count // 2, 2), alike)
            sizes = curves[best].absorb(sizes)
        for curve in reversed(curves.values()):  # smoothing flattens a curve, and later ones may tilt it
            sizes = curve.absorb(sizes)
        return cls(
            list(curves), [each.knots for each in curves.values()], [each.factors for each in curves.values()]
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        product = np.ones(inputs.shape[1])
        for index, knots, factors in zip(self.inputs, self.knots, self.factors, strict=True):
            product *= np.interp(inputs[index], knots, factors)
        return np.maximum(product, _LEAST_SPREAD)


class _Curve:
    """A factor at each of a few knots, which crowd towards the ends, where spreads change fastest."""

    def __init__(self, values: np.ndarray, shares: np.ndarray, count: int, alike: float) -> None:
        ordered, levels = np.sort(values), (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
        knots = np.unique(ordered[(levels * len(values)).astype(int)])
        self.knots = knots if len(knots) > 1 else np.unique(ordered[[0, -1]])  # a rare level gets a knot too
        self.factors, places = np.ones(len(self.knots)), np.arange(len(self.knots))
        self._hats = np.maximum(1 - np.abs(np.interp(values, self.knots, places) - places[:, None]), 0)
        self._shares, self._total = shares, self._hats @ shares
        self._chance = alike * (self._hats**2 @ shares**2) / self._total**2

    def absorb(self, sizes: np.ndarray) -> np.ndarray:
        """Take in the mean size near each knot, shrunk by empirical Bayes, and return the sizes left over."""
        capped = _capped(sizes)
        capped /= capped @ self._shares
        means = np.maximum(self._hats @ (capped * self._shares) / self._total, _LEAST_SPREAD)
        left = capped / (means @ self._hats)
        noise = max(left @ left / len(left) - (left.sum() / len(left)) ** 2, 1e-12) * self._chance
        signal = max(np.log(means) ** 2 @ (1 / noise) - (len(means) - 1), 0) / (1 / noise).sum()
        before, self.factors = self.factors, self.factors * means ** (signal / (signal + noise))
        return sizes * (before @ self._hats) / (self.factors @ self._hats)


def _capped(sizes: np.ndarray) -> np.ndarray:
    ninth = int(0.9 * len(sizes))
    return np.minimum(sizes, _LARGEST_SIZE * np.partition(sizes, ninth)[ninth] or np.inf)
