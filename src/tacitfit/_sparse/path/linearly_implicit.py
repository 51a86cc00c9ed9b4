"""The depth-2 flow on groups of derived columns that are only an operator, and are never fetched.

A group moves as fast as it is large. Each step is linearly implicit (Rosenbrock's Euler method), and a few
iterations of conjugate gradients solve it for all folds at once.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc

from tacitfit._families.loss import Derivatives
from tacitfit._operators.design import Design
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.problem import SparseProblem

START, _ACTIVE = 0.2, 0.5
"""In standard errors of one weight: the size that a group enters with, and that below which it is zero."""
_FIRST_GROWTH = 2.0
"""Of the fastest group in the first step, which leaves it still too small to matter."""
_SURE = 1e-6
"""A gradient with this p-value, after Bonferroni's correction, is signal that the flow has yet to fit."""
_TOLERANCE, _NULL_TOLERANCE = 0.2, 1e-6
"""Of conjugate gradients. What a step leaves unsolved is in the next one's gradient, so they can be loose."""
_MOST_ITERATIONS = 30


class Groups(NamedTuple):
    """Runs of derived columns that move together. A term is a run of groups."""

    starts: np.ndarray
    """Each group's first column."""
    terms: np.ndarray
    levels: np.ndarray
    """(folds, groups): the p-value below which a group may enter. It is infinite for one that is free."""
    is_searched: np.ndarray
    """For each term, whether it is one of `searched`, and so has its levels corrected for their number."""
    searched: int
    variances: np.ndarray
    """Of each column. The columns of a group should be nearly uncorrelated."""
    features: sp.csr_array
    """(features, columns): what each column's weight adds to the weights on the problem's own features."""


