"""Averaging points of the path into one model."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from scipy.linalg import qr

from tacitfit._lowrank.flow.model import Model

Parts = list[tuple[float, Model]]
"""Points of one run, in order, each with its weight."""


def blended(runs: list[Parts], psd: bool, max_rank: int) -> tuple[Model, np.ndarray]:
    """The weighted sum of the models in singular value form, largest first, and its singular values.

    The models of one run nearly share a span, so the sum is no wider than the runs' last models together.
    """
    parts = [part for run in runs for part in run]
    rows, columns = (_total(weight * model.offsets[side] for weight, model in parts) for side in (0, 1))
    short = int(len(columns) < len(rows))

    def times(side: int, vectors: np.ndarray) -> np.ndarray:
        """The sum, or its transpose, applied to vectors of the other side."""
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
