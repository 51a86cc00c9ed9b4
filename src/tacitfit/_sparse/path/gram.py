"""The squared loss through a working set's Gram matrix, which makes a step's cost free of the rows."""

from typing import NamedTuple

import numpy as np

from tacitfit._families.loss import Loss
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.steppers import Strides

_MOST_COLUMNS = 2048
_FEWEST_ROWS, _ROWS_FOR_A_COLUMN = 1000, 10
"""With fewer, products with the columns cost less than keeping the matrix."""


def pays(columns: Columns) -> bool:
    rows = columns.dense.shape[1]
    return (
        not columns.is_sparse
        and rows >= _FEWEST_ROWS
        and 0 < len(columns.scale) <= min(rows / _ROWS_FOR_A_COLUMN, _MOST_COLUMNS)
    )


class Gram(NamedTuple):
    matrix: np.ndarray
    moments: np.ndarray
    null_loss: float

    @classmethod
    def of_nothing(cls, loss: Loss) -> "Gram":
        target, share, offset, _ = loss.data
        return cls(
            np.empty((0, 0)), np.empty((len(target), 0)), float(np.sum((target - offset) ** 2 @ share)) / 2
        )

    def extended(self, columns: Columns, loss: Loss) -> "Gram":
        (centre, scale, dense, *_), known = columns, len(self.matrix)
        if known == len(dense):
            return self
        weighted = dense[known:] - centre[known:, None]
        weighted *= loss.data.share
        matrix = np.empty((len(dense), len(dense)))
        matrix[:known, :known] = self.matrix
        products = weighted @ dense.T - weighted.sum(axis=1)[:, None] * centre
        matrix[known:] = products * scale * scale[known:, None]
        matrix[:known, known:] = matrix[known:, :known].T
        moments = (loss.data.target - loss.data.offset) @ weighted.T * scale[known:]
        return Gram(matrix, np.concatenate([self.moments, moments], axis=1), self.null_loss)

    def objective(self) -> Objective:
        return Objective.of_gram(*self)


def residuals(columns: Columns, loss: Loss, strides: Strides, times: np.ndarray) -> np.ndarray:
    """Their integral over steps that were taken on a Gram matrix, and the latest: (2, outputs, rows)."""
    (target, share, offset, _), elapsed = loss.data, times[-1] - times[0]
    mean = (times[1:] - times[:-1]) @ strides.points[1] / elapsed
    both = np.array([mean, strides.end.weights]).reshape(2, -1, len(target)).mT * columns.scale
    errors = target - offset - both @ columns.dense + (both @ columns.centre)[:, :, None]
    errors *= share
    errors[0] *= elapsed
    return errors
