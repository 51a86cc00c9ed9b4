"""Iterate averaging: stacking weights for the points of a path, and their sum as one model."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from scipy.linalg import qr
from scipy.optimize import nnls

from tacitfit._lowrank.flow.model import Model
from tacitfit._selection.one_standard_error import choose_simplest

# A point with this many times the least loss would get no weight, and only spoils the solve.
_REACH = 4

Parts = list[tuple[float, Model]]
"""Points of one run, in order, each with its weight."""


def choose_average(held_errors: Sequence[np.ndarray], lengths: Sequence[int]) -> np.ndarray:
    """Return weights for the points of runs of these lengths, which lie end to end in `held_errors`.

    The candidates are the best point, an average within its run, and an average over all runs.
    """
    losses, runs = (
        np.array([errors @ errors for errors in held_errors], float),
        np.repeat(range(len(lengths)), lengths),
    )
    candidates = [np.eye(len(losses))[best := np.argmin(losses)]]
    for is_used in [runs == runs[best], runs >= 0][: min(len(lengths), 2) * (losses[best] > 0)]:
        candidates.append(iterate_weights(held_errors, np.where(is_used, losses, np.inf)))
    return candidates[choose_simplest([np.square(weighted_errors(each, held_errors)) for each in candidates])]


def weighted_errors(weights: np.ndarray, held_errors: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum([float(weights[k]) * held_errors[k] for k in np.flatnonzero(weights).tolist()], axis=0)


def iterate_weights(held_errors: Sequence[np.ndarray], losses: np.ndarray) -> np.ndarray:
    """Return the non-negative weights, summing to 1, under which points with these `losses` err least."""
    weights = np.zeros(len(losses))
    near = np.flatnonzero(losses < _REACH * losses.min())
    errors = np.array([held_errors[number] for number in near.tolist()], np.float64)
    gram = errors @ errors.T / losses.min()
    root = np.linalg.cholesky(gram + 1e-9 * np.eye(len(near)), upper=True)
    # With the sum pulled towards one, the solution is a multiple of the one that sums to exactly one.
    target = np.append(np.zeros(len(near)), 1)
    weights[near] = nnls(np.vstack([root, np.ones(len(near))]), target, maxiter=50 * len(near))[0]
    return weights / weights.sum()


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
