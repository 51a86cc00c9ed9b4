"""The least training loss that any weights on a long table reach. It bounds what a run has left to gain."""

import numpy as np
from scipy.linalg import lapack

from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.quadratic_model import hessians_of

_DEPENDENT = 1e-13
"""A column with a smaller share of its variance left by the others is rounding error."""
_SETTLED = 1e-2
"""A likelihood ratio. The decrement is then taken off in full, which is exact even where classes separate."""
_MOST_ITERATIONS = 30


def least_loss(objective: Objective, rows: int) -> float:
    """Return it for one output, by Newton's method. If that does not settle, return minus infinity."""
    centre, scale, dense = objective.columns[:3]
    if objective.is_gram:
        moments = objective.loss.data.target[0]
        return max(objective.null_loss - _solved(dense, moments) @ moments / 2, 0.0)
    loss, every = objective.loss, np.arange(len(scale))
    predictor = np.zeros(objective.predictor.shape)
    at = loss.at(predictor)
    for _ in range(_MOST_ITERATIONS):
        pull = (dense @ at.residual[0] - centre * at.residual.sum()) * scale
        step = _solved(hessians_of(objective._replace(derivatives=at), every)[0], pull)
        value, move = at.row_loss.sum(), (step * scale) @ dense - step * scale @ centre
        if 2 * rows * (step @ pull) < _SETTLED:
            return max(value - step @ pull, 0.0)
        for _ in range(_MOST_ITERATIONS):
            if (at := loss.at(predictor + move)).row_loss.sum() <= value:
                break
            move /= 2
        predictor += move
    return -np.inf


def _solved(hessian: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Solve by Cholesky's method with pivots, which leaves out dependent columns."""
    scales = 1 / np.sqrt(np.abs(hessian.diagonal()) + 1e-150)
    factor, pivots, rank, _ = lapack.dpstrf(hessian * scales * scales[:, None], tol=_DEPENDENT)
    used, step = pivots[:rank] - 1, np.zeros(len(pull))
    step[used] = scales[used] * lapack.dpotrs(factor[:rank, :rank], (scales * pull)[used])[0]
    return step
