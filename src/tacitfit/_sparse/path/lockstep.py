"""All folds advance together in rounds, on one working set, so that one pass over X serves them all.

A round predicts who will enter, steps on the working set, and then checks with a pass that nobody
outside it entered. A fold in which somebody did takes the round again.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path import gram
from tacitfit._sparse.path.column_store import INTERCEPT
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.path.screening import Outlook, Screen
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.mirror_map import is_corner, radius_below
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.resolution import trim_points
from tacitfit._sparse.step.steppers import Point, Stepper, Strides

SHORTEST_ROUND, LONGEST_ROUND = 1.3, 3.0
"""As ratios of time."""
_LEAST_SPARE, _MOST_SPARE, _SPARE_CELLS = 8, 160, 2**16
"""Columns that may join in case they enter. Few do where they are long, and a pass is cheap beside them."""
_ROOM = 2
"""Columns that may join for each that is active. Of correlated columns, most that look due never enter."""
_STEP_COST, _PASS_OVERHEAD = 30, 4e6
"""In cells of a pass: a step's cost for each entry of its Hessian, and the Python around a round."""
_FEWEST_FOR_GRAM, _ROWS_FOR_A_COLUMN, _MOST_IN_GRAM = 1000, 10, 2048
"""With fewer rows, products with the columns cost less than keeping their Gram matrices."""


