"""The loss as a function of a working set's weights, through its columns or their Gram matrix.

Weights are flat, with the outputs of one column side by side.
"""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import call_at, keep_small, lean_inner
from tacitfit._families.loss import Derivatives, Loss, LossData, apply_hessian
from tacitfit._sparse.step.columns import Columns, product_addresses


class Objective(NamedTuple):
    columns: Columns
    loss: Loss
    derivatives: Derivatives
    """Scratch space: those of the point last given to `value_at`."""
    predictor: np.ndarray
    """Scratch space."""
    combine: int
    project: int
    """See `product_addresses`."""
    is_gram: bool = False
    null_loss: float = 0.0

    @classmethod
    def of(cls, columns: Columns, loss: Loss) -> "Objective":
        return cls(
            columns,
            loss,
            loss.new_derivatives(),
            np.empty(loss.data.offset.shape),
            *product_addresses(columns.is_sparse, len(loss.data.offset)),
        )

    @classmethod
    def of_gram(cls, gram: np.ndarray, moments: np.ndarray, null_loss: float) -> "Objective":
        """The squared loss, from X'X and X'y. Its residual is then minus the gradient."""
        loss = Loss(LossData(moments, moments[0], moments), 0, 0, 0)
        return cls(
            Columns.of(gram),
            loss,
            loss.new_derivatives(),
            np.empty(moments.shape),
            *product_addresses(False, len(moments)),
            True,
            null_loss,
        )


@lean_inner
def value_at(objective: Objective, weights: np.ndarray) -> float:
    keep_small()
    columns, loss, derivatives, predictor, combine, _, is_gram, value = objective
    call_at(combine, (columns, weights, predictor))
    if not is_gram:
        return call_at(loss.evaluate, (loss.data, predictor, derivatives))
    target, residual = loss.data.target, derivatives.residual
    for k in range(len(predictor)):
        for j in range(predictor.shape[1]):
            residual[k, j] = target[k, j] - predictor[k, j]
            value -= weights[j * len(predictor) + k] * (target[k, j] + residual[k, j]) / 2
    return value


@lean_inner
def to_weights(objective: Objective, vectors: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    """For at least the wanted columns. Of the residual, this is minus the gradient."""
    keep_small()
    if not objective.is_gram:
        call_at(objective.project, (objective.columns, vectors, wanted, out))
        return
    for k in range(len(vectors)):
        for j in range(vectors.shape[1]):
            out[j * len(vectors) + k] = vectors[k, j]


@lean_inner
def hessian_product(
    objective: Objective, at: Derivatives, vector: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    call_at(objective.combine, (objective.columns, vector, objective.predictor))
    if not objective.is_gram:
        apply_hessian(objective.loss, at, objective.predictor)
    to_weights(objective, objective.predictor, wanted, out)


@lean_inner
def output_stiffness(objective: Objective, out: np.ndarray) -> None:
    """Write each output's curvature over their mean, kept above zero."""
    keep_small()
    curvature, outputs, mean = objective.derivatives.curvature, len(objective.predictor), 0.0
    for k in range(outputs):
        out[k] = 1e-150
        for i in range(curvature.shape[1] if outputs > 1 and not objective.is_gram else 0):
            out[k] += curvature[k, i]
        mean += out[k] / outputs
    for k in range(outputs):
        out[k] = max(out[k] / mean, 1e-6)
