"""The flow of one fold, on its working set: the columns that are awake or about to be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tacitfit._families.loss import Loss
from tacitfit._sparse.path import gram
from tacitfit._sparse.path.column_store import ColumnSource
from tacitfit._sparse.path.stretch import Stretch, predict_rows
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.linear_step import linear_steps
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.steppers import Point, Stepper

_NULL_TOLERANCE = 1e-20
"""As a share of the loss, so the free weights are right to ten digits."""


@dataclass(frozen=True)
class Fold:
    number: int
    loss: Loss
    """On all rows, with no share for those that the fold does not train on."""
    held: np.ndarray


class State(NamedTuple):
    time: float
    point: Point
    weight_integral: np.ndarray
    residuals: np.ndarray
    """(2, outputs, rows): the integral over time, which times X is every column's dual, and the latest."""


class FoldFlow:
    """Starts at the null model, which has only the `free` columns. The working set only ever grows.

    No array that it holds is changed in place, so a shallow copy is a flow of its own.
    """

    def __init__(self, fold: Fold, source: ColumnSource, free: np.ndarray, is_squared: bool) -> None:
        self.fold, self.source = fold, source
        self.columns, self.groups = free, np.empty(0, int)
        self._outputs = len(fold.loss.data.offset)
        self.blocks = Blocks(np.arange(len(free) * self._outputs + 1), len(free) * self._outputs)
        self._gram = gram.Gram.of_nothing(fold.loss) if is_squared else None
        self.state = self._null_model()

    def view(self) -> Columns:
        return self.source.view(self.fold.number, self.columns)

    def join(self, groups: np.ndarray, columns: np.ndarray, sizes: np.ndarray) -> None:
        """Add groups, whose `columns` the source holds, to the working set."""
        self.groups = np.concatenate([self.groups, groups])
        self.columns = np.concatenate([self.columns, columns])
        starts, free = self.blocks
        self.blocks = Blocks(np.concatenate([starts, starts[-1] + self._outputs * sizes.cumsum()]), free)

    def stay(self) -> Stretch:
        """The null model as a stretch of its own."""
        point = self.state.point
        return Stretch(
            np.array([[point.weights.reshape(-1, self._outputs)]] * 2), np.array([point.loss]), np.zeros(1)
        )

    def held_out(self, weights: np.ndarray) -> np.ndarray:
        return predict_rows(self.view(), weights, self.fold.held)

    def advance(self, stepper: Stepper, times: np.ndarray) -> tuple[Stretch, State]:
        """Step from the first of `times`, which is the state's. It moves only if the caller sets it."""
        columns, loss, (_, point, integral, residuals) = self.view(), self.fold.loss, self.state
        duals = columns.correlate(residuals[0], first=len(integral) // self._outputs)
        zeros = np.zeros(len(duals))
        point = Point(np.concatenate([point.dual, duals]), np.concatenate([point.weights, zeros]), *point[2:])
        if self._gram and stepper.takes_gram and gram.pays(columns):
            self._gram = self._gram.extended(columns, loss)
            strides = stepper(self._gram.objective(), self.blocks, point, times)
            elapsed = times[-1] - times[0]
            mean = (times[1:] - times[:-1]) @ strides.points[1] / elapsed
            both = np.concatenate(
                [each.reshape(-1, self._outputs) for each in (mean, strides.end.weights)], axis=1
            )
            gained = loss.data.target - loss.data.offset - columns.predict(both).reshape(residuals.shape)
            gained *= loss.data.share
            gained[0] *= elapsed
        else:
            objective = Objective.of(columns, loss)
            strides = stepper(objective, self.blocks, point, times)
            gained = np.array([strides.residual_sum, objective.derivatives.residual])
        gained[0] += residuals[0]
        integral = np.concatenate([integral, zeros])
        stretch = Stretch.of(strides, self.blocks, times, integral, self._outputs)
        return stretch, State(times[-1], strides.end, integral, gained)

    def _null_model(self) -> State:
        loss, zeros, count = self.fold.loss, np.zeros(self.blocks.free), len(self.columns)
        dense = (
            predict_rows(self.view(), np.eye(count)[None], np.arange(len(loss.data.share)))[0]
            if count
            else np.zeros((1, len(loss.data.share)))
        )
        objective = Objective.of(self.view(), loss)
        hessian = ((dense * loss.data.share) @ dense.T)[:count, :count].copy()
        points, losses, _ = linear_steps(objective, hessian, count, np.ones(1), zeros, zeros, _NULL_TOLERANCE)
        _, residual, curvature, _ = objective.derivatives
        point = Point(zeros, points[0], losses[0], float(curvature.sum()) / self._outputs)
        return State(0.0, point, zeros, np.array([np.zeros_like(residual), residual]))
