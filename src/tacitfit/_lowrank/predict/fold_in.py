"""Filling a row from its own cells, with the rest of the model held fixed."""

from dataclasses import dataclass

import numpy as np

from tacitfit._operators.entries import Cells
from tacitfit._storage.records import storable

_BATCH_NUMBERS = 1 << 22


@storable
@dataclass(frozen=True)
class FoldIn:
    """A row starts at `mean`, and flows down the squared error on its own cells until `time`.

    Its preconditioner is `directions @ directions.T`, the covariance of the rows already known, so it moves
    first in the ways that rows usually differ. The flow is linear, and is taken in one implicit step,
    which gives the conditional mean of a normal row.
    """

    mean: np.ndarray
    directions: np.ndarray
    time: float

    @classmethod
    def like(cls, left: np.ndarray, right: np.ndarray, time: float) -> "FoldIn":
        """Fold in rows like those of `left @ right.T`."""
        mean = left.mean(axis=0, dtype=float)
        deviations = left - mean
        variances, axes = np.linalg.eigh(deviations.T @ deviations / len(left))
        return cls(right @ mean, right @ (axes * np.sqrt(np.maximum(variances, 0))), time)

    def rows(self, cells: Cells, height: int) -> np.ndarray:
        """Return the dense rows that have `cells`, which are sorted by row."""
        surprises = cells.values - self.mean[cells.columns]
        counts, width = np.bincount(cells.rows, minlength=height), self.directions.shape[1]
        starts, moves = np.cumsum(counts) - counts, np.zeros((height, width, 1))
        # Rows with equally many cells are solved together.
        for count in np.unique(counts[counts > 0]):
            alike, size = np.flatnonzero(counts == count), max(1, _BATCH_NUMBERS // (count * width))
            for batch in np.split(alike, range(size, len(alike), size)):
                places = starts[batch, None] + np.arange(count)
                moves[batch] = self._step(self.directions[cells.columns[places]], surprises[places, None])
        return self.mean + moves[..., 0] @ self.directions.T

    def each_from_the_others(
        self, columns: np.ndarray, values: np.ndarray, is_used: np.ndarray
    ) -> np.ndarray:
        """Each of one row's cells, predicted from the used cells other than itself."""
        features, surprises = self.directions[columns], values - self.mean[columns]
        used = features[is_used]
        gains = np.linalg.solve(used.T @ used + np.eye(used.shape[1]) / self.time, used.T)
        misses = surprises - features @ (gains @ surprises[is_used])
        misses[is_used] /= np.maximum(1 - np.einsum("iq,qi->i", used, gains), 1e-12)  # one less the leverage
        return values - misses

    def _step(self, features: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        count, width = features.shape[1:]
        if count < width:
            return features.mT @ np.linalg.solve(
                features @ features.mT + np.eye(count) / self.time, surprises
            )
        return np.linalg.solve(features.mT @ features + np.eye(width) / self.time, features.mT @ surprises)


def stopping_time(train_loss: float, held_loss: float) -> float:
    """Return the noise's precision. The training loss understates noise, and the held-out overstates it."""
    return 1 / max(np.sqrt(train_loss * held_loss), 0.3 * held_loss, 1e-10)
