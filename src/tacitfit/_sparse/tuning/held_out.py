"""Scoring the folds' held-out predictions. They are pooled, since one fold is too few rows for a risk set."""

import math

import numpy as np

from tacitfit._compiling import call_at, lean_kernel
from tacitfit._families.loss import Derivatives, Loss
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.path.problem import SparseProblem

_TINY = 1e-150


class HeldOut:
    """The cross-validation loss. Predictors are (outputs, `rows`), with one fold's rows after another's."""

    def __init__(self, problem: SparseProblem) -> None:
        held = [rows for _, rows in problem.splits]
        self.rows, self._edges = np.concatenate(held), np.cumsum([0, *map(len, held)])
        response = self._response = problem.response
        self._loss = response.family.held_out_loss(response, self.rows)
        self.repeats = response.repeats(self.rows)
        self.size = float(response.repeats(np.flatnonzero(np.bincount(self.rows))).sum())
        """The number of observations that some fold holds out."""
        self.shares = np.add.reduceat(self._loss.data.share, self._edges[:-1])
        """Each fold's share of the held-out weight."""

    def __call__(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's term of the mean loss, and that loss's gradient."""
        at = self._loss.at(predictor)
        return at.row_loss, -at.residual

    def likelihood_ratio(self, worse: float, better: float) -> float:
        """Return twice the log of the ratio of two models' likelihoods, from their mean losses."""
        if not self._response.family.has_free_scale:
            return 2 * self.size * (worse - better)
        return self.size * len(self._response.offset) * math.log(max(worse, _TINY) / max(better, _TINY))

    def predict(self, engine: Engine, weights: np.ndarray) -> np.ndarray:
        """Return predictors (..., outputs, rows) from weights (folds, ..., working set, outputs)."""
        flat = weights[:-1].reshape(len(self.shares), math.prod(weights.shape[1:-2]), *weights.shape[-2:])
        predictors = engine.predict(flat, 0, self.rows, self._edges)
        return predictors.reshape(*weights.shape[1:-2], *predictors.shape[1:])

    def scores(self, engine: Engine, weights: np.ndarray, averages: np.ndarray) -> np.ndarray:
        """Return each fold's loss (folds, times, averages), from the weights of a `Round`."""
        sums = averaged_losses(self._loss, self.predict(engine, weights), averages, self._edges)
        return sums / self.shares[:, None, None]


def averaged_losses(
    loss: Loss, predictors: np.ndarray, averages: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return the loss at each time and average, summed over the rows between each two `edges`."""
    sums = np.zeros((len(edges) - 1, predictors.shape[1], len(averages)))
    _average_and_sum(
        loss, predictors, averages, edges, np.empty(predictors.shape[2:]), loss.new_derivatives(), sums
    )
    return sums


@lean_kernel
def _average_and_sum(
    loss: Loss,
    predictors: np.ndarray,
    averages: np.ndarray,
    edges: np.ndarray,
    mixed: np.ndarray,
    at: Derivatives,
    sums: np.ndarray,
) -> None:
    for t in range(predictors.shape[1]):
        for b in range(len(averages)):
            for k in range(len(mixed)):
                for i in range(mixed.shape[1]):
                    mixed[k, i] = (1 - averages[b]) * predictors[0, t, k, i] + averages[b] * predictors[
                        -1, t, k, i
                    ]
            call_at(loss.evaluate, (loss.data, mixed, at))
            for part in range(len(sums)):
                total = 0.0
                for i in range(np.uint64(edges[part]), np.uint64(edges[part + 1])):
                    total += at.row_loss[i]
                sums[part, t, b] = total
