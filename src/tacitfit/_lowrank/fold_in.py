"""Factors for new rows, with the columns' factors held fixed."""

import numpy as np

from tacitfit._lowrank.completed import Completed
from tacitfit._lowrank.units import in_unit_size
from tacitfit._operators.entries import Cells

_BATCH_NUMBERS = 1 << 22


class FoldIn:
    """A row's factor starts at the fitted rows' mean, and flows down its own squared error until `time`.

    Its mobility is the fitted rows' covariance, so it moves first in the ways that rows usually differ.
    The flow is linear, and is taken in one implicit step.
    """

    def __init__(self, matrix: Completed, fitted_rows: np.ndarray, time: float) -> None:
        factors = matrix.left[fitted_rows].astype(float)
        self._matrix, self._time, self._mean = matrix, time, factors.mean(axis=0)
        factors -= self._mean
        variances, axes = np.linalg.eigh(factors.T @ factors / len(factors))
        self._axes = axes * np.sqrt(np.maximum(variances, 0))
        self._features, self._expected = matrix.right @ self._axes, matrix.right @ self._mean

    def factors(self, cells: Cells, height: int) -> np.ndarray:
        """`cells` are sorted by row."""
        surprises = (
            in_unit_size(cells, self._matrix.centres, self._matrix.scales) - self._expected[cells.columns]
        )
        counts, width = np.bincount(cells.rows, minlength=height), len(self._axes)
        starts, moves = np.cumsum(counts) - counts, np.zeros((height, width))
        # Rows with equally many cells are solved together.
        for count in np.unique(counts[counts > 0]):
            alike, size = np.flatnonzero(counts == count), max(1, _BATCH_NUMBERS // (count * width))
            for batch in np.split(alike, range(size, len(alike), size)):
                places = starts[batch, None] + np.arange(count)
                moves[batch] = self._step(self._features[cells.columns[places]], surprises[places, None])[
                    ..., 0
                ]
        return self._mean + moves @ self._axes.T

    def _step(self, features: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        count, width = features.shape[1:]
        if count < width:
            return features.mT @ np.linalg.solve(
                features @ features.mT + np.eye(count) / self._time, surprises
            )
        return np.linalg.solve(features.mT @ features + np.eye(width) / self._time, features.mT @ surprises)


def stopping_time(train_loss: float, held_loss: float) -> float:
    """One over the noise variance, which the training loss understates and the held-out loss overstates."""
    return 1 / max(np.sqrt(train_loss * held_loss), 0.3 * held_loss, 1e-10)
