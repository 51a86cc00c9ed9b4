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
        from_largest = np.geomspace(1, len(weights), _MOST_SAVED).round().astype(int)
        steps = np.unique(len(weights) - from_largest)
        return cls(np.take_along_axis(sizes, order[:, steps], axis=1), levels[:, steps])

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
        spread, count = cls([], [], []), min(int(len(sizes) / alike / _ROWS_PER_KNOT), _MOST_KNOTS)
        if count < 2 or not sizes.any():
            return spread

        def add(index: int) -> None:
            steps = max(count // 2, 2) if index else count
            knots, factors = _smoothed(inputs[index], sizes / spread(inputs), weights, steps, alike)
            spread.inputs.append(index)
            spread.knots.append(knots)
            spread.factors.append(factors)

        add(0)
        shapes = _standardized(
            np.array([centred := _standardized(inputs, weights), np.abs(centred)]), weights
        )
        units = weights.sum() ** 2 / np.sum(weights**2) / alike
        while True:
            left = _standardized(_capped(sizes / spread(inputs)), weights)
            trends = np.abs(shapes @ (weights * left)).max(axis=0) / weights.sum() * np.sqrt(units)
            trends[spread.inputs] = 0
            if trends.max() < _CLEAR_TREND:
                break
            add(int(trends.argmax()))
        for index in spread.inputs[::-1]:  # smoothing flattens a curve, and the later ones may have tilted it
            add(index)
        return spread

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        curves = zip(inputs[self.inputs], self.knots, self.factors, strict=True)
        product = np.prod([np.ones(inputs.shape[1]), *(np.interp(*each) for each in curves)], axis=0)
        return np.maximum(product, _LEAST_SPREAD)


def _standardized(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - (values @ weights / weights.sum())[..., None]
    return centred / (np.sqrt(centred**2 @ weights / weights.sum()) + 1e-300)[..., None]


def _capped(sizes: np.ndarray) -> np.ndarray:
    ninth = int(0.9 * len(sizes))
    return np.minimum(sizes, _LARGEST_SIZE * np.partition(sizes, ninth)[ninth] or np.inf)


def _smoothed(
    values: np.ndarray, sizes: np.ndarray, weights: np.ndarray, count: int, alike: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return knots, and the mean size near each over the mean of all, shrunk to 1 by empirical Bayes.

    The knots crowd towards the ends, where spreads change fastest.
    """
    shares = (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    ordered = np.sort(values)
    knots = np.unique(ordered[(shares * len(values)).astype(int)])
    if len(knots) < 2 and len(knots := np.unique(ordered[[0, -1]])) < 2:  # a rare level has its own knot
        return knots, np.ones(1)
    sizes = _capped(sizes)
    sizes = sizes * weights.sum() / (weights @ sizes)
    position = np.interp(values, knots, np.arange(len(knots)))
    left = np.minimum(position.astype(int), len(knots) - 2)
    near, pulls = np.append(left, left + 1), weights * np.array([left + 1 - position, position - left])
    total, squares, sums = (np.bincount(near, each.ravel()) for each in (pulls, pulls**2, pulls * sizes))
    means = np.maximum(sums / total, _LEAST_SPREAD)
    noise = max(np.var(sizes / np.interp(values, knots, means)), 1e-12) * alike * squares / total**2
    signal = max(np.sum(np.log(means) ** 2 / noise) - (len(knots) - 1), 0) / np.sum(1 / noise)
    return knots, means ** (signal / (signal + noise))
