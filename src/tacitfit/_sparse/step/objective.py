"""The loss as a function of a working set's weights, through its columns or their Gram matrix.

Weights are flat, with the outputs of one column side by side.
"""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._sparse.losses import Derivatives, Loss, apply_hessian, evaluate
from tacitfit._sparse.step.columns import Columns, combine, project, total, weighted_squares

GRAM = -1
"""A kind of loss: squared, with the Gram matrix as columns, X'y as target and y'y/2 as threshold."""


class Objective(NamedTuple):
    columns: Columns
    loss: Loss
    derivatives: Derivatives
    """Scratch space: those of the point last given to `value_at`."""
    predictor: np.ndarray
    """Scratch space."""


@kernel
def value_at(objective: Objective, weights: np.ndarray) -> float:
    columns, loss, derivatives, predictor = objective
    table = weights.reshape(-1, len(predictor))
    combine(columns, table, predictor)
    if loss.kind != GRAM:
        return evaluate(loss, predictor, derivatives)
    value, target, residual = loss.threshold, loss.target, derivatives.residual
    for k in range(len(predictor)):
        for j in range(len(table)):
            residual[k, j] = target[k, j] - predictor[k, j]
            value -= table[j, k] * (target[k, j] + residual[k, j]) / 2
    return value


@kernel
def _to_weights(objective: Objective, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    table = out.reshape(-1, len(vectors))
    if objective.loss.kind != GRAM:
        project(objective.columns, vectors, wanted, table)
        return
    for k in range(len(vectors)):
        for j in range(len(table)):
            table[j, k] = vectors[k, j]


@kernel
def descent_direction(objective: Objective, wanted: np.ndarray, out: np.ndarray) -> None:
    """Minus the gradient at the last evaluated point, for at least the wanted columns."""
    _to_weights(objective, objective.derivatives.residual, wanted, out)


@kernel
def hessian_product(objective: Objective, vector: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    columns, loss, derivatives, predictor = objective
    combine(columns, vector.reshape(-1, len(predictor)), predictor)
    if loss.kind != GRAM:
        apply_hessian(loss, derivatives, predictor)
    _to_weights(objective, predictor, wanted, out)


@kernel
def hessian_diagonal(objective: Objective, out: np.ndarray) -> float:
    """Write one value per column, averaged over outputs. Return that of a column of ones."""
    if objective.loss.kind == GRAM:
        gram = objective.columns.dense
        for j in range(len(out)):
            out[j] = gram[j, j]
        return 1.0
    curvature = objective.derivatives.curvature
    mean = np.zeros(curvature.shape[1])
    for k in range(len(curvature)):
        for i in range(len(mean)):
            mean[i] += curvature[k, i] / len(curvature)
    weighted_squares(objective.columns, mean, out)
    return total(mean)
