"""Where X has many rows and few columns, all of them are the working set, and nothing is screened."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, lapack

from tacitfit._operators.dense_design import slices
from tacitfit._sparse.path.dense_limit import FIRST_MOVE
from tacitfit._sparse.path.engine import Round
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.mirror_map import NO_MIRROR_MAP
from tacitfit._sparse.step.quadratic_model import QuadraticModel
from tacitfit._sparse.step.steppers import Stepper, Strides

_ROUND_CELLS = 2**19
"""A round takes as many steps as read about this many cells, so that the Python around it costs little."""
_FEWEST_STEPS, _MOST_STEPS = 3, 12
_LAPACK_BLOCK = 32
"""Columns of workspace. With less, LAPACK falls back to its unblocked routines."""
_DEPENDENT = 1e-11
"""This share of the largest variance damps the directions that are only rounding error."""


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

    Each step is a ridge regression, which is quick on axes in which the Gram matrix is tridiagonal.
    """

    def __init__(self, problem: SparseProblem, scales: np.ndarray) -> None:
        """The flow sees each fold's columns multiplied by its row of `scales`."""
        super().__init__(problem, Stepper(NO_MIRROR_MAP, problem.units))
        free, count = len(problem.store), len(self.store)
        wanted, stored = scales[:, problem.layout.members], self.store.scales[:, free:]
        roots = np.divide(wanted, stored, out=np.zeros(stored.shape), where=stored > 0)[:, :, None]
        others = free, np.arange(free, count), np.empty(0, int)
        models = [QuadraticModel.of(self._objective(fold), *others) for fold in range(len(roots))]
        forms = [
            _tridiagonal(root * model.hessians[0] * root.T) for root, model in zip(roots, models, strict=True)
        ]
        diagonals, self._neighbours, axes = map(np.array, zip(*forms, strict=True))
        self._top = eigvalsh_tridiagonal(diagonals[-1], self._neighbours[-1, :-1])[-1]
        self._diagonals, axes = diagonals + _DEPENDENT * self._top, roots * axes
        self._pulls = axes.mT @ self.store.correlate(problem.null.residuals, free)
        self._axes = np.concatenate(
            [-np.concatenate([each.regressions for each in models]) @ axes, axes], axis=1
        )

    def first_time(self) -> float:
        return FIRST_MOVE / (self._top or self.problem.units.variance)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield self.null_round()
        null, times, pulls = self.problem.null, np.append(0.0, times), self._pulls
        position = np.zeros(pulls.shape)
        for part in slices(len(times) - 1, _MOST_STEPS):
            along, losses = np.empty((len(pulls), part.stop - part.start, *pulls.shape[1:])), []
            for at, step in enumerate(np.diff(times)[part]):  # the folds' systems make one, with no links
                system = 1 + step * self._diagonals.ravel(), step * self._neighbours.ravel()[:-1]
                pulls = lapack.dptsv(*system, pulls.reshape(-1, pulls.shape[2]))[2].reshape(pulls.shape)
                position = along[:, at] = position + step * pulls
                losses.append(null.losses - np.einsum("fck,fck->f", position, self._pulls + pulls) / 2)
            weights = np.repeat((self._axes[:, None] @ along)[:, None], 2, axis=1)
            weights[:, :, :, : null.weights.shape[1]] += null.weights[:, None, None]
            self._average(times[part.start : part.stop + 1], weights[:, 1])
            yield Round(times[1:][part], weights, np.maximum(losses, 0.0).T, np.zeros(weights.shape[2]))

    def release(self) -> None:
        super().release()
        del self._axes


def _tridiagonal(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Householder's form: the diagonal, its neighbours and then a zero, and the orthonormal axes."""
    axes, work = np.eye(len(matrix)), _LAPACK_BLOCK * len(matrix)
    if len(matrix) == 1:
        return matrix[0], np.zeros(1), axes
    reflectors, diagonal, neighbours, sizes, _ = lapack.dsytrd(matrix.T, lower=1, lwork=work)
    axes[1:, 1:] = lapack.dorgqr(reflectors[1:, :-1], sizes, lwork=work)[0]
    return diagonal, np.append(neighbours, 0.0), axes
