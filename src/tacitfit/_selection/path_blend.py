"""Averaging the many points of a path under squared error, where the best shares have a closed form."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from tacitfit._selection.candidates import Candidate
from tacitfit._selection.matrix_rules import BLEND_REACH, LEAST_BLEND_SHARE


def combine_points(points: Sequence[Candidate]) -> np.ndarray:
    """Shares, which sum to 1, for the least squared error. Each `held_out` is measured from the truth."""
    losses = np.array([point.held_out @ point.held_out for point in points], float)
    single, shares = (np.arange(len(points)) == np.argmin(losses)).astype(float), np.zeros(len(points))
    if losses.min() == 0:
        return single
    near = np.flatnonzero(losses < BLEND_REACH * losses.min())
    errors = np.array([points[number].held_out for number in near.tolist()], np.float64)
    gram = errors @ errors.T / losses.min()
    root = np.linalg.cholesky(gram + 1e-9 * np.eye(len(near)), upper=True)
    # With the sum pulled towards one, the solution is a multiple of the one that sums to exactly one.
    target = np.append(np.zeros(len(near)), 1)
    shares[near] = nnls(np.vstack([root, np.ones(len(near))]), target, maxiter=50 * len(near))[0]
    shares[shares < min(LEAST_BLEND_SHARE * shares.sum(), shares.max())] = 0
    shares /= shares.sum()
    # Each further point is a parameter fitted to the errors, and must pay for itself by Akaike's rule.
    optimism = 2 * (np.count_nonzero(shares) - 1) / errors.shape[1]
    return shares if shares[near] @ gram @ shares[near] < 1 - optimism else single
