"""Newton's linear system for one time step: (1/slope + step * Hessian) weight change = miss.

Only the stiff blocks are solved for, by conjugate gradients; the others barely feel each other. The
preconditioner acts along each block's direction. It is the diagonal, or where that is slow a Cholesky
factor, which for single columns makes the solve exact.
"""

import numpy as np

from tacitfit._sparse.blocks import Blocks, Tangent
from tacitfit._sparse.cholesky import factor_in_place, solve_in_place
from tacitfit._sparse.columns import dot
from tacitfit._sparse.compiling import kernel
from tacitfit._sparse.objective import GRAM, Objective, hessian_product

MOST_FACTORED = 1500
MOST_ITERATIONS = 250


@kernel
def _stiff_blocks(tangent: Tangent, stiffness: np.ndarray) -> np.ndarray:
    """All but the slackest blocks, which even if collinear could together undo only 0.3 of a move."""
    along, cutoff = tangent.along, 0.2
    stiff = np.empty(len(along), np.int64)
    while True:
        count, slack = 0, 0.0
        for b in range(len(along)):
            feedback = along[b] * stiffness[b]
            if feedback > cutoff:
                stiff[count] = b
                count += 1
            else:
                slack += feedback
        if not slack > 0.3:
            return stiff[:count]
        cutoff /= 3


@kernel
def _radial_hessian(
    objective: Objective, starts: np.ndarray, direction: np.ndarray, stiff: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The lower triangle of the loss's Hessian between the directions of the stiff blocks."""
    hessian = np.empty((len(stiff), len(stiff)))
    if objective.loss.kind == GRAM and len(starts) - 1 == len(objective.columns.dense) == len(direction):
        gram = objective.columns.dense
        for row, a in enumerate(stiff):
            for column in range(row + 1):
                b = stiff[column]
                hessian[row, column] = gram[a, b] * direction[a] * direction[b]
        return hessian
    probe, product, remaining = np.zeros(len(direction)), np.zeros(len(direction)), wanted.copy()
    outputs = len(direction) // len(wanted)
    for row in range(len(stiff) - 1, -1, -1):
        begin, end = starts[stiff[row]], starts[stiff[row] + 1]
        for e in range(begin, end):
            probe[e] = direction[e]
        remaining[(end - 1) // outputs + 1 :] = False  # the upper triangle is known by symmetry
        hessian_product(objective, probe, remaining, product)
        probe[begin:end] = 0.0
        for column in range(row + 1):
            b = stiff[column]
            hessian[row, column] = dot(direction, product, starts[b], starts[b + 1])
    return hessian


@kernel
def _precondition(
    starts: np.ndarray,
    tangent: Tangent,
    stiffness: np.ndarray,
    stiff: np.ndarray,
    factor: np.ndarray,
    residual: np.ndarray,
    out: np.ndarray,
) -> None:
    direction, _, _, along, across = tangent
    radial = np.empty(len(stiff))
    for at, b in enumerate(stiff):
        radial[at] = dot(direction, residual, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            out[e] = (residual[e] - direction[e] * radial[at]) / (1 / across[b] + stiffness[b])
        if not len(factor):
            radial[at] /= 1 / along[b] + stiffness[b]
    if len(factor):
        solve_in_place(factor, radial)
    for at, b in enumerate(stiff):
        for e in range(starts[b], starts[b + 1]):
            out[e] += direction[e] * radial[at]


@kernel
def _to_dual(
    starts: np.ndarray, tangent: Tangent, stiff: np.ndarray, change: np.ndarray, out: np.ndarray
) -> None:
    """The change of the stiff blocks' duals that gives this change of their weights."""
    direction, _, _, along, across = tangent
    for b in stiff:
        radial = dot(direction, change, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            out[e] = (change[e] - direction[e] * radial) / across[b] + direction[e] * radial / along[b]


@kernel
def _conjugate_gradients(
    objective: Objective,
    starts: np.ndarray,
    tangent: Tangent,
    stiffness: np.ndarray,
    stiff: np.ndarray,
    wanted: np.ndarray,
    factor: np.ndarray,
    step: float,
    miss: np.ndarray,
    tolerance: float,
    most_iterations: int,
    solution: np.ndarray,
) -> bool:
    size = len(miss)
    residual, search, smoothed, image = miss.copy(), np.zeros(size), np.zeros(size), np.zeros(size)
    product, last_energy = np.zeros(size), np.inf
    solution[:] = 0.0
    for _ in range(most_iterations):
        _precondition(starts, tangent, stiffness, stiff, factor, residual, smoothed)
        energy = dot(residual, smoothed, 0, size)
        for e in range(size):
            search[e] = smoothed[e] + energy / last_energy * search[e]
        hessian_product(objective, search, wanted, product)
        _to_dual(starts, tangent, stiff, search, image)
        bend = dot(search, image, 0, size) + step * dot(search, product, 0, size)
        if not (energy > 0 and bend > 0):
            return True
        length, last_energy, worst = energy / bend, energy, 0.0
        for b in stiff:
            for e in range(starts[b], starts[b + 1]):
                solution[e] += length * search[e]
                residual[e] -= length * (image[e] + step * product[e])
                worst = max(worst, abs(residual[e]))
        if worst <= tolerance:
            return True
    return False


@kernel
def newton_step(
    objective: Objective,
    blocks: Blocks,
    tangent: Tangent,
    stiffness: np.ndarray,
    step: float,
    miss: np.ndarray,
    tolerance: float,
    ill_conditioned: bool,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The changes of the duals and of the stiff weights, and whether the diagonal has proved too slow."""
    starts, outputs, size = blocks.starts, len(objective.predictor), len(miss)
    stiff, wanted = _stiff_blocks(tangent, stiffness), np.zeros(size // outputs, np.bool_)
    for b in stiff:
        for e in range(starts[b], starts[b + 1]):
            wanted[e // outputs] = True
    # About as many iterations as a factor would cost.
    patience = len(stiff) // (8 if objective.loss.kind == GRAM else 3)
    can_factor = 0 < len(stiff) <= MOST_FACTORED
    factor, weight_change, dual_change = np.empty((0, 0)), np.zeros(size), np.zeros(size)
    for use_factor in (False, True):
        if not use_factor and can_factor and (ill_conditioned or patience < 6):
            continue
        if use_factor:
            factor = _radial_hessian(objective, starts, tangent.direction, stiff, wanted)
            for at, b in enumerate(stiff):
                for column in range(at + 1):
                    factor[at, column] *= step
                factor[at, at] += 1 / tangent.along[b]
            factor_in_place(factor)
        most = MOST_ITERATIONS if use_factor or not can_factor else patience
        solved = _conjugate_gradients(
            objective,
            starts,
            tangent,
            stiffness,
            stiff,
            wanted,
            factor,
            step,
            miss,
            tolerance,
            most,
            weight_change,
        )
        if solved or use_factor or not can_factor:
            break
        ill_conditioned = True
    wanted[:] = True
    hessian_product(objective, weight_change, wanted, dual_change)
    for e in range(size):
        dual_change[e] = miss[e] - step * dual_change[e]
    _to_dual(starts, tangent, stiff, weight_change, dual_change)
    return dual_change, weight_change, ill_conditioned
