"""Ways to carry a working set through a few times. All are built from implicit steps."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from tacitfit._sparse.step import active_set
from tacitfit._sparse.step.blocks import Blocks, hold_back
from tacitfit._sparse.step.implicit_step import implicit_step
from tacitfit._sparse.step.mirror_map import MirrorMap, is_corner, radius_below
from tacitfit._sparse.step.newton_system import Effort
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.quadratic_model import QuadraticModel
from tacitfit._sparse.step.resolution import Units

_TOLERANCE = 1e-2
"""Of Newton's method, in the duals. One step's own error is larger."""
_FULL_EFFORT, _TRUNCATED = Effort(200, 500), Effort(3, 15)
"""What a truncated step leaves undone lies along nearly collinear columns, and barely moves a prediction."""


class Point(NamedTuple):
    dual: np.ndarray
    weights: np.ndarray
    loss: float
    curvature: float
    """Of the loss along a standardized column."""
    failed_patience: float = 0.0
    """See `newton_step`."""
    factor: active_set.ActiveFactor | None = None
    model: QuadraticModel | None = None
    is_mapped: bool = True
    """Whether the weights are exactly those that the mirror map gives the duals."""


class Strides(NamedTuple):
    """A few steps."""

    end: Point
    points: np.ndarray
    """(2, steps, weights): those at each step's end, and their mean over the step."""
    losses: np.ndarray
    negligible: np.ndarray
    residual_sum: np.ndarray
    """The integral over all the steps."""


@dataclass(frozen=True)
class Stepper:
    """One backward Euler step for each time. It blurs when a weight enters, but never overshoots."""

    mirror_map: MirrorMap
    units: Units

    lateness: ClassVar[float] = 0.03
    """By what share a column outside the working set may overshoot the radius at which it enters."""

    @property
    def enters_at_one(self) -> bool:
        """Whether it takes the mirror map for a corner."""
        return False

    @property
    def _effort(self) -> Effort:
        """At a corner, a truncated step would leave in columns that should have dropped out."""
        return _FULL_EFFORT if is_corner(self.mirror_map, self.units.large_weight) else _TRUNCATED

    def negligible(self, time: float, point: Point) -> float:
        return self.units.negligible(time, point.loss, point.curvature)

    def __call__(self, objective: Objective, blocks: Blocks, point: Point, times: np.ndarray) -> Strides:
        """From `point`, at the first of `times`, through the others. Its arrays may be overwritten."""
        # A column that joins a little late may be past the mirror map's pole, where a step has no solution.
        most = max(radius_below(self.mirror_map, 10 * self.negligible(times[1], point)), 0.0)
        hold_back(self.mirror_map, blocks, point.dual, point.weights, most)
        points, measures = np.empty((2, len(times) - 1, len(point.dual))), np.empty((2, len(times) - 1))
        residual_sum = np.zeros(objective.predictor.shape)
        for t, (duration, end) in enumerate(zip(np.diff(times).tolist(), times[1:].tolist(), strict=True)):
            reach = min(end * self.units.gradient, 1.0)  # the size of the duals
            point, points[1, t], residual = self._step(objective, blocks, point, duration, end, reach)
            points[0, t], measures[:, t] = point.weights, (point.loss, self.negligible(end, point))
            residual_sum += duration * residual
        return Strides(point, points, measures[0], measures[1], residual_sum)

    def _step(
        self, objective: Objective, blocks: Blocks, start: Point, duration: float, time: float, reach: float
    ) -> tuple[Point, np.ndarray, np.ndarray]:
        """The end, and the means over the step of the weights and the residual."""
        end = self._solve(objective, blocks, start.dual, duration, start, _TOLERANCE * reach, time)
        return end, end.weights, objective.derivatives.residual

    def _solve(
        self,
        objective: Objective,
        blocks: Blocks,
        base: np.ndarray,
        step: float,
        guess: Point,
        tolerance: float,
        time: float,
    ) -> Point:
        stiffness = step * guess.curvature * self.units.variance + 1e-300
        inactive = min(self.negligible(time, guess) / max(len(base), 300), 0.1 * tolerance / stiffness)
        dual, weights = guess.dual.copy(), guess.weights.copy()
        arguments = base, step, dual, weights, tolerance, inactive, guess.failed_patience, self._effort
        return Point(dual, weights, *implicit_step(objective, self.mirror_map, blocks, *arguments))


