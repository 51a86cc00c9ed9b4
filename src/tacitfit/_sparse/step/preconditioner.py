"""An approximate inverse of Newton's matrix, 1/slope + step * Hessian, on the stiff blocks.

It is the diagonal, except along the directions of the blocks that have a Cholesky factor: of that
matrix itself, or by Woodbury's identity of a smaller one over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._sparse.losses import apply_hessian_root
from tacitfit._sparse.step.blocks import Tangent
from tacitfit._sparse.step.cholesky import factor_in_place, solve_in_place
from tacitfit._sparse.step.columns import dot
from tacitfit._sparse.step.objective import GRAM, Objective, hessian_product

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


class Factor(NamedTuple):
    """All empty for the diagonal. Only Woodbury's form has the last two."""

    blocks: np.ndarray
    lower: np.ndarray
    root: np.ndarray
    scale: np.ndarray


@kernel
def no_factor() -> Factor:
    return Factor(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


@kernel
def _has_rows(objective: Objective) -> bool:
    return objective.loss.kind != GRAM and not len(objective.columns.indptr)


@kernel
def factor_cost(objective: Objective, blocks: int) -> float:
    """Roughly, in iterations of conjugate gradients. Infinite if the factor would be too large."""
    size = min(blocks, objective.predictor.size) if _has_rows(objective) else blocks
    if not 0 < size <= _MOST_FACTORED:
        return np.inf
    return size / (3 if len(objective.columns.indptr) else 8)


@kernel
def _hessian_root(objective: Objective, system: System) -> np.ndarray:
    """One row per stiff block. Their inner products are the loss's Hessian between the blocks' directions."""
    dense, direction, (outputs, rows) = (
        objective.columns.dense,
        system.tangent.direction,
        objective.predictor.shape,
    )
    root = np.zeros((len(system.stiff), outputs, rows))
    for at, b in enumerate(system.stiff):
        for e in range(system.starts[b], system.starts[b + 1]):
            column, out, weight = dense[e // outputs], root[at, e % outputs], direction[e]
            for i in range(rows):
                out[i] += weight * column[i]
    apply_hessian_root(objective.loss, objective.derivatives, root)
    return root.reshape(len(root), outputs * rows)


@kernel
def _hessian(objective: Objective, system: System) -> np.ndarray:
    """At least the lower triangle of the loss's Hessian between the stiff blocks' directions."""
    if _has_rows(objective):
        root = _hessian_root(objective, system)
        return root @ root.T
    starts, stiff, direction = system.starts, system.stiff, system.tangent.direction
    hessian = np.empty((len(stiff), len(stiff)))
    if objective.loss.kind == GRAM and len(starts) - 1 == len(objective.columns.dense) == len(direction):
        gram = objective.columns.dense
        for row, a in enumerate(stiff):
            for column in range(row + 1):
                b = stiff[column]
                hessian[row, column] = gram[a, b] * direction[a] * direction[b]
        return hessian
    probe, product, remaining = np.zeros(len(direction)), np.zeros(len(direction)), system.wanted.copy()
    for row in range(len(stiff) - 1, -1, -1):
        begin, end = starts[stiff[row]], starts[stiff[row] + 1]
        for e in range(begin, end):
            probe[e] = direction[e]
        remaining[(end - 1) // len(objective.predictor) + 1 :] = False
        hessian_product(objective, probe, remaining, product)
        probe[begin:end] = 0.0
        for column in range(row + 1):
            b = stiff[column]
            hessian[row, column] = dot(direction, product, starts[b], starts[b + 1])
    return hessian


@kernel
def factorize(objective: Objective, system: System) -> Factor:
    along = system.tangent.along
    if not (_has_rows(objective) and len(system.stiff) > objective.predictor.size):
        matrix = _hessian(objective, system)
        for at, b in enumerate(system.stiff):
            for column in range(at + 1):
                matrix[at, column] *= system.step
            matrix[at, at] += 1 / along[b]
        factor_in_place(matrix)
        return Factor(system.stiff, matrix, np.empty((0, 0)), np.empty(0))
    root, scale = _hessian_root(objective, system), np.empty(len(system.stiff))
    for at, b in enumerate(system.stiff):
        scale[at] = math.sqrt(min(along[b], _STIFFEST / system.stiffness[b]))
        size = scale[at] * math.sqrt(system.step)
        for i in range(root.shape[1]):
            root[at, i] *= size
    matrix = root.T @ root
    for i in range(len(matrix)):
        matrix[i, i] += 1
    factor_in_place(matrix)
    return Factor(system.stiff, matrix, root, scale)


@kernel
def _solve_over_rows(factor: Factor, values: np.ndarray) -> None:
    _, lower, root, scale = factor
    on_rows = np.zeros(len(lower))
    for at in range(len(values)):
        value = values[at] = values[at] * scale[at]
        for i in range(len(on_rows)):
            on_rows[i] += value * root[at, i]
    solve_in_place(lower, on_rows)
    for at in range(len(values)):
        values[at] = (values[at] - dot(root[at], on_rows, 0, len(on_rows))) * scale[at]


@kernel
def precondition(system: System, factor: Factor, residual: np.ndarray, out: np.ndarray) -> None:
    starts, (direction, _, _, along, across), stiffness, _, stiff, _ = system
    radial = np.empty(len(along))
    for b in stiff:
        radial[b] = dot(direction, residual, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            out[e] = (residual[e] - direction[e] * radial[b]) / (1 / across[b] + stiffness[b])
    factored = np.empty(len(factor.blocks))
    for at, b in enumerate(factor.blocks):
        factored[at] = radial[b]
    if len(factor.scale):
        _solve_over_rows(factor, factored)
    else:
        solve_in_place(factor.lower, factored)
    for b in stiff:
        radial[b] /= 1 / along[b] + stiffness[b]
    for at, b in enumerate(factor.blocks):
        radial[b] = factored[at]
    for b in stiff:
        for e in range(starts[b], starts[b + 1]):
            out[e] += direction[e] * radial[b]
