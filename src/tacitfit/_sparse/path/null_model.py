"""Each fold's fit of the free columns alone: the intercept and those that are kept. Every run starts here."""

from typing import NamedTuple

import numpy as np

from tacitfit._families.loss import Loss
from tacitfit._sparse.path.column_store import ColumnStore
from tacitfit._sparse.step.linear_step import linear_steps
from tacitfit._sparse.step.objective import Objective

_TOLERANCE = 1e-20
"""As a share of the loss, so the free weights are right to ten digits."""
_DUPLICATE = 1e-10
"""Columns that differ by this share of their length are one, and share their weight equally."""


class NullModels(NamedTuple):
    """Each has a first axis of folds."""

    weights: np.ndarray
    """(folds, free columns, outputs)."""
    losses: np.ndarray
    residuals: np.ndarray
    curvatures: np.ndarray
    """Of the loss in each row, averaged over outputs."""


def fit_null_models(store: ColumnStore, losses: list[Loss], is_squared: bool) -> NullModels:
    fits = []
    for fold, loss in enumerate(losses):
        columns, (target, share, offset, _) = store.standardized(fold), loss.data
        weights = np.zeros((len(store), len(offset)))
        if len(store) == 1 and is_squared:  # most often the intercept
            weighted = columns * share
            weights = weighted @ (target - offset).T / (np.vdot(weighted, columns) or 1.0)
        elif len(store) and is_squared:
            root = np.sqrt(share)
            weights = np.linalg.lstsq((columns * root).T, ((target - offset) * root).T, _DUPLICATE)[0]
        elif len(store):
            objective, zeros = Objective.of(store.view(fold), loss), weights.ravel()
            hessian = (columns * share) @ columns.T
            points = linear_steps(objective, hessian, len(store), np.ones(1), zeros, zeros, _TOLERANCE)[0]
            weights = points.reshape(weights.shape)
        at = loss.at(weights.T @ columns)
        fits.append(
            (weights, max(at.row_loss.sum(), 0.0), at.residual, at.curvature.sum(axis=0) / len(offset))
        )
    return NullModels(*map(np.array, zip(*fits, strict=True)))
