"""Which weights are too small to matter. The rule decides both exact zeros and the working set."""

import math
from dataclasses import dataclass

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.columns import dot
from tacitfit._sparse.step.implicit_step import Solution


@dataclass(frozen=True)
class Units:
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

    def negligible(self, time: float, point: Solution) -> float:
        """The length of a vector of weights that changes no prediction that matters.

        It is 2% of the noise, or if that is less, a tenth of the weight of a column that wakes at `time`.
        """
        curvature = max(point.curvature, 1e-12 * self.curvature) * self.variance
        length = min(0.02 * math.sqrt(2 * point.loss / curvature), 0.1 / (time * curvature))
        return max(length, 1e-8 * self.weight / self.variance)


def trimmed(weights: np.ndarray, blocks: Blocks, negligible: float) -> np.ndarray:
    """The weights with their smallest blocks set to zero: as many as have a negligible length together."""
    kept = weights.copy()
    _trim(kept, blocks.starts, blocks.free, negligible)
    return kept


@kernel
def _trim(weights: np.ndarray, starts: np.ndarray, free: int, negligible: float) -> None:
    budget = negligible**2
    squares = np.full(len(starts) - 1, np.inf)
    for b in range(free, len(squares)):
        squares[b] = dot(weights, weights, starts[b], starts[b + 1])
    cutoff = budget
    while True:  # lowering a cutoff, unlike taking blocks in order, treats equal blocks alike
        dropped = 0.0
        for square in squares:
            dropped += square if square <= cutoff else 0.0
        if dropped <= budget:
            break
        cutoff /= 2
    for b in range(len(squares)):
        if squares[b] <= cutoff:
            weights[starts[b] : starts[b + 1]] = 0.0
