"""Which weights are too small to matter. The rule decides both exact zeros and the working set."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import keep_small, lean_inner, lean_kernel
from tacitfit._sparse.step.blocks import Blocks

_SHARE_OF_NOISE = 0.02
"""Weights of this length move a prediction by a fiftieth of its own error."""
_SHARE_OF_ENTERING = 0.1
"""Of the weight of a column that enters now. It keeps early, small weights when the noise is large."""
_SHARE_OF_LARGEST = 1e-8
"""Below this a weight is the solver's own error."""


class Units(NamedTuple):
    """The scales of a problem, taken at the null model."""

    loss: float
    gradient: float
    """The largest gradient."""
    curvature: float
    variance: float
    """The largest column variance, roughly: 1 if the columns are standardized."""

    @property
    def weight(self) -> float:
        """What a weight of 1 on the scaled problem amounts to."""
        return self.gradient / self.curvature

    @property
    def large_weight(self) -> float:
        """What the strongest column would have alone."""
        return self.weight / self.variance

    def negligible(self, time: float, loss: float, curvature: float) -> float:
        """The length of a vector of weights that changes no prediction that matters."""
        curvature = max(curvature, 1e-12 * self.curvature) * self.variance
        length = min(
            _SHARE_OF_NOISE * math.sqrt(2 * loss / curvature), _SHARE_OF_ENTERING / (time * curvature)
        )
        return max(length, _SHARE_OF_LARGEST * self.large_weight)


def trim_points(points: np.ndarray, blocks: Blocks, negligible: np.ndarray) -> np.ndarray:
    """In place, for points (folds, 2, times, weights). Returns the mean count of blocks at each time."""
    active = np.zeros(points.shape[2])
    _trim_points(points, *blocks, negligible, np.empty(points.shape[3]), active)
    return active / len(points)


@lean_kernel
def _trim_points(
    points: np.ndarray,
    starts: np.ndarray,
    free: int,
    negligible: np.ndarray,
    scratch: np.ndarray,
    active: np.ndarray,
) -> None:
    keep_small()
    for f in range(len(points)):
        for t in range(len(active)):
            for kind in range(2):
                active[t] += kind * _trim(points[f, kind, t], starts, free, negligible[f, t], scratch)


@lean_inner
def _trim(weights: np.ndarray, starts: np.ndarray, free: int, negligible: float, squares: np.ndarray) -> int:
    """Zero the smallest blocks, as many as have a negligible length together. Returns how many are left."""
    keep_small()
    budget = cutoff = negligible * negligible
    for b in range(free, len(starts) - 1):
        squares[b] = 0.0
        for e in range(starts[b], starts[b + 1]):
            squares[b] += weights[e] * weights[e]
    while True:  # lowering a cutoff, unlike taking blocks in order, treats equal blocks alike
        dropped = 0.0
        for b in range(free, len(starts) - 1):
            dropped += squares[b] if squares[b] <= cutoff else 0.0
        if not dropped > budget:
            break
        cutoff /= 2
    left = 0
    for b in range(free, len(starts) - 1):
        left += squares[b] > cutoff
        for e in range(starts[b], starts[b + 1] if squares[b] <= cutoff else 0):
            weights[e] = 0.0
    return left
