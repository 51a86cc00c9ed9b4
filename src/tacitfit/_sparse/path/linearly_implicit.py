"""The depth-2 flow on groups of columns, for a design that is only an operator. All folds move together.

A group moves as fast as it is large. Each step is linearly implicit (Rosenbrock's Euler method), and a few
iterations of conjugate gradients solve it, so neither a column nor a Gram matrix is ever formed.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tacitfit._families.loss import Derivatives, Loss
from tacitfit._operators.design import Design

_FIRST_GROWTH, _TIME_RATIO = 2.0, 2.0
"""The fastest group's growth in the first step, and each time over the one before."""
_START, _ACTIVE = 0.2, 0.5
"""In standard errors of one weight: the size that a group enters with, and that at which it stays."""
_KINSHIP = 0.01
"""The share of its term's squared size that adds to a group's speed: a strong term is likelier to bend."""
_SURE = 1e-6
"""A gradient with this p-value, after Bonferroni's correction, is signal that the flow has yet to fit."""
_TOLERANCE, _MOST_ITERATIONS = 0.2, 25
"""Of conjugate gradients. What one step leaves unsolved is in the next one's gradient."""
_NULL_TOLERANCE, _MOST_NULL_STEPS = 1e-6, 30
_MOST_HALVINGS = 30


class Groups(NamedTuple):
    """Runs of columns that move together. A term is a run of groups."""

    starts: np.ndarray
    """Each group's first column."""
    terms: np.ndarray
    levels: np.ndarray
    """(folds, groups): the p-value below which a group may enter. It is infinite for one that is free."""
    is_searched: np.ndarray
    """For each term, whether it is one of `searched`, and so has its levels corrected for their number."""
    searched: int
    variances: np.ndarray
    """Of each column. They should be nearly uncorrelated within a group."""


class Point(NamedTuple):
    time: float
    train_loss: float
    weights: np.ndarray
    """(folds, outputs, columns)."""
    predictors: np.ndarray
    """(folds, outputs, rows). The next step overwrites them."""
    errors: np.ndarray
    """(folds, outputs): the standard error of a weight on a column of unit variance."""
    has_more_signal: bool


