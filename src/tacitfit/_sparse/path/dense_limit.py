"""The large-start limit: plain gradient flow on w, which acts like ridge and selects nothing.

Its working set is not columns but directions. One that joins late brings its whole dual, so it catches up.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path.directions import Directions
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.mobility import Mobility
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.linear_step import linear_steps, quadratic_steps
from tacitfit._sparse.step.objective import Objective

_FIRST_MOVE = 0.1
"""The share of its way that the fastest direction has gone at the first time."""
_STEPS_PER_ROUND = 3
_LEAST_GROWTH = 2
"""Steps of Lanczos' process in a round."""
_MOST_OUTSIDE = 0.05
"""If more of the duals' length is outside the directions, they are falling behind, and grow faster."""
_TOLERANCE = 1e-4
"""Of the loss. One step's own error is far larger."""


class DenseLimit(Engine):
    """Its clock makes a weight equal to its dual."""

    def __init__(self, problem: SparseProblem, mobility: Mobility) -> None:
        super().__init__(problem)
        self._weights, _, self._residuals, self._curvatures = problem.null
        self._residual_integral = np.zeros_like(self._residuals)
        self._directions = Directions(problem, mobility)
        self._directions.extend(self._residuals, _LEAST_GROWTH)

    def first_time(self) -> float:
        stiffness = self._directions.top_variance[-1] or self.problem.units.variance
        return _FIRST_MOVE / (stiffness * self.problem.units.curvature)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        growth, directions, times = _LEAST_GROWTH, self._directions, np.append(0.0, times)
        for begin in range(0, len(times) - 1, _STEPS_PER_ROUND):
            if begin:
                outside = directions.extend(self._residual_integral, growth)
                inside = np.square(self._weights[:, len(self.problem.store) :]).sum()
                is_behind = outside.sum() > _MOST_OUTSIDE**2 * inside
                growth = growth + 1 + growth // 2 if is_behind else max(growth // 2, 1)
                if directions.is_full:
                    self.out_of_memory = True
                    return
            yield self._take(times[begin : begin + _STEPS_PER_ROUND + 1])

    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        columns = self._directions.columns[first_fold:, : weights.shape[2]]
        parts = zip(weights, columns, pairwise(edges), strict=False)
        return np.concatenate(
            [own.mT @ each.take(rows[begin:end], 1) for own, each, (begin, end) in parts], 2
        )

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        coefs = self._directions.to_columns(weights.mT.reshape(-1, weights.shape[1])).reshape(
            len(weights), -1
        )
        count, width = coefs.shape
        kind = np.int32 if coefs.size < 2**31 else np.int64
        positions, starts = (
            np.tile(np.arange(width, dtype=kind), count),
            width * np.arange(count + 1, dtype=kind),
        )
        return sp.csr_array((coefs.ravel(), positions, starts), shape=coefs.shape)

    def release(self) -> None:
        self._directions.release()
        del self._residuals, self._residual_integral, self._curvatures

    def _take(self, times: np.ndarray) -> Round:
        columns, known = self._directions.columns, self._weights.shape[1]
        late = columns[:, known:] @ self._residual_integral.mT
        base, guess = (np.concatenate([self._weights, new], axis=1) for new in (late, np.zeros(late.shape)))
        hessians = (columns * self._curvatures[:, None]) @ columns.mT
        step = self._step_squared if self.problem.response.family.is_squared else self._step
        points, losses = step(hessians, times[1:] - times[:-1], base, guess)
        self._weights, weights = points[:, -1], np.repeat(points[:, None], 2, axis=1)
        self._average(times, weights[:, 1])
        return Round(times[1:], weights, losses, np.zeros(len(times) - 1))

    def _step_squared(
        self, hessians: np.ndarray, steps: np.ndarray, base: np.ndarray, guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        problem, columns = self.problem, self._directions.columns
        points = quadratic_steps(
            hessians, columns @ self._residuals.mT, len(problem.store), steps, base, guess
        )
        target, _, offset, _ = problem.losses[-1].data
        errors = target - offset - points.mT @ columns[:, None]
        residuals = errors * problem.shares[:, None, None]
        self._residuals = residuals[:, -1]
        self._residual_integral += np.einsum("t,ftkr->fkr", steps, residuals)
        return points, np.einsum("ftkr,ftkr->ft", errors, residuals) / 2

    def _step(
        self, hessians: np.ndarray, steps: np.ndarray, base: np.ndarray, guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        problem, columns, (folds, count, outputs) = self.problem, self._directions.columns, base.shape
        points, losses = np.empty((folds, len(steps), count * outputs)), np.empty((folds, len(steps)))
        as_stored, self._curvatures = (np.zeros(count), np.ones(count)), np.empty_like(self._curvatures)

        def advance(f: int) -> None:
            objective = Objective.of(Columns(*as_stored, columns[f]), problem.losses[f])
            points[f], losses[f], gained = linear_steps(
                objective,
                hessians[f],
                len(problem.store),
                steps,
                base[f].ravel(),
                guess[f].ravel(),
                _TOLERANCE,
            )
            self._residual_integral[f] += gained
            self._curvatures[f] = objective.derivatives.curvature.sum(axis=0) / outputs

        self._for_folds(advance, range(folds), count)
        return points.reshape(folds, len(steps), count, outputs), losses
