"""Where X has many rows and few columns, all of them are the working set, and nothing is screened."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import lapack

from tacitfit._operators.dense_design import slices
from tacitfit._sparse.path.dense_limit import FIRST_MOVE
from tacitfit._sparse.path.engine import Round
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.mirror_map import NO_MIRROR_MAP
from tacitfit._sparse.step.quadratic_model import QuadraticModel
from tacitfit._sparse.step.steppers import Stepper, Strides

_ROUND_CELLS = 2**20
"""A round takes as many steps as read about this many cells, so that the Python around it costs little."""
_FEWEST_STEPS, _MOST_STEPS = 3, 12
_DEPENDENT = 1e-11
"""A direction with a smaller share of the variance is rounding error."""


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
        return self.stepper(self._objective(fold), self._blocks, self._points[fold], times)


class LongDenseLimit(LongTable):
    """The large start on such a table, for the squared loss: `DenseLimit`'s steps in closed form.

    Each step shrinks the gradient along each eigenvector of the Gram matrix, as ridge regression does.
    """

    def __init__(self, problem: SparseProblem, scales: np.ndarray) -> None:
        """The flow sees each fold's columns multiplied by its row of `scales`."""
        super().__init__(problem, Stepper(NO_MIRROR_MAP, problem.units))
        free, count = len(problem.store), len(self.store)
        wanted, stored = scales[:, problem.layout.members], self.store.scales[:, free:]
        roots = np.divide(wanted, stored, out=np.zeros(stored.shape), where=stored > 0)[:, :, None]
        others = free, np.arange(free, count), np.empty(0, int)
        models = [QuadraticModel.of(self._objective(fold), *others) for fold in range(len(roots))]
        variances, axes = np.linalg.eigh(
            roots * np.concatenate([each.hessians for each in models]) * roots.mT
        )
        axes *= roots * (variances > _DEPENDENT * variances[:, -1:])[:, None]
        self._variances = np.maximum(variances, 0.0)
        self._pulls = axes.mT @ self.store.correlate(problem.null.residuals, free)
        self._axes = np.concatenate(
            [-np.concatenate([each.regressions for each in models]) @ axes, axes], axis=1
        )

    def first_time(self) -> float:
        return FIRST_MOVE / (self._variances[-1, -1] or self.problem.units.variance)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        null, times, variances = self.problem.null, np.append(0.0, times), self._variances[:, None]
        steps = np.diff(times)[:, None]
        gains = np.cumsum(steps * np.cumprod(1 / (1 + steps * variances), axis=1), axis=1)
        falls = (gains - variances * gains**2 / 2) @ np.square(self._pulls).sum(axis=2, keepdims=True)
        losses = np.maximum(null.losses[:, None] - falls[:, :, 0], 0.0)
        for part in slices(len(steps), _MOST_STEPS):
            along = gains[:, part, :, None] * self._pulls[:, None]
            weights = np.repeat((self._axes[:, None] @ along)[:, None], 2, axis=1)
            weights[:, :, :, : null.weights.shape[1]] += null.weights[:, None, None]
            self._average(times[part.start : part.stop + 1], weights[:, 1])
            yield Round(times[1:][part], weights, losses[:, part], np.zeros(weights.shape[2]))

    def release(self) -> None:
        super().release()
        del self._axes