class LinearlyImplicit:
    """A group leaves zero only while a score test rejects it, by Benjamini and Hochberg's step-down rule.

    `repeats` is the number of identical rows that each stands for.
    """

    def __init__(self, design: Design, losses: Sequence[Loss], groups: Groups, repeats: np.ndarray) -> None:
        self._design, self._losses, self._groups, self._repeats = design, losses, groups, repeats
        self._group_of = np.repeat(np.arange(len(groups.starts)), np.diff([*groups.starts, design.shape[1]]))
        self._term_starts = np.flatnonzero(np.diff(groups.terms, prepend=-1))
        self._is_free = np.isinf(groups.levels[-1])
        self._weights = np.zeros((len(losses), len(losses[0].data.offset), design.shape[1]))
        self._predictors = np.zeros((*self._weights.shape[:2], design.shape[0]))
        self._at: list[Derivatives] = []
        self._evaluate()
        self._differentiate()

    def points(self) -> Iterator[Point]:
        """Yield the fit of the free columns at time 0, and then the flow at times that grow geometrically."""
        for _ in range(_MOST_NULL_STEPS):
            before = self._loss
            self._step(np.zeros(self._groups.levels.shape), _NULL_TOLERANCE)
            if np.all(before - self._loss <= _NULL_TOLERANCE * before):
                break
        pull = np.sqrt(self._by_group(self._gradient**2)[:, ~self._is_free].max(initial=0))
        time = 0.0
        for step in count():
            p_values = self._p_values()
            is_sure = (p_values < _SURE / self._groups.searched) & (self._groups.levels > 0) & ~self._is_free
            yield Point(
                time, self._loss[-1], self._weights, self._predictors, self._errors, is_sure[-1].any()
            )
            if not pull:
                return
            before, time = time, _FIRST_GROWTH / pull * _TIME_RATIO**step
            self._step((time - before) * self._speeds(p_values), _TOLERANCE)

    def predict(self, weights: np.ndarray) -> np.ndarray:
        products = self._design.multiply(weights.reshape(-1, weights.shape[2]).T)
        return products.T.reshape(*weights.shape[:2], -1)

    def active(self, weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Return a mask (folds, groups) of those that have left their start."""
        sizes = self._by_group((weights / errors[:, :, None]) ** 2) / weights.shape[1]
        return (sizes > _ACTIVE**2) | self._is_free

    def pruned(self, weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Return the weights with exact zeros for the groups that are not active."""
        return weights * self.active(weights, errors)[:, None, self._group_of]

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.sum(axis=1), self._groups.starts, axis=1)

    def _p_values(self) -> np.ndarray:
        """Test each group's gradient, by Satterthwaite's approximation. Slow columns count for less."""
        starts, outputs = self._groups.starts, self._weights.shape[1]
        spreads = np.sqrt(self._groups.variances) + 1e-30
        total, squares = np.add.reduceat(spreads, starts), np.add.reduceat(spreads**2, starts)
        statistics = self._by_group(self._gradient**2 / self._noise[:, :, None] / spreads)
        return chdtrc(outputs * total**2 / squares, statistics * total / squares)

    def _speeds(self, p_values: np.ndarray) -> np.ndarray:
        groups, is_active = self._groups, self.active(self._weights, self._errors)
        is_in = np.logical_or.reduceat(is_active, self._term_starts, axis=1)
        found = (np.sum(is_in & groups.is_searched, axis=1, keepdims=True) + 1) / (groups.searched + 1)
        correction = np.where(is_in | ~groups.is_searched, 1.0, found)[:, groups.terms]
        sizes = self._by_group(self._weights**2) * ~self._is_free
        sizes += _KINSHIP * np.add.reduceat(sizes, self._term_starts, axis=1)[:, groups.terms]
        sizes += np.sum((_START * self._errors) ** 2, axis=1, keepdims=True)
        return np.sqrt(sizes) * (is_active | (p_values < groups.levels * correction))

    def _step(self, reach: np.ndarray, tolerance: float) -> None:
        """`reach` is each group's speed times the step. A fold whose loss would rise takes a shorter one."""
        reach = np.where(self._is_free, np.inf, reach)[:, None, self._group_of]
        before, move = self._loss, self._solve(reach, tolerance)
        self._weights = self._weights + move
        self._evaluate()
        for _ in range(_MOST_HALVINGS):
            if (has_fallen := self._loss <= before * (1 + 1e-9) + 1e-30).all():
                break
            move *= np.where(has_fallen, 0, 0.5)[:, None, None]
            self._weights -= move
            self._predictors = self.predict(self._weights)
            self._evaluate()
        self._differentiate()

    def _solve(self, reach: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the move that solves (Hessian + 1 / reach) move = gradient, and add it to the predictors."""
        damping = np.divide(1, reach, out=np.zeros(reach.shape), where=reach > 0)
        diagonal = self._curvature[:, :, None] * self._groups.variances + damping
        inverse = np.divide(reach > 0, diagonal, out=np.zeros(diagonal.shape), where=diagonal > 0)
        move, residual = np.zeros(diagonal.shape), self._gradient.copy()
        direction = inverse * residual
        size = first = _dots(residual, direction)
        for _ in range(_MOST_ITERATIONS):
            if not (is_going := size > tolerance**2 * first + 1e-30).any():
                break
            change = self.predict(direction)
            pushed = np.empty(change.shape)
            for fold, (loss, at) in enumerate(zip(self._losses, self._at, strict=True)):
                pushed[fold] = loss.hessian_product(at, change[fold])
            image = self._correlate(pushed) + damping * direction
            length = _ratio(size * is_going, _dots(direction, image))
            move += length * direction
            change *= length
            self._predictors += change
            residual -= length * image
            last, size = size, _dots(residual, inverse * residual)
            direction = inverse * residual + _ratio(size, last) * direction
        return move

    def _evaluate(self) -> None:
        self._at.clear()
        self._at += map(Loss.at, self._losses, self._predictors)
        self._loss = np.array([at.row_loss.sum() for at in self._at])

    def _differentiate(self) -> None:
        residuals = np.array([at.residual for at in self._at])
        self._gradient = self._correlate(residuals)
        self._noise = np.square(residuals, out=residuals) @ (1 / self._repeats) + 1e-60
        self._curvature = np.array([at.curvature.sum(axis=1) for at in self._at]) + 1e-30
        self._errors = np.sqrt(self._noise) / self._curvature

    def _correlate(self, vectors: np.ndarray) -> np.ndarray:
        return self._design.correlate(vectors.reshape(-1, vectors.shape[2])).reshape(self._weights.shape)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("fkc,fkc->f", a, b)[:, None, None]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
