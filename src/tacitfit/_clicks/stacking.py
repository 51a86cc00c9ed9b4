"""Stacking the flow's stops: a conditional logit for which of its shortlisted items a user picks.

It takes the place of choosing one stop. Each weight is a line in the log of the basket's size, since a long
history supports a later stop.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._clicks.flow import N_STOPS
from tacitfit._clicks.shortlist import N_SCORES, SHORTLIST, Shortlists
from tacitfit._storage.records import storable

# A normal prior around the plain average of the stops. It decides for a log with few held-out clicks.
_PRIOR_WEIGHT, _PRIOR_PRECISION = 2 / N_STOPS, 3.0
_TOLERANCE = 0.5  # in log likelihood: a gain that is within the weights' own standard errors
_MOST_STEPS = 30


@storable
@dataclass(frozen=True, eq=False)
class Stack:
    """The weights of the features, and their slopes in the log of the basket's size."""

    weights: np.ndarray  # 2 by features
    sizes: np.ndarray  # the least, mean and greatest size that was fitted

    @classmethod
    def prior(cls, lists: Shortlists) -> Self:
        weights = np.zeros((2, lists.features.shape[1]), np.float32)
        weights[0, :N_STOPS] = _PRIOR_WEIGHT
        sizes = lists.sizes if len(lists.sizes) else np.ones(1)
        return cls(weights, np.array([sizes.min(), sizes.mean(), sizes.max()]))

    def fitted(self, lists: Shortlists, picks: np.ndarray) -> Self:
        """Maximize the posterior by Newton's method, from these weights. `picks` weighs each listed item."""
        used = np.flatnonzero(picks.any(axis=1))
        features, is_listed, picks = lists.features[used], lists.is_listed[used], picks[used]
        terms, totals = self._terms(lists.sizes[used]), picks.sum(axis=1)
        prior, weights = self.prior(lists).weights, self.weights
        least, step = np.inf, np.zeros_like(weights)
        for _ in range(_MOST_STEPS):
            chances = _chances(features, terms @ weights, is_listed)
            loss = _PRIOR_PRECISION / 2 * np.sum((weights - prior) ** 2)
            loss -= np.vdot(picks, np.log(chances + np.finfo(np.float32).tiny))
            if loss > least:
                weights = weights + (step := step / 2)
                continue
            centred = features - features @ chances[..., None]
            gradient = _PRIOR_PRECISION * (weights - prior) - terms.T @ (centred @ picks[..., None])[..., 0]
            covariances = (centred * (totals[:, None] * chances)[:, None]) @ centred.swapaxes(1, 2)
            hessian = np.einsum("ua,ub,ufg->afbg", terms, terms, covariances, dtype=float, optimize=True)
            hessian = hessian.reshape(weights.size, -1) + _PRIOR_PRECISION * np.eye(weights.size)
            step = np.linalg.solve(hessian, gradient.ravel()).reshape(weights.shape).astype(np.float32)
            weights, least = weights - step, loss
            if np.vdot(step, gradient) / 2 < _TOLERANCE:
                break
        return type(self)(weights, self.sizes)

    def best(self, lists: Shortlists, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each basket's first `n` items, and their chances.

        A chance of 0 keeps the shortlist's own order: past its end, and for a basket that says nothing.
        """
        chances = _chances(lists.features, self._terms(lists.sizes) @ self.weights, lists.is_listed)
        chances *= np.reshape(lists.features[:, :N_SCORES].any(axis=(1, 2)), (-1, 1))
        chances = np.pad(chances, [(0, 0), (0, max(lists.items.shape[1] - SHORTLIST, 0))])
        order = np.argsort(-chances, axis=1, kind="stable")[:, :n]
        return np.take_along_axis(lists.items, order, 1), np.take_along_axis(chances, order, 1)

    def _terms(self, sizes: np.ndarray) -> np.ndarray:
        least, mean, greatest = self.sizes
        return np.column_stack([np.ones(len(sizes)), np.log(sizes.clip(least, greatest) / mean)]).astype(
            np.float32
        )


def _chances(features: np.ndarray, weights: np.ndarray, is_listed: np.ndarray) -> np.ndarray:
    """The softmax over each basket's listed items, given a row of weights for each basket."""
    logits = np.where(is_listed, (weights[:, None] @ features)[:, 0], np.finfo(np.float32).min / 2)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
