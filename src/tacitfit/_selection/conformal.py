"""Prediction intervals, from the errors that a model's folds made on the rows that they held out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._checks import check_share
from tacitfit._storage.records import storable

_MOST_SAVED = 1000


@storable
@dataclass(frozen=True)
class HeldOutErrors:
    """A new row's error is at most `sizes` with a chance of `levels`. Both are (targets, steps), and rise."""

    sizes: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, errors: np.ndarray, weights: np.ndarray) -> Self:
        """From errors of shape (rows, targets), each in units of the noise that its prediction implies."""
        sizes = np.abs(errors).T
        order = np.argsort(sizes, axis=1)
        # The new row counts as one more, which is what makes a few rows' quantile wide enough.
        levels = np.cumsum(weights[order], axis=1) / (weights.sum() + weights.mean())
        from_largest = np.geomspace(1, len(weights), _MOST_SAVED).round().astype(int)
        steps = np.unique(len(weights) - from_largest)
        return cls(np.take_along_axis(sizes, order[:, steps], axis=1), levels[:, steps])

    def half_width(self, coverage: float) -> np.ndarray:
        """For each target."""
        check_share(coverage=coverage)
        is_enough = self.levels >= coverage - 1e-12
        if not is_enough[:, -1].all():
            most = np.floor(1000 * self.levels[0, -1] + 1e-9) / 1000
            raise ValueError(f"Too few rows were held out for a coverage of {coverage}; the most is {most}.")
        return self.sizes[np.arange(len(self.sizes)), is_enough.argmax(axis=1)]
