"""Following `dU/dt = -P R V, dV/dt = -Q R.T U` from a small random start, in large implicit steps.

R is the residual, and P and Q are diagonal preconditioners. A column of the factors is inactive while it is
near its starting size. It grows exponentially, and enters as a singular value of `U @ V.T`. Steps are as
long as the inactive columns allow, and the factors widen when few of those are left.
"""

import math
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tacitfit._lowrank.flow.model import Model

BATCH = 16
"""Columns join the factors this many at a time."""
LEAST_LOSS = 1e-12
"""Stands in for a loss of zero, where one sets a scale. The data are of unit size."""
_FEWEST_INACTIVE = 8
_STEPS_PER_ROTATION = 4
"""A rotation costs nearly half a step, and the columns drift from it slowly."""
_LEAPFROG_CHANGE, _EULER_CHANGE = 3.0, 1.0
"""How far a column may move in one step, relative to its length."""
# A step may grow only once the loss falls by less than this share: until then active columns lag the flow.
_SETTLED = 0.12
# Once every column is active nothing else limits the step. This is long enough for any that float32 resolves.
_LONGEST = 1e7


class MatrixLoss(Protocol):
    """A squared loss on a matrix, and how to take one step down it."""

    null: Model
    """The model before any column is added: zero, or offsets alone."""
    null_loss: float
    size: float
    """About the Frobenius norm of what `null` leaves unexplained."""
    preconditioners: list[np.ndarray]
    """P and Q; P alone if the model is `U @ U.T`. A row or column with no data has none."""
    alternates: bool
    """Whether the two factors step in turn, which is a leapfrog scheme and accurate over longer steps."""
    clock: float
    """The papers' time in one unit of the flow's."""

    @property
    def first_step(self) -> float:
        """About the time in which the fastest inactive column doubles."""

    def advance(self, model: Model, loss: float, length: float) -> tuple[Model, float]:
        """The model after a step of `length` from one with the given loss, and its own loss."""

    def tidied(self, model: Model) -> Model:
        """The same fit, in the form that is reported."""


@dataclass(frozen=True)
class Start:
    """`scale` is the singular value that a new column stands for, as a share of the problem's size."""

    scale: float
    width: int
    max_width: int
    seed: int


@dataclass(frozen=True)
class Step:
    length: float
    widen: bool = False


class FactorFlow:
    """The state of one run. Iterating over `explore` moves it, and so does `take`."""

    def __init__(self, problem: MatrixLoss, start: Start) -> None:
        self.problem, self.model, self.loss, self.time = problem, problem.null, problem.null_loss, 0.0
        self._start, self._random, self._steps = start, np.random.default_rng(start.seed), 0
        self._weighed = np.empty(0), np.empty(0)
        self._sides = range(len(problem.preconditioners))
        # The flow keeps the two factors balanced, so the shorter one can speak for both.
        self._short = min(self._sides, key=lambda side: len(problem.preconditioners[side]))
        preconditioner = problem.preconditioners[self._short]
        self._inertia = 1 / np.where(preconditioner > 0, preconditioner, np.inf)
        self._max_width = min(start.max_width, len(self._inertia))
        self._widen(start.width)

    def masses(self) -> np.ndarray:
        """Return roughly each column's singular value, as a share of the problem's size."""
        if self._weighed[0] is not (factor := self.model.factors[self._short]):
            self._weighed = factor, self._masses(factor)
        return self._weighed[1]

    def explore(self, until: float = math.inf) -> Iterator[Step]:
        """Choose each step, take it and yield it, up to a time on the papers' clock."""
        length = self.problem.first_step
        most_change = _LEAPFROG_CHANGE if self.problem.alternates else _EULER_CHANGE
        while (remaining := (until - self.time) / self.problem.clock) > 1e-9 * length:
            inactive = np.count_nonzero(self.masses() < 0.2 * math.sqrt(self._start.scale))
            crowded = self._steps > 0 and inactive < _FEWEST_INACTIVE and self.model.width < self._max_width
            step, loss_before = Step(min(length, remaining), bool(crowded)), self.loss
            self.take(step)
            if length >= remaining:
                self.time = until
            yield step
            most_growth = 2 if self.loss > (1 - _SETTLED) * loss_before else 1
            growth = min(max(most_change / max(self._change, 1e-9), 0.3), most_growth)
            length = min(length * growth, _LONGEST * self.problem.first_step)

    def continued_on(self, problem: MatrixLoss) -> "FactorFlow":
        """Return a flow on other data with these factors, which must all be inactive still."""
        flow = copy(self)
        flow.problem, flow.loss = problem, problem.null_loss
        flow.model = problem.null.with_factors(list(self.model.factors))
        return flow

    def take(self, step: Step) -> None:
        """Take one step, and note the largest relative change of a column."""
        if step.widen:
            self._widen(BATCH)
        before, masses = self.model.factors[self._short], self.masses()
        self.model, self.loss = self.problem.advance(self.model, self.loss, step.length)
        self._steps += 1
        moved = self._masses(self.model.factors[self._short] - before)
        # A column that has withered far below its start must not hold the others back.
        self._change = math.sqrt((moved / np.maximum(masses, 0.01 * self._start.scale)).max())
        # A step multiplies an inactive column by 1 + change, which takes the flow less than its length.
        pace = math.log1p(self._change) / self._change if self._change else 1.0
        pace *= math.sqrt(1 + self._change) if self.problem.alternates else 1.0
        self.time += pace * step.length * self.problem.clock
        if self._steps % _STEPS_PER_ROTATION == 0:
            self._rotate()

    def _masses(self, factor: np.ndarray) -> np.ndarray:
        return (self._inertia @ np.square(factor)).astype(float) / self.problem.size

    def _widen(self, columns: int) -> None:
        columns = min(columns, self._max_width - self.model.width)
        factors, self._random = [], deepcopy(self._random)  # a copy of this flow may share the old one
        for factor, preconditioner in zip(self.model.factors, self.problem.preconditioners, strict=False):
            spread = np.sqrt(
                preconditioner
                * (self._start.scale * self.problem.size / int(np.count_nonzero(preconditioner)))
            )
            fresh = self._random.standard_normal((len(factor), columns), factor.dtype) * spread[:, None]
            factors.append(np.hstack([fresh, factor]))
        self.model = self.model.with_factors(factors)

    def _rotate(self) -> None:
        """Make the columns orthogonal. `U @ V.T` is unchanged, and a diagonal now fits the curvature."""
        short = self.model.factors[self._short] * np.sqrt(self._inertia)[:, None]
        rotation = np.linalg.eigh((short.T @ short).astype(float))[1].astype(short.dtype)
        self.model = self.model.with_factors([self.model.factors[side] @ rotation for side in self._sides])
