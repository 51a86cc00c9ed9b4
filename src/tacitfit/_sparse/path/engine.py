"""What a run needs of a way to follow the flow. All folds move together, and the full fit is the last."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path.problem import SparseProblem

Result = TypeVar("Result")

_FEWEST_CELLS_FOR_THREADS = 25_000
"""Steps on a smaller working set are mostly Python, which threads only slow down."""


class Round(NamedTuple):
    """The folds' points at a few times."""

    times: np.ndarray
    weights: np.ndarray
    """(folds, 2, times, working set, outputs), on scaled columns: the last point, and the running average."""
    train_losses: np.ndarray
    """(folds, times)."""
    active: np.ndarray
    """How many columns or groups have a weight at each time, averaged over folds."""


class Engine(ABC):
    """The working set starts as the problem's free columns, and only ever grows."""

    def __init__(self, problem: SparseProblem) -> None:
        self.problem, self.out_of_memory = problem, False
        self._weight_integral = np.zeros_like(problem.null.weights)

    @abstractmethod
    def first_time(self) -> float:
        """Before any weight matters."""

    @abstractmethod
    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        """The null model at time 0, then `times` a few at a time. It ends early if `out_of_memory`."""

    @abstractmethod
    def predict(
        self, weights: np.ndarray, first_fold: int, rows: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        """Predictors (points, outputs, rows) from weights (folds, points, first of the set, outputs).

        Each fold, from `first_fold` on, predicts the `rows` between two `edges`.
        """

    @abstractmethod
    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        """The full fit's weights (times, working set, outputs) on the raw columns: outputs by columns."""

    @abstractmethod
    def release(self) -> None:
        """Let go of what only further rounds would need."""

    def null_round(self) -> Round:
        null = self.problem.null
        weights = np.repeat(null.weights[:, None, None], 2, axis=1)
        return Round(np.zeros(1), weights, null.losses[:, None], np.zeros(1))

    def _average(self, times: np.ndarray, means: np.ndarray) -> None:
        """Turn each step's mean weights into the running average. `times` opens with the round's start."""
        sums = (means * (times[1:] - times[:-1])[:, None, None]).cumsum(axis=1)
        sums[:, :, : self._weight_integral.shape[1]] += self._weight_integral[:, None]
        self._weight_integral = sums[:, -1]
        np.divide(sums, times[1:, None, None], out=means)

    def _for_folds(self, function: Callable[[int], Result], folds: Iterable[int], width: int) -> list[Result]:
        if width * self.problem.response.offset.size < _FEWEST_CELLS_FOR_THREADS:
            return list(map(function, folds))
        return self.problem.design.workers.map(function, folds)
