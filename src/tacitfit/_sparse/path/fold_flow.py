"""The flow of one fold, on its working set: the columns that are awake or about to be."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tacitfit._sparse.losses import SQUARED, Loss, evaluate, new_derivatives
from tacitfit._sparse.path.column_store import ColumnSource, View
from tacitfit._sparse.responses import Scorer
from tacitfit._sparse.step.blocks import Blocks, hold_back
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.implicit_step import Solution
from tacitfit._sparse.step.link import Link, linear_link, radius_below
from tacitfit._sparse.step.objective import GRAM, Objective
from tacitfit._sparse.step.resolution import Units, trimmed
from tacitfit._sparse.step.steppers import Equation, Stepper
from tacitfit._threads import Workers

_MOST_GRAM_COLUMNS = 2048
_FEWEST_CELLS_FOR_THREADS = 25_000
"""Least-squares steps on a smaller working set are mostly Python, which threads only slow down."""


@dataclass(frozen=True)
class Fold:
    train: np.ndarray
    loss: Loss
    scorer: Scorer


class State(NamedTuple):
    time: float
    point: Solution
    weight_integral: np.ndarray
    residual: np.ndarray
    residual_integral: np.ndarray
    """Times X, this is the dual of every column."""


class Stretch(NamedTuple):
    """A fold's points at a few times. Weights are (times, columns, outputs), on standardized columns."""

    last: np.ndarray
    averaged: np.ndarray
    scores: np.ndarray
    """(times, blends)."""
    train_losses: list[float]
    awake: np.ndarray
    """How many columns or groups have a weight at each time."""
    columns: np.ndarray
    scale: np.ndarray
    end: State

    def blended(self, blend: float) -> np.ndarray:
        return (1 - blend) * self.last + blend * self.averaged

    def columns_used(self, blend: float, intercept: bool) -> np.ndarray:
        return self.blended(blend)[:, intercept:].any(axis=2).sum(axis=1)


@dataclass(frozen=True)
class Flow:
    """What the folds of one run share."""

    link: Link
    units: Units
    stepper: Stepper
    blends: np.ndarray
    dense: bool = False
    """Whether this is the large-start limit, in which no weight is rounded to zero."""

    def negligible(self, time: float, point: Solution) -> float:
        return 0.0 if self.dense else self.stepper.fineness * self.units.negligible(time, point)

    def reach(self, time: float, point: Solution) -> float:
        """How far the duals move in a time like this one."""
        free_run = time * self.units.gradient
        return (
            free_run * math.sqrt(point.loss / self.units.loss + 1e-16) if self.dense else min(free_run, 1.0)
        )


def _objective(columns: Columns, loss: Loss) -> Objective:
    outputs, rows = loss.offset.shape
    return Objective(columns, loss, new_derivatives(outputs, rows), np.empty((outputs, rows)))