class Lockstep(Engine):
    def __init__(self, problem: SparseProblem, stepper: Stepper) -> None:
        super().__init__(problem)
        null = problem.null
        self.stepper, self.store, self._outputs = stepper, problem.store.copy(), null.weights.shape[2]
        self._blocks = Blocks(np.arange(null.weights[0].size + 1), null.weights[0].size)
        self._screen = Screen(problem.layout, problem.scales, stepper)
        self._points = [
            Point(np.zeros(weights.size), weights.ravel(), float(loss), float(curvature.sum()))
            for weights, loss, _, curvature in zip(*null, strict=True)
        ]
        self._residuals = np.stack([np.zeros_like(null.residuals), null.residuals], axis=1)
        """(folds, 2, outputs, rows): their integral, which times X gives the duals, and the latest."""
        self._grams: gram.FoldGrams | None = None

    def first_time(self) -> float:
        units, mirror_map = self.stepper.units, self.stepper.mirror_map
        if is_corner(mirror_map, units.large_weight):
            return 0.9 / units.gradient
        radius = radius_below(mirror_map._replace(positive=False), 1e-3 * units.large_weight)
        return max(0.9 * radius, min(30 * radius, 0.01)) / units.gradient

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        outlook = self._screen.at_start(self.problem.first_radii, self._points, LONGEST_ROUND * times[0])
        now, active = 0.0, 0.0
        while len(times):
            room = int(_ROOM * active) + self._spare()
            count = self._steps_ahead(outlook.wait_for(room), times, now)
            steps, times = np.concatenate([[now], times[:count]]), times[count:]
            taken = self._take(steps, outlook.soonest(steps[-1] - now, room))
            if taken is None:
                self.out_of_memory = True
                return
            finished, outlook = taken
            now, active = steps[-1], finished.active[-1]
            yield finished

    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        return self.store.predict(weights, first_fold, rows, edges)

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        width, columns = self.problem.design.shape[1], self.store.indices[: weights.shape[1]]
        order = columns.argsort()
        raw = (weights[:, order] * (self.store.scales[-1, order] * (columns[order] != INTERCEPT))[:, None]).mT
        time, output, column = np.nonzero(raw)
        starts = time.searchsorted(np.arange(len(raw) + 1))
        stored = raw[time, output, column], output * width + columns[order][column], starts
        return sp.csr_array(stored, shape=(len(raw), raw.shape[1] * width))

    def release(self) -> None:
        del self._points, self._residuals, self._grams, self._screen

    def _spare(self) -> int:
        rows, columns = self.problem.design.shape
        return min(max(_SPARE_CELLS // rows, columns // 32, _LEAST_SPARE), _MOST_SPARE)

    def _steps_ahead(self, until_crowded: float, times: np.ndarray, now: float) -> int:
        """A long round saves passes, but wastes steps if it is redone or runs past the stop."""
        (rows, columns), working, begin = self.problem.design.shape, len(self.store), now or times[0]
        step_cost, pass_cost = _STEP_COST * working * min(working, rows), rows * columns + _PASS_OVERHEAD
        longest = min(1 + pass_cost / max(step_cost * self._outputs, 1), LONGEST_ROUND)
        end = max(min(now + until_crowded, longest * begin), SHORTEST_ROUND * begin)
        return max(int(times.searchsorted(end, side="right")), 1)

    def _take(self, times: np.ndarray, joiners: np.ndarray) -> tuple[Round, Outlook] | None:
        """One round, and the outlook from its end. None if its columns do not fit in memory."""
        folds, ends = list(range(len(self._points))), np.empty_like(self._residuals)
        strides: dict[int, Strides] = {}
        while folds:
            if not self._join(joiners):
                return None
            known = min(len(self._points[f].dual) for f in folds) // self._outputs
            duals = self.store.correlate(self._residuals[:, 0], known).reshape(len(ends), -1)
            if self._gram_pays():
                grams = self._grams or gram.FoldGrams(self.problem.losses, self.problem.splits)
                self._grams = grams.extended(self.store)
            advance = partial(self._advance, times, duals, ends)
            strides.update(zip(folds, self._for_folds(advance, folds, len(self.store)), strict=True))
            if not self._screen.is_outside.any():
                break
            residuals = ends if len(folds) == len(ends) else ends[folds]
            products = self.problem.correlate(residuals.reshape(len(folds), -1, ends.shape[3]), folds)
            points = {f: strides[f].end for f in folds}
            folds, overdue = self._screen.check(products, points, times[-1], (LONGEST_ROUND - 1) * times[-1])
            joiners = overdue.soonest(np.inf, len(self.store) + self._spare())
        self._points, self._residuals = [each.end for each in strides.values()], ends
        return self._reported(times, list(strides.values())), self._screen.take_outlook()

    def _gram_pays(self) -> bool:
        rows, count = self.problem.design.shape[0], len(self.store)
        is_dense_and_squared = self.problem.response.family.is_squared and not self.store.view(0).is_sparse
        is_long = rows >= _FEWEST_FOR_GRAM and 0 < count <= min(rows / _ROWS_FOR_A_COLUMN, _MOST_IN_GRAM)
        return is_dense_and_squared and is_long

    def _objective(self, fold: int) -> Objective:
        if self._grams and self._gram_pays():
            return self._grams.objective(fold)
        return Objective.of(self.store.view(fold), self.problem.losses[fold])

    def _join(self, groups: np.ndarray) -> bool:
        layout, (starts, free) = self.problem.layout, self._blocks
        if not self.store.append(layout.columns(groups)):
            return False
        ends = starts[-1] + self._outputs * layout.sizes(groups).cumsum()
        self._blocks, self._screen.is_outside[groups] = Blocks(np.concatenate([starts, ends]), free), False
        return True

    def _advance(self, times: np.ndarray, duals: np.ndarray, ends: np.ndarray, fold: int) -> Strides:
        """`duals` end with those of the columns that are new to the fold. Its residuals go to `ends`."""
        columns, loss, point = self.store.view(fold), self.problem.losses[fold], self._points[fold]
        new = len(columns.scale) * self._outputs - len(point.dual)
        dual = np.concatenate([point.dual, duals[fold, duals.shape[1] - new :]])
        point = Point(dual, np.concatenate([point.weights, np.zeros(new)]), *point[2:])
        objective = self._objective(fold)
        strides = self.stepper(objective, self._blocks, point, times)
        if objective.is_gram:
            ends[fold] = gram.residuals(columns, loss, strides, times)
        else:
            ends[fold, 0], ends[fold, 1] = strides.residual_sum, objective.derivatives.residual
        ends[fold, 0] += self._residuals[fold, 0]
        return strides

    def _reported(self, times: np.ndarray, strides: list[Strides]) -> Round:
        """With the weights that are too small to matter set to zero."""
        points = np.zeros((len(strides), 2, len(times) - 1, len(self.store) * self._outputs))
        for own, each in zip(points, strides, strict=True):
            own[:, :, : each.points.shape[2]] = each.points
        active = trim_points(points, self._blocks, np.array([each.negligible for each in strides]))
        weights = points.reshape(*points.shape[:3], len(self.store), self._outputs)
        self._average(times, weights[:, 1])
        return Round(times[1:], weights, np.array([each.losses for each in strides]), active)
