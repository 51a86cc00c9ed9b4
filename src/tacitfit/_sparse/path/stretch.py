"""A fold's points at a few times: the weights that are reported, and what they predict for held-out rows."""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import keep_small, lean_kernel
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.resolution import trim
from tacitfit._sparse.step.steppers import Strides


class Stretch(NamedTuple):
    weights: np.ndarray
    """(2, times, columns, outputs), on standardized columns: the last point, and the running average."""
    train_losses: np.ndarray
    awake: np.ndarray
    """How many columns or groups have a weight at each time."""

    @classmethod
    def of(
        cls, strides: Strides, blocks: Blocks, times: np.ndarray, integral: np.ndarray, outputs: int
    ) -> "Stretch":
        """`integral`, that of the weights up to the first of `times`, is carried on in place."""
        points, awake = strides.points, np.empty(len(times) - 1)
        _round_and_average(
            points, *blocks, times, strides.negligible, integral, np.empty(len(integral)), awake
        )
        return cls(points.reshape(2, len(awake), len(integral) // outputs, outputs), strides.losses, awake)

    def blended(self, blend: float) -> np.ndarray:
        return (1 - blend) * self.weights[0] + blend * self.weights[1]


@lean_kernel
def _round_and_average(
    points: np.ndarray,
    starts: np.ndarray,
    free: int,
    times: np.ndarray,
    negligible: np.ndarray,
    integral: np.ndarray,
    scratch: np.ndarray,
    awake: np.ndarray,
) -> None:
    keep_small()
    for t in range(len(awake)):
        trim(points[0, t], starts, free, negligible[t], scratch)
        awake[t] = trim(points[1, t], starts, free, negligible[t], scratch)
        for e in range(len(integral)):
            integral[e] += (times[t + 1] - times[t]) * points[1, t, e]
            points[1, t, e] = integral[e] / times[t + 1]


def predict_rows(columns: Columns, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Linear predictors (..., outputs, rows) for weights (..., first columns, outputs)."""
    *many, count, outputs = weights.shape
    out = np.zeros((*many, outputs, len(rows)))
    points, scratch = out.size and out.size // (outputs * len(rows)), np.empty(len(rows))
    if points:
        whole = np.zeros(columns.dense.shape[1] * columns.is_sparse)
        _predict_rows(
            columns,
            weights.reshape(points, count, outputs),
            rows,
            scratch,
            whole,
            out.reshape(points, outputs, -1),
        )
    return out


@lean_kernel
def _predict_rows(
    columns: Columns,
    weights: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    whole: np.ndarray,
    out: np.ndarray,
) -> None:
    slots, centre, scale, dense, data, indices, indptr = columns
    points, count, outputs = weights.shape
    for j in range(count):
        slot, is_gathered = slots[j], False
        for point in range(points):
            for k in range(outputs):
                weight = weights[point, j, k] * scale[j]
                if weight == 0:
                    continue
                if not is_gathered:
                    begin, end = (
                        (indptr[slot], indptr[slot + 1]) if len(whole) else (np.uint32(0), np.uint32(0))
                    )
                    for at in range(begin, end):
                        whole[indices[at]] = data[at]
                    source, is_gathered = whole if len(whole) else dense[slot], True
                    for i in range(len(rows)):
                        values[i] = source[rows[i]] - centre[j]
                    for at in range(begin, end):
                        whole[indices[at]] = 0.0
                for i in range(len(rows)):
                    out[point, k, i] += weight * values[i]
