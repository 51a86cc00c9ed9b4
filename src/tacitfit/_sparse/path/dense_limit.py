"""The large-start limit: plain gradient flow on w, which acts like ridge and selects nothing.

Its working set is not columns but directions. One that joins late brings its whole dual, so it catches up.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path.directions import Directions
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.steppers import Stepper

_STEPS_PER_ROUND = 3
_LEAST_GROWTH = 2
"""Steps of Lanczos' process in a round."""
_MOST_OUTSIDE = 0.3
"""If more of the duals' length is outside the directions, they are falling behind, and grow faster."""


class DenseLimit(Engine):
    def __init__(self, problem: SparseProblem, stepper: Stepper, scales: np.ndarray) -> None:
        super().__init__(problem, stepper)
        self._directions = Directions(problem, scales)
        self._directions.extend(np.array([flow.state.residuals[1] for flow in self.flows]), _LEAST_GROWTH)
        for flow in self.flows:
            flow.source = self._directions

    def first_time(self) -> float:
        """Early enough that even the top direction has moved only a little."""
        units = self.problem.units
        return 0.1 * units.variance / ((self._directions.top_variance[-1] or 1.0) * units.gradient)

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield np.zeros(1), [flow.stay() for flow in self.flows]
        growth, directions = _LEAST_GROWTH, self._directions
        for begin in range(0, len(times), _STEPS_PER_ROUND):
            steps = times[begin : begin + _STEPS_PER_ROUND]
            if begin:
                inside = np.array([flow.state.point.dual[flow.blocks.free :] for flow in self.flows])
                outside = directions.extend(
                    np.array([flow.state.residuals[0] for flow in self.flows]), growth
                )
                is_behind = outside.sum() > _MOST_OUTSIDE**2 * np.square(inside).sum()
                growth = growth + 1 + growth // 2 if is_behind else max(growth // 2, 1)
                if directions.is_full:
                    self.out_of_memory = True
                    return
            new = np.arange(len(self.flows[0].groups), directions.count)
            for flow in self.flows:
                flow.join(new, new, np.ones_like(new))
            stepped = self._advance(self.flows, steps)
            for flow, (_, end) in zip(self.flows, stepped, strict=True):
                flow.state = end
            yield steps, [stretch for stretch, _ in stepped]

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        coefs = self._directions.to_columns(weights.swapaxes(1, 2).reshape(-1, weights.shape[1]))
        return sp.csr_array(coefs.reshape(len(weights), -1))
