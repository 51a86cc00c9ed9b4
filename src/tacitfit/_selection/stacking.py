"""Stacking: the convex combination of several models that has the least held-out loss."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

HeldOutLoss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A function from held-out predictions to each row's term of the mean loss, and that loss's gradient."""

LEAST_WEIGHT = 0.01
"""A member with less changes no prediction that matters, and would only add its columns."""


def squared_error(observed: np.ndarray) -> HeldOutLoss:
    """Return the mean squared error about `observed`, in the form that `stacking_weights` takes."""
    count = len(observed)
    return lambda predicted: ((predicted - observed) ** 2 / count, 2 * (predicted - observed) / count)


def stacking_weights(predictions: Sequence[np.ndarray], loss: HeldOutLoss, ridge: float) -> np.ndarray:
    """Return the non-negative weights, summing to 1, whose average of held-out `predictions` is best.

    Each member is penalized by `ridge` times its own loss times its squared weight, so that members that
    nearly tie get nearly equal weights.
    """
    stack = np.array(predictions)
    own = np.array([loss(each)[0].sum() for each in stack])
    unit, flat = max(own.min(), 1e-300), stack.reshape(len(stack), -1)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = loss((weights @ flat).reshape(stack.shape[1:]))
        penalty = ridge * own * weights
        return (losses.sum() + penalty @ weights) / unit, (flat @ gradient.ravel() + 2 * penalty) / unit

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    start, bounds = np.eye(len(stack))[np.argmin(own)], [(0, 1)] * len(stack)
    weights = minimize(
        objective, start, jac=True, method="SLSQP", bounds=bounds, constraints=whole, tol=1e-10
    ).x
    weights[weights < LEAST_WEIGHT] = 0.0
    return weights / weights.sum()
