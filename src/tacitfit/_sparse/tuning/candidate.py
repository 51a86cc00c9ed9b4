"""A candidate is a depth and an initialization, from which an engine follows the flow over some times."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.path.engines import dense_engine, sparse_engine
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.preconditioner import Emphasis, make_preconditioner
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.mirror_map import NO_MIRROR_MAP, clock_speed, make_mirror_map
from tacitfit._sparse.step.steppers import Stepper

TIME_RATIO, LONGEST_RATIO = 1.2, 2.0
"""Of a time to the one before. Steps start short, to part the true columns from the first false ones."""
_SHORT_STEPS, _LENGTHENING = 10, 0.02
"""After these, each ratio is this much larger: a run that is still going is sharing work among neighbours."""
_LONGEST_RUN, _LONGEST_DENSE_RUN = 1e9, 1e13
"""As ratios of the last time to the first."""


class Candidate(NamedTuple):
    """One flow that the search may try."""

    depth: int
    start: float
    """The initialization on the scaled problem. Infinity is the large-start limit, which is dense."""
    emphasis: Emphasis = Emphasis.NONE
    """The preconditioner of a dense run."""

    @property
    def dense(self) -> bool:
        return self.start == math.inf

    def __str__(self) -> str:
        if not self.dense:
            return f"depth {self.depth} from {self.start:.3g}"
        return ", ".join(filter(None, ["ridge-like", self.emphasis.value]))

    def engine(self, problem: SparseProblem) -> tuple[Engine, float]:
        """Return the engine that follows this flow, and its time per unit of the public clock."""
        units = problem.units
        if self.dense:
            return dense_engine(problem, make_preconditioner(problem, self.emphasis)), 2 / units.curvature
        mirror_map = make_mirror_map(
            self.depth, self.start * units.weight, units.large_weight, problem.positive
        )
        speed = clock_speed(mirror_map, self.depth, self.start) / units.gradient
        return sparse_engine(problem, mirror_map), speed

    def null_engine(self, problem: SparseProblem) -> Engine:
        """Return an engine that holds the null model, and is never advanced."""
        return Lockstep(problem, Stepper(NO_MIRROR_MAP, problem.units))

    def times(self, first: float, last: float | None) -> np.ndarray:
        """Return the times of the steps. A run to a fixed `last` has the same, and so repeats a tuned one."""
        end = last or first * (_LONGEST_DENSE_RUN if self.dense else _LONGEST_RUN)
        steps = np.arange(max(math.log(end / first, TIME_RATIO), 0) + 1)
        ratios = TIME_RATIO + _LENGTHENING * np.maximum(steps - _SHORT_STEPS, 0)
        logs = np.log(np.clip(ratios, LONGEST_RATIO * self.dense, LONGEST_RATIO))
        logs = logs.cumsum() - logs[0]
        times = first * np.exp(logs[logs < math.log(end / first) - 1e-6])
        return times if last is None else np.append(times, last)
