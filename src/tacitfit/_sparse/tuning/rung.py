"""A depth and a start, and the engine and the times that follow the flow from there."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._sparse.path.dense_limit import DenseLimit
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.link import Link, clock_speed, is_corner, make_link
from tacitfit._sparse.step.steppers import ActiveSet, Linear, Stepper

TIME_RATIO, DENSE_TIME_RATIO = 1.2, 1.5
_LONGEST_RUN, _LONGEST_DENSE_RUN = 1e9, 1e13
"""As ratios of the last time to the first."""
_NO_LINK = Link(1.0, 0.0, 1.0, False)


class Rung(NamedTuple):
    depth: int
    start: float
    """On the scaled problem. Infinity is the large-start limit."""
    focus: float = 0.0
    """At the large start, each column is scaled by this power of its own pull on the null model."""

    @property
    def dense(self) -> bool:
        return self.start == math.inf

    def __str__(self) -> str:
        if not self.dense:
            return f"depth {self.depth} from {self.start:.3g}"
        return "the large start" + (f", focus {self.focus:g}" if self.focus else "")

    def engine(self, problem: SparseProblem) -> tuple[Engine, float]:
        """With its time per unit of the public clock."""
        units, response = problem.units, problem.response
        if self.dense:
            stepper = Linear(_NO_LINK, units)
            return DenseLimit(
                problem, stepper, _dense_scales(problem, self.focus)
            ), 2 * units.variance / units.gradient
        link = make_link(self.depth, self.start * units.weight, units.large_weight, problem.positive)
        speed = clock_speed(link, self.depth, self.start) / units.gradient
        wakes_singly = len(response.offset) == 1 and len(problem.layout) == len(problem.layout.members)
        if wakes_singly and is_corner(link, units.large_weight):
            return Lockstep(problem, ActiveSet(link, units, response.family.is_squared)), speed
        return Lockstep(problem, Stepper(link, units)), speed

    def null_engine(self, problem: SparseProblem) -> Engine:
        """One that is never advanced."""
        return Lockstep(problem, Linear(_NO_LINK, problem.units))

    def times(self, first: float, last: float | None) -> np.ndarray:
        """A run to a fixed `last` has the grid of one that chooses its stop, so that it can repeat it."""
        ratio, span = (DENSE_TIME_RATIO, _LONGEST_DENSE_RUN) if self.dense else (TIME_RATIO, _LONGEST_RUN)
        if last is None:
            return first * ratio ** np.arange(math.log(span, ratio))
        return np.append(first * ratio ** np.arange(math.log(last / first, ratio) - 1e-6), last)


def _dense_scales(problem: SparseProblem, focus: float) -> np.ndarray:
    """Each fold measures the pulls on its own rows, so its held-out predictions stay honest."""
    layout, scales = problem.layout, np.zeros_like(problem.scales)
    scales[:, layout.members] = problem.scales[:, layout.members]
    if focus:
        pulls = np.maximum(problem.first_radii, 0.0) / problem.units.gradient
        speeds = np.repeat(pulls**focus, np.diff(layout.starts), axis=1)
        scales[:, layout.members] *= speeds / np.sqrt(np.mean(speeds**2, axis=1, keepdims=True) + 1e-300)
    return scales
