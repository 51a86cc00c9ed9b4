"""Ways to carry a working set from one time to the next. Both are built from implicit steps."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.implicit_step import Solution, implicit_step
from tacitfit._sparse.step.link import Link
from tacitfit._sparse.step.objective import Objective


@dataclass
class Equation:
    """The flow on one working set."""

    objective: Objective
    link: Link
    blocks: Blocks
    variance: float = 1.0
    failed_patience: float = 0.0

    def solve(
        self, base: np.ndarray, step: float, guess: Solution, tolerance: float, negligible: float
    ) -> Solution:
        stiffness = step * guess.curvature * self.variance + 1e-300
        dormant = min(negligible / max(len(base), 300), 0.1 * tolerance / stiffness)
        dual, weights = guess.dual.copy(), guess.weights.copy()
        rest = implicit_step(
            self.objective,
            self.link,
            self.blocks,
            base,
            step,
            dual,
            weights,
            tolerance,
            dormant,
            self.failed_patience,
        )
        solution = Solution(dual, weights, *rest)
        self.failed_patience = solution.failed_patience
        return solution

    @property
    def residual(self) -> np.ndarray:
        """At the last solution. The next one overwrites it."""
        return self.objective.derivatives.residual


class Stride(NamedTuple):
    """The end of an interval, and the means over it of the weights and the residual."""

    end: Solution
    weights: np.ndarray
    residual: np.ndarray


class Stepper(Protocol):
    """`negligible` is the length of a change of weights that does not matter, and `reach` the duals' size."""

    @property
    def fineness(self) -> float:
        """How far below the noise `negligible` should be."""

    @property
    def lateness(self) -> float:
        """By what share a column outside the working set may overshoot the radius at which it wakes."""

    def __call__(
        self, equation: Equation, start: Solution, duration: float, negligible: float, reach: float
    ) -> Stride: ...


class BackwardEuler:
    """One step per interval. It blurs the moment at which a weight wakes, but never overshoots it."""

    fineness = 1.0
    lateness = 0.03

    def __call__(
        self, equation: Equation, start: Solution, duration: float, negligible: float, reach: float
    ) -> Stride:
        end = equation.solve(start.dual, duration, start, 1e-3 * reach, negligible)
        return Stride(end, end.weights, equation.residual)


_GAMMA = 1 - math.sqrt(0.5)


@dataclass(frozen=True)
class ErrorControlled:
    """The two-stage L-stable Runge-Kutta method of order 2, with steps kept short where the path bends."""

    tolerance: float
    unit: float
    """The size of a large weight."""

    lateness = 0.0

    @property
    def fineness(self) -> float:
        return self.tolerance

    def __call__(
        self, equation: Equation, start: Solution, duration: float, negligible: float, reach: float
    ) -> Stride:
        weights, residual = np.zeros_like(start.weights), np.zeros_like(equation.residual)
        left, step, accuracy = duration, duration, 1e-3 * self.tolerance * reach
        while left > 0:
            step = left / math.ceil(left / step)
            middle = equation.solve(start.dual, _GAMMA * step, start, accuracy, negligible)
            middle_residual = equation.residual.copy()
            base = start.dual + (1 - _GAMMA) / _GAMMA * (middle.dual - start.dual)
            end = equation.solve(base, _GAMMA * step, middle, accuracy, negligible)
            bend = self._bend(start, middle, end, reach)
            if bend <= 1 or step < 1e-9 * duration:
                weights += step * ((1 - _GAMMA) * middle.weights + _GAMMA * end.weights)
                residual += step * ((1 - _GAMMA) * middle_residual + _GAMMA * equation.residual)
                start, left = end, left - step
            step *= min(max(0.8 / math.sqrt(bend + 1e-12), 0.1), 3.0)
        return Stride(start, weights / duration, residual / duration)

    def _bend(self, start: Solution, middle: Solution, end: Solution, reach: float) -> float:
        """How far the end is from where the first stage pointed, over what is allowed."""
        dual = np.abs(end.dual - start.dual - (middle.dual - start.dual) / _GAMMA).max(initial=0)
        weights = np.abs(end.weights - start.weights - (middle.weights - start.weights) / _GAMMA).max(
            initial=0
        )
        size = max(self.unit, np.abs(end.weights).max(initial=0))
        # An error in a dual shifts the time at which its weight wakes, which the link magnifies.
        return max(10 * dual / reach, weights / size) / self.tolerance