@dataclass(frozen=True)
class ActiveSet(Stepper):
    """The same steps, far sooner, where the mirror map is a corner and every block is one weight."""

    is_quadratic: bool

    @property
    def enters_at_one(self) -> bool:
        return True

    def __call__(self, objective: Objective, blocks: Blocks, point: Point, times: np.ndarray) -> Strides:
        dual, weights = point.dual, point.weights
        if len(dual) > active_set.MOST_COLUMNS:
            return super().__call__(objective, blocks, point, times)
        points, measures = np.empty((2, len(times) - 1, len(dual))), np.empty((2, len(times) - 1))
        factor = (point.factor or active_set.ActiveFactor.empty(objective)).with_room(len(dual))
        space = factor.workspace(objective, self.is_quadratic)
        residual_sum = np.zeros(objective.predictor.shape)
        kind = blocks.free, self.mirror_map.positive, self.is_quadratic
        active_set.advance(objective, space, *kind, times, dual, weights, points, measures, residual_sum)
        losses, curvatures = measures.tolist()
        negligible = np.array(list(map(self.units.negligible, times[1:].tolist(), losses, curvatures)))
        end = Point(dual, weights, losses[-1], curvatures[-1], factor=factor)
        return Strides(end, points, measures[0], negligible, residual_sum)


_GAMMA = 1 - math.sqrt(0.5)


@dataclass(frozen=True)
class ErrorControlled(Stepper):
    """The two-stage L-stable Runge-Kutta method of order 2, with steps kept short where the path bends."""

    tolerance: float

    lateness = 0.0
    _effort = _FULL_EFFORT

    def negligible(self, time: float, point: Point) -> float:
        return self.tolerance * super().negligible(time, point)

    def _step(
        self, objective: Objective, blocks: Blocks, start: Point, duration: float, time: float, reach: float
    ) -> tuple[Point, np.ndarray, np.ndarray]:
        latest = objective.derivatives.residual
        weights, residual = np.zeros_like(start.weights), np.zeros_like(latest)
        left, step, accuracy = duration, duration, 1e-3 * self.tolerance * reach
        while left > 0:
            step = left / math.ceil(left / step)
            middle = self._solve(objective, blocks, start.dual, _GAMMA * step, start, accuracy, time)
            middle_residual = latest.copy()
            base = start.dual + (1 - _GAMMA) / _GAMMA * (middle.dual - start.dual)
            end = self._solve(objective, blocks, base, _GAMMA * step, middle, accuracy, time)
            bend = self._bend(start, middle, end, reach)
            if bend <= 1 or step < 1e-9 * duration:
                weights += step * ((1 - _GAMMA) * middle.weights + _GAMMA * end.weights)
                residual += step * ((1 - _GAMMA) * middle_residual + _GAMMA * latest)
                start, left = end, left - step
            step *= min(max(0.8 / math.sqrt(bend + 1e-12), 0.1), 3.0)
        return start, weights / duration, residual / duration

    def _bend(self, start: Point, middle: Point, end: Point, reach: float) -> float:
        """How far the end is from where the first stage pointed, over what is allowed."""
        dual = np.abs(end.dual - start.dual - (middle.dual - start.dual) / _GAMMA).max(initial=0)
        weights = np.abs(end.weights - start.weights - (middle.weights - start.weights) / _GAMMA).max(
            initial=0
        )
        size = max(self.units.large_weight, np.abs(end.weights).max(initial=0))
        # An error in a dual shifts the time at which its weight enters, which the mirror map magnifies.
        return max(10 * dual / reach, weights / size) / self.tolerance
