"""Picking one of a few fits, or averaging them. Both engines hand their fits over in this form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize

Model = TypeVar("Model")

HeldOutLoss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From held-out predictions to each row's part of the mean loss, and that loss's gradient."""

LEAST_SHARE = 0.01
"""A member with less changes no prediction that matters, and would only add its columns."""


@dataclass(frozen=True)
class Candidate(Generic[Model]):
    label: str
    held_out: np.ndarray
    """Predictions for rows or cells that it was not fitted on; the same ones for every candidate."""
    refit: Callable[[], Model]
    """Its model of all the data."""


class Margin(NamedTuple):
    """How much lower a candidate's loss must be than a simpler one's. It must pass both."""

    share: float = 0.0
    errors: float = 0.0
    """Standard errors of the row-by-row difference."""


def squared_error(observed: np.ndarray, weights: np.ndarray | None = None) -> HeldOutLoss:
    share = np.full(len(observed), 1 / len(observed)) if weights is None else weights / weights.sum()
    return lambda predicted: (share * (predicted - observed) ** 2, 2 * share * (predicted - observed))


def beats(
    other: np.ndarray, simpler: np.ndarray, loss: HeldOutLoss, margins: Sequence[Margin], repeats: np.ndarray
) -> bool:
    """Whether it wins by any of the `margins`. Each row stands for its number of `repeats`."""
    before = loss(simpler)[0]
    gains = before - loss(other)[0]
    gain = gains.sum()
    error = np.sqrt(max(np.sum(gains**2 / repeats) - gain**2 / repeats.sum(), 0))
    return any(gain > max(margin.share * before.sum(), margin.errors * error) for margin in margins)


def combine(candidates: Sequence[Candidate[Model]], loss: HeldOutLoss, evenness: float) -> np.ndarray:
    """Shares, which sum to 1, for the average with the least held-out loss.

    A member is charged `evenness` times its own loss times its squared share, so near ties share alike.
    """
    stack = np.array([candidate.held_out for candidate in candidates])
    own = np.array([loss(each)[0].sum() for each in stack])
    unit, flat = max(own.min(), 1e-300), stack.reshape(len(stack), -1)

    def objective(shares: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradient = loss((shares @ flat).reshape(stack.shape[1:]))
        charge = evenness * own * shares
        return (losses.sum() + charge @ shares) / unit, (flat @ gradient.ravel() + 2 * charge) / unit

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}
    start = np.eye(len(stack))[np.argmin(own)]
    shares = minimize(
        objective, start, jac=True, method="SLSQP", bounds=[(0, 1)] * len(stack), constraints=whole, tol=1e-10
    ).x
    shares[shares < LEAST_SHARE] = 0.0
    return shares / shares.sum()