class LinearlyImplicit(Engine):
    """Its working set is all of `design`, and its own arrays are (folds, outputs, columns or rows).

    A group is at zero unless a score test of its partial residuals passes Benjamini and Hochberg's threshold.
    So one that stood in for a correlated column leaves again, once that column is fitted.
    """

    def __init__(self, problem: SparseProblem, design: Design, groups: Groups) -> None:
        super().__init__(problem)
        self._design, self._groups, response = design, groups, problem.response
        self._group_of = np.repeat(np.arange(len(groups.starts)), np.diff([*groups.starts, design.shape[1]]))
        self._is_free = np.isinf(groups.levels[-1])
        self._repeats = np.maximum(response.repeats(np.arange(design.shape[0])), 1)
        self._weights = np.zeros((len(problem.losses), len(response.offset), design.shape[1]))
        self._predictors, self._scratch = np.zeros((2, *self._weights.shape[:2], design.shape[0]))
        self._evaluate()
        self._gradient = self._correlate(self._scratch)
        for _ in range(_MOST_ITERATIONS):  # Newton's method, on the free columns
            before = self._losses
            self._step(np.zeros(groups.levels.shape), _NULL_TOLERANCE)
            if np.all(before - self._losses <= _NULL_TOLERANCE * before):
                break
        self._latest = self._held = np.empty(0)
        """The last round's weights, and the held-out predictors of its point and of its running average."""
        self.has_more_signal = False
        """Whether the fit on all rows still has a gradient that is surely not noise."""

    def first_time(self) -> float:
        pulls = np.sqrt(self._by_group(self._gradient**2)[:, ~self._is_free])
        return _FIRST_GROWTH / (pulls.max(initial=0) or 1.0)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        for before, time in pairwise([0.0, 0.0, *times]):
            if time:
                self._step((time - before) * self._speeds(), _TOLERANCE)
            p_values = self._test(self._gradient)[-1, (self._groups.levels[-1] > 0) & ~self._is_free]
            self.has_more_signal = bool(np.any(p_values < _SURE / self._groups.searched))
            weights = self._latest = np.repeat(self._weights.mT[:, None, None], 2, axis=1)
            held = _on_rows(self._predictors, [rows for _, rows in self.problem.splits])
            if time:
                self._average(np.array([before, time]), weights[:, 1])
            self._held = np.array([held, held + (self._held[1] - held) * (before / time) if time else held])
            is_active = self._active(weights.mT)
            weights *= is_active[..., self._group_of, None]
            yield Round(np.array([time]), weights, self._losses[:, None], is_active[:, 0].sum(2).mean(0))

    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        if np.may_share_memory(weights, self._latest):  # scoring the latest round needs no pass
            return self._held
        parts = np.split(rows, edges[1:-1])
        return np.array([_on_rows(each, parts) for each in self.predictors(weights.mT).swapaxes(0, 1)])

    def predictors(self, weights: np.ndarray) -> np.ndarray:
        """Return predictors (..., outputs, rows) from weights (..., outputs, columns)."""
        products = self._design.multiply(weights.reshape(-1, weights.shape[-1]).T)
        return products.T.reshape(*weights.shape[:-1], -1)

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        coefs = weights.mT.reshape(-1, weights.shape[1]) @ self._groups.features.T
        return sp.csr_array(coefs.reshape(len(weights), -1))

    def release(self) -> None:
        del self._predictors, self._scratch, self._hessians

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.sum(axis=-2), self._groups.starts, axis=-1)

    def _active(self, weights: np.ndarray) -> np.ndarray:
        """Tell which groups have left their start, from weights (folds, ..., outputs, columns)."""
        errors = np.expand_dims(self._errors, (*range(1, weights.ndim - 2), -1))
        return (self._by_group((weights / errors) ** 2) > _ACTIVE**2 * weights.shape[-2]) | self._is_free

    def _test(self, scores: np.ndarray) -> np.ndarray:
        """Return each group's p-value, by Satterthwaite's approximation. Slow columns count for less."""
        starts, outputs = self._groups.starts, self._weights.shape[1]
        spreads = np.sqrt(self._groups.variances) + 1e-30
        total, squares = np.add.reduceat(spreads, starts), np.add.reduceat(spreads**2, starts)
        statistics = self._by_group(scores**2 / self._noise[:, :, None] / spreads)
        return chdtrc(outputs * total**2 / squares, statistics * total / squares)

    def _speeds(self) -> np.ndarray:
        groups, is_active = self._groups, self._active(self._weights)
        is_in = np.logical_or.reduceat(is_active, np.flatnonzero(np.diff(groups.terms, prepend=-1)), axis=1)
        found = (np.sum(is_in & groups.is_searched, axis=1, keepdims=True) + 1) / (groups.searched + 1)
        levels = groups.levels * np.where(is_in | ~groups.is_searched, 1.0, found)[:, groups.terms]
        sizes = self._by_group(self._weights**2) + np.sum((START * self._errors) ** 2, axis=1, keepdims=True)
        return np.sqrt(sizes) * (self._test(self._gradient + self._diagonal * self._weights) < levels)

    def _step(self, reach: np.ndarray, tolerance: float) -> None:
        """Move each group by `reach` times its new gradient. A fold whose loss would rise goes less far."""
        reach = np.where(self._is_free, np.inf, reach)[:, None, self._group_of]
        if np.any(leaving := self._weights * (reach == 0)):
            self._weights -= leaving
            self._predictors -= self.predictors(leaving)
            self._evaluate()
            self._gradient = self._correlate(self._scratch)
        before, move = self._losses, self._solve(reach, tolerance)
        self._weights += move
        self._evaluate()
        if self.problem.response.family.is_squared:  # the solution has updated the gradient exactly
            return
        for _ in range(_MOST_ITERATIONS):
            if (has_fallen := self._losses <= before * (1 + 1e-9)).all():
                break
            move *= np.where(has_fallen, 0, 0.5)[:, None, None]
            self._weights -= move
            self._predictors = self.predictors(self._weights)
            self._evaluate()
        self._gradient = self._correlate(self._scratch)

    def _solve(self, reach: np.ndarray, tolerance: float) -> np.ndarray:
        """Solve (Hessian + 1 / reach) move = gradient, and update the predictors and the gradient with it."""
        damping = _ratio(np.ones(reach.shape), reach)
        inverse = _ratio(reach > 0, self._diagonal + damping)
        move, residual = np.zeros(inverse.shape), self._gradient
        direction = inverse * residual
        size = first = _dots(residual, direction)
        for _ in range(_MOST_ITERATIONS):
            if not (is_going := size > tolerance**2 * first + 1e-30).any():
                break
            change = self.predictors(direction)
            for fold, (loss, at) in enumerate(zip(self.problem.losses, self._hessians, strict=True)):
                self._scratch[fold] = loss.hessian_product(at, change[fold])
            image = self._correlate(self._scratch) + damping * direction
            length = _ratio(size * is_going, _dots(direction, image))
            move += length * direction
            self._predictors += np.multiply(change, length, out=self._scratch)
            residual = residual - length * image
            del change
            scaled = inverse * residual
            last, size = size, _dots(residual, scaled)
            direction = scaled + _ratio(size, last) * direction
        self._gradient = residual + damping * move
        return move

    def _evaluate(self) -> None:
        """Measure each fold's loss, curvature and noise, and leave its residuals in the scratch space."""
        self._hessians: list[Derivatives] = []
        losses, noise = [], []
        for loss, predictor, residual in zip(
            self.problem.losses, self._predictors, self._scratch, strict=True
        ):
            at = loss.at(predictor)
            residual[:] = at.residual
            losses.append(at.row_loss.sum())
            noise.append(np.sum(residual**2 / self._repeats, axis=1))
            self._hessians.append(
                at._replace(row_loss=residual[0], residual=residual)
            )  # to save their memory
        self._losses, self._noise = np.array(losses), np.array(noise) + 1e-60
        curvature = np.array([at.curvature.sum(axis=1) for at in self._hessians]) + 1e-30
        self._errors, self._diagonal = (
            np.sqrt(self._noise) / curvature,
            curvature[:, :, None] * self._groups.variances,
        )

    def _correlate(self, vectors: np.ndarray) -> np.ndarray:
        return self._design.correlate(vectors.reshape(-1, vectors.shape[2])).reshape(self._weights.shape)


def _on_rows(predictors: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    """Join each fold's predictor on its own rows."""
    return np.hstack([each[:, own] for each, own in zip(predictors, rows, strict=False)])


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("fkc,fkc->f", a, b)[:, None, None]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(below.shape), where=below > 0)
