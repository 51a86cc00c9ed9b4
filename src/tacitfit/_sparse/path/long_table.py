"""Where X has many rows and few columns, all of them are the working set, and nothing is screened."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import lapack

from tacitfit._sparse.path.dense_limit import FIRST_MOVE
from tacitfit._sparse.path.engine import Round
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.mirror_map import NO_MIRROR_MAP
from tacitfit._sparse.step.model_stepper import ProximalNewton
from tacitfit._sparse.step.steppers import Stepper, Strides

_ROUND_CELLS = 2**20
"""A round takes as many steps as read about this many cells, so that the Python around it costs little."""
_FEWEST_STEPS, _MOST_STEPS = 3, 12
_DEPENDENT = 1e-12
"""The share of a column's variance that others leave, under which it is rounding."""


class LongTable(Lockstep):
    def __init__(self, problem: SparseProblem, stepper: Stepper) -> None:
        super().__init__(problem, stepper)
        self.store, self._grams = problem.whole
        starts, free = self._blocks
        self._blocks = Blocks(np.append(starts, free + self._outputs * problem.layout.starts[1:]), free)
        zeros = np.zeros(len(self.store) * self._outputs - free)
        self._points = [
            point._replace(dual=np.append(point.dual, zeros), weights=np.append(point.weights, zeros))
            for point in self._points
        ]
        self._steppers = [stepper] * len(self._points)

    @property
    def most_active(self) -> float:
        """Of a full set of indicators, or other dependent columns, one never enters from a tiny start."""
        problem, layout = self.problem, self.problem.layout
        if not self.stepper.enters_at_one or self._outputs > 1 or len(layout) < len(layout.members):
            return problem.varying_groups
        columns = self.store.standardized(-1)[self.store.scales[-1] > 0] * np.sqrt(problem.shares[-1])
        gram = columns @ columns.T
        lengths = np.sqrt(gram.diagonal())
        rank = lapack.dpstrf(gram / lengths / lengths[:, None], tol=_DEPENDENT)[2]
        return problem.varying_groups - (len(gram) - rank)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        count, rows = len(self.store), self.problem.design.shape[0]
        cells = count * self._outputs * (count if self._grams else rows)
        length, times = min(max(_ROUND_CELLS // cells, _FEWEST_STEPS), _MOST_STEPS), np.append(0.0, times)
        for begin in range(0, len(times) - 1, length):
            steps = times[begin : begin + length + 1]
            strides = self._for_folds(partial(self._stride, steps), range(len(self._points)), count)
            self._points = [each.end for each in strides]
            yield self._reported(steps, strides)

    def _gram_pays(self) -> bool:
        return True

    def _stride(self, times: np.ndarray, fold: int) -> Strides:
        return self._steppers[fold](self._objective(fold), self._blocks, self._points[fold], times)


class LongDenseLimit(LongTable):
    """The large start on such a table: each step is a ridge regression. See `DenseLimit`."""

    def __init__(self, problem: SparseProblem, scales: np.ndarray) -> None:
        """The flow sees each fold's columns multiplied by its row of `scales`."""
        super().__init__(problem, Stepper(NO_MIRROR_MAP, problem.units))
        wanted, stored = scales[:, problem.layout.members], self.store.scales[:, len(problem.store) :]
        penalties = np.divide(stored, wanted, out=np.zeros(stored.shape), where=wanted > 0) ** 2
        self._steppers = [ProximalNewton(NO_MIRROR_MAP, problem.units, each) for each in penalties]
        self._full_scales = wanted[-1]

    def first_time(self) -> float:
        problem, scales, share = self.problem, self._full_scales, self.problem.shares[-1]
        centre, _, stored, *_ = (part[len(problem.store) :] for part in self.store.view(-1))
        vectors, stiffness = problem.null.residuals[-1], 0.0
        for _ in range(2):  # power iterations
            pulls = (vectors @ stored.T - vectors.sum(axis=1, keepdims=True) * centre) * scales
            raw = pulls * scales / (np.linalg.norm(pulls, axis=1, keepdims=True) + 1e-300)
            images = raw @ stored - raw @ centre[:, None]
            vectors, stiffness = images * share, max(stiffness, *np.square(images) @ share)
        return FIRST_MOVE / ((stiffness or problem.units.variance) * problem.units.curvature)

    def _reported(self, times: np.ndarray, strides: list[Strides]) -> Round:
        whole = [each._replace(negligible=np.zeros(len(times) - 1)) for each in strides]
        return super()._reported(times, whole)._replace(active=np.zeros(len(times) - 1))
