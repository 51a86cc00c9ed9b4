"""An approximate inverse of Newton's matrix, 1/slope + step * Hessian, on the stiff blocks.

It is the diagonal, except along the directions of the blocks that have a Cholesky factor: of that
matrix itself, or by Woodbury's identity of a smaller one over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import inner, lean_inner
from tacitfit._families.loss import apply_hessian
from tacitfit._sparse.step import cholesky
from tacitfit._sparse.step.blocks import Tangent
from tacitfit._sparse.step.objective import Objective, hessian_product
from tacitfit._sparse.step.vectors import add_multiple, dot, plain_int

_MOST_FACTORED = 1500
_STIFFEST = 1e9
"""Woodbury's identity subtracts numbers that differ by one part in this."""


class System(NamedTuple):
    starts: np.ndarray
    tangent: Tangent
    stiffness: np.ndarray
    step: float
    stiff: np.ndarray
    """The blocks to solve for."""
    wanted: np.ndarray
    """A mask of their columns."""
    by_output: np.ndarray
    """Each output's stiffness over their mean. A rare class has little."""


class Factor(NamedTuple):
    """All empty for the diagonal. Only Woodbury's form has the last two."""

    blocks: np.ndarray
    upper: np.ndarray
    root: np.ndarray
    scale: np.ndarray


@inner
def no_factor() -> Factor:
    return Factor(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


@lean_inner
def _has_rows(objective: Objective) -> bool:
    return not objective.is_gram and not len(objective.columns.indptr)


@lean_inner
def factor_cost(objective: Objective, blocks: int) -> float:
    """Roughly, in iterations of conjugate gradients. Infinite if the factor would be too large."""
    size = min(blocks, objective.predictor.size) if _has_rows(objective) else blocks
    if not 0 < size <= _MOST_FACTORED:
        return np.inf
    intercepts = min(len(objective.predictor), size) - 1  # they share one column
    return size * size / (size - intercepts) / (3 if len(objective.columns.indptr) else 8)


@inner
def _along_blocks(objective: Objective, system: System) -> np.ndarray:
    """For each stiff block, the predictors (outputs, rows) that a unit step in its direction gives."""
    (centre, scale, dense, _, _, _), (outputs, rows) = objective.columns, objective.predictor.shape
    predictors = np.zeros((len(system.stiff), outputs, rows))
    for at, b in enumerate(system.stiff):
        for e in range(system.starts[b], system.starts[b + 1]):
            j, out = e // outputs, predictors[at, e % outputs]
            column, weight, mean = dense[j], system.tangent.direction[e] * scale[j], centre[j]
            for i in range(rows):
                out[i] += weight * (column[i] - mean)
    return predictors


@inner
def _hessian(objective: Objective, system: System) -> np.ndarray:
    """At least the lower triangle of the loss's Hessian between the stiff blocks' directions."""
    starts, stiff, direction = system.starts, system.stiff, system.tangent.direction
    if _has_rows(objective):
        predictors = _along_blocks(objective, system)
        images = predictors.copy()
        for at in range(len(stiff)):
            apply_hessian(objective.loss, objective.derivatives, images[at])
        return predictors.reshape(len(stiff), -1) @ images.reshape(len(stiff), -1).T
    hessian = np.empty((len(stiff), len(stiff)))
    probe, product, remaining = np.zeros(len(direction)), np.zeros(len(direction)), system.wanted.copy()
    for row in range(len(stiff) - 1, -1, -1):
        begin, end = starts[stiff[row]], starts[stiff[row] + 1]
        for e in range(begin, end):
            probe[e] = direction[e]
        for j in range((end - 1) // len(objective.predictor) + 1, len(remaining)):
            remaining[j] = False
        hessian_product(objective, objective.derivatives, probe, remaining, product)
        for e in range(begin, end):
            probe[e] = 0.0
        for column in range(row + 1):
            hessian[row, column] = dot(direction, product, starts[stiff[column]], starts[stiff[column] + 1])
    return hessian


@inner
def factorize(objective: Objective, system: System) -> Factor:
    along, root, scale = system.tangent.along, np.empty((0, 0)), np.empty(0)
    if _has_rows(objective) and len(system.stiff) > objective.predictor.size:
        root, scale = (
            _along_blocks(objective, system).reshape(len(system.stiff), -1),
            np.empty(len(system.stiff)),
        )
        by_row = np.sqrt(system.step * objective.derivatives.curvature.ravel())
        for at, b in enumerate(system.stiff):
            scale[at] = math.sqrt(min(along[b], _STIFFEST / system.stiffness[b]))
            for i in range(root.shape[1]):
                root[at, i] *= scale[at] * by_row[i]
        matrix = root.T @ root
        for i in range(len(matrix)):
            matrix[i, i] += 1
    else:
        matrix = _hessian(objective, system)
        for at, b in enumerate(system.stiff):
            for column in range(at + 1):
                matrix[at, column] *= system.step
            matrix[at, at] += 1 / along[b]
    upper = np.empty(matrix.shape)
    for at in range(len(matrix)):
        cholesky.append(upper, at, matrix[at])
    return Factor(system.stiff, upper, root, scale)


@inner
def _solve(factor: Factor, values: np.ndarray) -> None:
    _, upper, root, scale = factor
    solved, zero = np.zeros(len(upper)) if len(scale) else values, plain_int(0)
    for at in range(len(scale)):
        values[at] *= scale[at]
        add_multiple(solved, values[at], root[at], zero, len(upper))
    cholesky.forward(upper, zero, len(upper), solved)
    cholesky.backward(upper, len(upper), solved)
    for at in range(len(scale)):
        values[at] = (values[at] - dot(root[at], solved, zero, len(upper))) * scale[at]


@inner
def precondition(system: System, factor: Factor, residual: np.ndarray, out: np.ndarray) -> None:
    starts, (direction, _, _, along, across), stiffness, _, stiff, _, by_output = system
    radial, outputs = np.empty(len(along)), len(by_output)
    for b in stiff:
        radial[b] = dot(direction, residual, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            own = stiffness[b] * by_output[e % outputs if outputs > 1 else 0]
            out[e] = (residual[e] - direction[e] * radial[b]) / (1 / across[b] + own)
        stray = dot(direction, out, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            out[e] -= direction[e] * stray
    factored = np.empty(len(factor.blocks))
    for at, b in enumerate(factor.blocks):
        factored[at] = radial[b]
    _solve(factor, factored)
    for b in stiff:
        is_one_output = outputs > 1 and starts[b + 1] - starts[b] == 1
        radial[b] /= 1 / along[b] + stiffness[b] * (by_output[starts[b] % outputs] if is_one_output else 1.0)
    for at, b in enumerate(factor.blocks):
        radial[b] = factored[at]
    for b in stiff:
        for e in range(starts[b], starts[b + 1]):
            out[e] += direction[e] * radial[b]
