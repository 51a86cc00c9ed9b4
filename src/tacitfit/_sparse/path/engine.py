"""What a run needs of a way to follow the flow."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path.fold_flow import FoldFlow, State
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.path.stretch import Stretch
from tacitfit._sparse.step.steppers import Stepper
from tacitfit._threads import Workers

_FEWEST_CELLS_FOR_THREADS = 25_000
"""Steps on a smaller working set are mostly Python, which threads only slow down."""

Round = tuple[np.ndarray, list[Stretch]]
"""Times, and each fold's points at them."""


class Engine(ABC):
    def __init__(self, problem: SparseProblem, stepper: Stepper) -> None:
        self.problem, self.stepper = problem, stepper
        self.flows = problem.start()
        self.out_of_memory = False

    @abstractmethod
    def first_time(self) -> float:
        """Before any weight matters."""

    @abstractmethod
    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        """The null model at time 0, then `times` a few at a time. It ends early if `out_of_memory`."""

    @abstractmethod
    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        """The full fit's weights (times, working set, outputs) on the raw columns: outputs by columns."""

    def _advance(self, flows: list[FoldFlow], times: np.ndarray) -> list[tuple[Stretch, State]]:
        is_small = len(flows[-1].columns) * self.problem.response.offset.size < _FEWEST_CELLS_FOR_THREADS
        workers = Workers() if is_small else self.problem.design.workers
        times = np.concatenate([[flows[0].state.time], times])
        return workers.map(lambda flow: flow.advance(self.stepper, times), flows)