class FoldFlow:
    """Starts at the null model, which has only the `free` columns. The working set only ever grows.

    No array that it holds is changed in place, so a shallow copy is a flow of its own.
    """

    def __init__(self, fold: Fold, store: ColumnSource, free: np.ndarray) -> None:
        self.fold, self._store = fold, store
        self.columns, self.groups = free, np.empty(0, int)
        self._outputs = len(fold.loss.offset)
        self._blocks = Blocks(np.arange(len(free) * self._outputs + 1), len(free) * self._outputs)
        self._gram, self._moments = np.empty((0, 0)), np.empty((self._outputs, 0))
        self._failed_patience = 0.0
        self.state = self._null_model()

    def join(self, groups: np.ndarray, columns: np.ndarray, sizes: np.ndarray) -> None:
        """Add groups, whose `columns` the store holds, to the working set."""
        self.groups = np.concatenate([self.groups, groups])
        self.columns = np.concatenate([self.columns, columns])
        starts, free = self._blocks
        self._blocks = Blocks(np.concatenate([starts, starts[-1] + self._outputs * np.cumsum(sizes)]), free)

    def stay(self, blends: np.ndarray) -> Stretch:
        """The current point as a stretch of its own."""
        view = self._view()
        state = self._with_newcomers(view.train)
        weights = state.point.weights[None]
        return self._stretch(view, weights, weights, [state.point.loss], state, blends)

    def advance(self, flow: Flow, times: np.ndarray) -> Stretch:
        """Step through `times`. The state moves only if the caller sets it to the stretch's end."""
        view = self._view()
        time, point, weight_integral, _, residual_integral = self._with_newcomers(view.train)
        # A column that joins a little late may be past the link's pole, where a step has no solution.
        most = max(radius_below(flow.link, 10 * flow.negligible(times[0], point)), 0.0)
        hold_back(flow.link, self._blocks, point.dual, point.weights, most)
        equation = Equation(
            self._objective(view.train), flow.link, self._blocks, flow.units.variance, self._failed_patience
        )
        weight_sum, residual_sum = np.zeros_like(point.weights), np.zeros_like(equation.residual)
        last, averaged, train_losses = [], [], []
        for end in times.tolist():
            duration, negligible, reach = end - time, flow.negligible(end, point), flow.reach(end, point)
            point, weights, residual = flow.stepper(equation, point, duration, negligible, reach)
            weight_sum += duration * weights
            residual_sum += duration * residual
            negligible = flow.negligible(end, point)
            weight_integral = weight_integral + duration * trimmed(weights, self._blocks, negligible)
            last.append(trimmed(point.weights, self._blocks, negligible))
            averaged.append(weight_integral / end)
            train_losses.append(point.loss)
            time = end
        self._failed_patience = equation.failed_patience
        residual = equation.residual
        if equation.objective.loss.kind == GRAM:
            elapsed = time - self.state.time
            residual, mean = self._squared_residuals(
                view.train, np.array([point.weights, weight_sum / elapsed])
            )
            residual_sum = elapsed * mean
        state = State(time, point, weight_integral, residual, residual_integral + residual_sum)
        return self._stretch(view, np.array(last), np.array(averaged), train_losses, state, flow.blends)

    def _view(self) -> View:
        return self._store.view(self.columns, self.fold.train, self.fold.loss.share, self.fold.scorer.rows)

    def _null_model(self) -> State:
        loss, zeros = self.fold.loss, np.zeros(self._blocks.free)
        objective = _objective(self._view().train, loss)
        evaluate(loss, np.zeros_like(loss.offset), objective.derivatives)
        equation = Equation(objective, linear_link(1.0), self._blocks)
        tolerance = 1e-12 * np.abs(equation.residual).sum()
        point = equation.solve(zeros, 1.0, Solution(zeros, zeros, 0.0, 1.0, 0.0, 0.0), tolerance, 0.0)
        return State(0.0, point, zeros, equation.residual, np.zeros_like(equation.residual))

    def _with_newcomers(self, columns: Columns) -> State:
        state, point = self.state, self.state.point
        duals = columns.correlate(state.residual_integral, first=len(point.dual) // self._outputs).ravel()
        zeros = np.zeros_like(duals)
        point = point._replace(dual=np.append(point.dual, duals), weights=np.append(point.weights, zeros))
        return state._replace(point=point, weight_integral=np.append(state.weight_integral, zeros))

    def _objective(self, columns: Columns) -> Objective:
        """Through the Gram matrix where the loss is squared and that makes products cheaper."""
        loss, count = self.fold.loss, len(self.columns)
        most = min(max(2 * len(loss.share), 128), _MOST_GRAM_COLUMNS)
        if loss.kind != SQUARED or columns.is_sparse or not 0 < count <= most:
            return _objective(columns, loss)
        known, centred = len(self._gram), loss.target - loss.offset
        if known < count:
            weighted = columns.dense[known:] * loss.share
            gram = np.empty((count, count))
            gram[:known, :known] = self._gram
            gram[known:] = weighted @ columns.dense.T
            gram[:known, known:] = gram[known:, :known].T
            self._gram, self._moments = gram, np.hstack([self._moments, centred @ weighted.T])
        half_square = float(np.sum(centred**2 @ loss.share)) / 2
        return _objective(
            Columns(self._gram), Loss(GRAM, self._moments, loss.share, self._moments, half_square)
        )

    def _squared_residuals(self, columns: Columns, weights: np.ndarray) -> np.ndarray:
        loss = self.fold.loss
        predictors = columns.predict(weights.reshape(len(weights), -1, self._outputs))
        return loss.share * (loss.target - loss.offset - predictors)

    def _stretch(
        self,
        view: View,
        last: np.ndarray,
        averaged: np.ndarray,
        train_losses: list[float],
        end: State,
        blends: np.ndarray,
    ) -> Stretch:
        weights = np.array([last, averaged]).reshape(2, len(last), len(self.columns), self._outputs)
        predictors = view.scored.predict(weights)
        scores = self.fold.scorer(predictors[0], predictors[1], blends)
        awake = np.count_nonzero(last[:, self._blocks.starts[self._blocks.free : -1]], axis=1)
        return Stretch(weights[0], weights[1], scores, train_losses, awake, self.columns, view.scale, end)


def advance_all(folds: list[FoldFlow], flow: Flow, times: np.ndarray, workers: Workers) -> list[Stretch]:
    last = folds[-1]
    if (
        last.fold.loss.kind == SQUARED
        and len(last.columns) * len(last.fold.train) < _FEWEST_CELLS_FOR_THREADS
    ):
        workers = Workers()
    return workers.map(lambda fold: fold.advance(flow, times), folds)
