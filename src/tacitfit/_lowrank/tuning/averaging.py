"""Iterate averaging: stacking weights for the points of a path, and their sum as one model."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from scipy.linalg import qr
from scipy.optimize import nnls

from tacitfit._lowrank.flow.model import Model
from tacitfit._selection.matrix_rules import AVERAGING_REACH, LEAST_ITERATE_WEIGHT

Parts = list[tuple[float, Model]]
"""Points of one run, in order, each with its weight."""


def iterate_weights(held_errors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the non-negative weights, summing to 1, under which points have the least squared error."""
    losses = np.array([errors @ errors for errors in held_errors], float)
    single, weights = (np.arange(len(losses)) == np.argmin(losses)).astype(float), np.zeros(len(losses))
    if losses.min() == 0:
        return single
    near = np.flatnonzero(losses < AVERAGING_REACH * losses.min())
    errors = np.array([held_errors[number] for number in near.tolist()], np.float64)
    gram = errors @ errors.T / losses.min()
    root = np.linalg.cholesky(gram + 1e-9 * np.eye(len(near)), upper=True)
    # With the sum pulled towards one, the solution is a multiple of the one that sums to exactly one.
    target = np.append(np.zeros(len(near)), 1)
    weights[near] = nnls(np.vstack([root, np.ones(len(near))]), target, maxiter=50 * len(near))[0]
    weights[weights < min(LEAST_ITERATE_WEIGHT * weights.sum(), weights.max())] = 0
    weights /= weights.sum()
    # Each further point is a parameter fitted to the errors, and must pay for itself by Akaike's rule.
    optimism = 2 * (np.count_nonzero(weights) - 1) / errors.shape[1]
    return weights if weights[near] @ gram @ weights[near] < 1 - optimism else single


def averaged(runs: list[Parts], psd: bool, max_rank: int) -> tuple[Model, np.ndarray]:
    """Return the weighted sum of the models in singular value form, and its singular values, largest first.

    The models of one run nearly share a span, so the sum is no wider than the runs' last models together.
    """
    parts = [part for run in runs for part in run]
    rows, columns = (_total(weight * model.offsets[side] for weight, model in parts) for side in (0, 1))
    short = int(len(columns) < len(rows))

    def times(side: int, vectors: np.ndarray) -> np.ndarray:
        """Apply the sum, or its transpose, to vectors of the other side."""
        return _total(
            model.factors[side] @ (weight * (model.factors[1 - side].T @ vectors)) for weight, model in parts
        )

    probes = np.hstack([run[-1][1].factors[1 - short] for run in runs])
    basis = qr(times(short, probes), mode="economic", check_finite=False)[0]
    image = times(1 - short, basis).astype(float)
    if psd:
        values, rotation = np.linalg.eigh(basis.T @ image)
        values = np.maximum(values, 0)
    else:
        squares, rotation = np.linalg.eigh(image.T @ image)
        values = np.sqrt(np.maximum(squares, 0))
    kept = np.flatnonzero(values > 1e-7 * values.max(initial=0))[::-1][:max_rank]
    values, rotation = values[kept], rotation[:, kept]
    factors = [basis @ (rotation * np.sqrt(values))]
    if not psd:
        factors.insert(1 - short, image @ (rotation / np.sqrt(values)))
    left, right = (factor.astype(probes.dtype) for factor in (factors[0], factors[-1]))
    return Model((left, right), (rows, columns)), values


def _total(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(np.add, arrays)
