"""Greedy rank-one updates for sensing, which are the flow's limit as its start vanishes.

Directions then enter strictly one at a time, and between two of them the factors settle at a minimum
of their rank (Li, Luo and Lyu, 2021). The pauses, which grow without bound, are skipped.
"""

import math
from collections.abc import Iterator

import numpy as np

from tacitfit._lowrank.flow.stepping import FactorFlow, Start, Step
from tacitfit._lowrank.sensing.problem import Sensing

# The factors have settled once a step lowers the loss by less than this share.
_SETTLED = 0.3
_FIRST_LENGTH, _LENGTHENING, _LONGEST = 10.0, 3.0, 1e6


class GreedyFlow(FactorFlow):
    problem: Sensing

    def __init__(self, problem: Sensing, start: Start) -> None:
        super().__init__(problem, start)
        self._is_settled = True
        # With nearly as many unknowns as measurements, anything could be fitted.
        sizes, widths = list(map(len, problem.preconditioners)), np.arange(1, self._max_width + 1)
        unknowns = widths * sum(sizes) - (widths**2 if len(sizes) == 2 else widths * (widths - 1) / 2)
        self._max_width = max(1, int(np.count_nonzero(unknowns < problem.count)))

    @property
    def is_finished(self) -> bool:
        return self._is_settled and self.model.width == self._max_width

    def explore(self, until: float = math.inf) -> Iterator[Step]:
        length = _FIRST_LENGTH
        while True:
            length = _FIRST_LENGTH if self._is_settled else min(length * _LENGTHENING, _LONGEST)
            self.take(step := Step(length * self.problem.time_unit, widen=self._is_settled))
            yield step

    def take(self, step: Step) -> None:
        model, loss = self.problem.widened(self.model) if step.widen else (self.model, self.loss)
        self.model, self.loss = self.problem.settle(model, loss, step.length)
        self.time += step.length * self.problem.clock
        self._is_settled = self.loss >= (1 - _SETTLED) * loss
