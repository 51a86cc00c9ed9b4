"""The large-start limit: plain gradient flow on w, which acts like ridge and selects nothing.

Its working set is not columns but directions. One that joins late brings its whole dual, so it catches up.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path.directions import Directions
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.preconditioner import Preconditioner
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.linear_step import linear_steps, quadratic_steps
from tacitfit._sparse.step.objective import Objective

FIRST_MOVE = 0.1
"""The share of its way that the fastest direction has gone at the first time."""
_STEPS_PER_ROUND = 3
_LEAST_GROWTH = 2
"""Steps of Lanczos' process in a round."""
_LAG_TO_GROW, _LAG_TO_RETAKE = 0.15, 0.5
"""The lag is the duals' length outside the directions over that inside. It bounds the weights' error.

Past the first the directions grow faster. Past the second the round is also taken again.
"""
_TOLERANCE = 1e-4
"""Of the loss. One step's own error is far larger."""


class _State(NamedTuple):
    """Where each fold stands."""

    weights: np.ndarray
    residuals: np.ndarray
    """Only the squared loss reads them, and keeps them up to date."""
    residual_integral: np.ndarray
    curvatures: np.ndarray


class DenseLimit(Engine):
    """Its clock makes a weight equal to its dual."""

    def __init__(self, problem: SparseProblem, preconditioner: Preconditioner) -> None:
        super().__init__(problem)
        weights, _, residuals, curvatures = problem.null
        self._state = _State(weights, residuals, np.zeros_like(residuals), curvatures)
        self._directions = Directions(problem, preconditioner)
        self._directions.extend(residuals)
        self._directions.follow(_LEAST_GROWTH - 1)

    def first_time(self) -> float:
        stiffness = self._directions.top_variance[-1] or self.problem.units.variance
        return FIRST_MOVE / (stiffness * self.problem.units.curvature)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        growth, directions, times = _LEAST_GROWTH, self._directions, np.append(0.0, times)
        due = 0  # steps of Lanczos' process, put off in case the run ends first
        for begin in range(0, len(times) - 1, _STEPS_PER_ROUND):
            steps, lag = times[begin : begin + _STEPS_PER_ROUND + 1], np.inf
            while lag >= _LAG_TO_RETAKE:
                directions.follow(due)
                if directions.is_full:
                    self.out_of_memory = True
                    return
                points, losses, state = self._take(steps)
                outside = directions.extend(state.residual_integral).sum()
                inside = np.square(state.weights[:, len(self.problem.store) :]).sum()
                lag = np.sqrt(outside / inside) if inside else 0.0
                growth = growth + 1 + growth // 2 if lag > _LAG_TO_GROW else max(growth // 2, 1)
                due = growth - 1
            self._state, weights = state, np.repeat(points[:, None], 2, axis=1)
            self._average(steps, weights[:, 1])
            yield Round(steps[1:], weights, losses, np.zeros(len(steps) - 1))

    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        columns = self._directions.columns[first_fold:, : weights.shape[2]]
        parts = zip(weights, columns, pairwise(edges), strict=False)
        return np.concatenate(
            [own.mT @ each.take(rows[begin:end], 1) for own, each, (begin, end) in parts], 2
        )

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        coefs = self._directions.to_columns(np.concatenate(weights.mT)).reshape(len(weights), -1)
        count, width = coefs.shape
        kind = np.int32 if coefs.size < 2**31 else np.int64
        positions, starts = (
            np.tile(np.arange(width, dtype=kind), count),
            width * np.arange(count + 1, dtype=kind),
        )
        return sp.csr_array((coefs.ravel(), positions, starts), shape=coefs.shape)

    def release(self) -> None:
        self._directions.release()
        del self._state

    def _take(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, _State]:
        """The weights and the losses at each time after the first, and the state at the last."""
        columns, now = self._directions.columns, self._state
        late = columns[:, now.weights.shape[1] :] @ now.residual_integral.mT
        base, guess = (np.concatenate([now.weights, new], axis=1) for new in (late, np.zeros(late.shape)))
        hessians = (columns * now.curvatures[:, None]) @ columns.mT
        step = self._step_squared if self.problem.response.family.is_squared else self._step
        return step(hessians, times[1:] - times[:-1], base, guess)

    def _step_squared(
        self, hessians: np.ndarray, steps: np.ndarray, base: np.ndarray, guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, _State]:
        problem, columns, now = self.problem, self._directions.columns, self._state
        points = quadratic_steps(hessians, columns @ now.residuals.mT, len(problem.store), steps, base, guess)
        target, _, offset, _ = problem.losses[-1].data
        errors = target - offset - points.mT @ columns[:, None]
        residuals = errors * problem.shares[:, None, None]
        integral = now.residual_integral + np.einsum("t,ftkr->fkr", steps, residuals)
        state = _State(points[:, -1], residuals[:, -1], integral, now.curvatures)
        return points, np.einsum("ftkr,ftkr->ft", errors, residuals) / 2, state

    def _step(
        self, hessians: np.ndarray, steps: np.ndarray, base: np.ndarray, guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, _State]:
        problem, columns, (folds, count, outputs) = self.problem, self._directions.columns, base.shape
        points, losses = np.empty((folds, len(steps), count, outputs)), np.empty((folds, len(steps)))
        as_stored, integral = (np.zeros(count), np.ones(count)), self._state.residual_integral.copy()
        state = _State(points[:, -1], self._state.residuals, integral, np.empty_like(problem.shares))

        def advance(f: int) -> None:
            objective = Objective.of(Columns(*as_stored, columns[f]), problem.losses[f])
            flat, losses[f], gained = linear_steps(
                objective,
                hessians[f],
                len(problem.store),
                steps,
                base[f].ravel(),
                guess[f].ravel(),
                _TOLERANCE,
            )
            points[f] = flat.reshape(points.shape[1:])
            state.curvatures[f] = objective.derivatives.curvature.sum(axis=0) / outputs
            integral[f] += gained

        self._for_folds(advance, range(folds), count)
        return points, losses, state
