"""Newton's linear system for one time step: (1/slope + step * Hessian) weight change = miss.

Only the stiff blocks are solved for, by conjugate gradients; the others barely feel each other.
"""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import inner, keep_small, lean_inner
from tacitfit._sparse.step.approximate_inverse import (
    Factor,
    System,
    factor_cost,
    factorize,
    no_factor,
    precondition,
)
from tacitfit._sparse.step.blocks import Blocks, Tangent
from tacitfit._sparse.step.objective import Objective, hessian_product, output_stiffness
from tacitfit._sparse.step.vectors import dot


class Effort(NamedTuple):
    """The most iterations of Newton's method in a step, and of conjugate gradients in one of those."""

    newton: int
    gradients: int


@inner
def _blocks_past(tangent: Tangent, stiffness: np.ndarray, cutoff: float) -> tuple[np.ndarray, float]:
    """The blocks that undo more than this share of their own move, and the sum of the others' shares."""
    along, count, slack = tangent.along, 0, 0.0
    chosen = np.empty(len(along), np.int64)
    for b in range(len(along)):
        feedback = along[b] * stiffness[b]
        if feedback > cutoff:
            chosen[count] = b
            count += 1
        else:
            slack += feedback
    return chosen[:count], slack


@inner
def _stiff_blocks(tangent: Tangent, stiffness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The blocks to solve for, and the stiffest of them, which are worth a factor.

    Those left out could together undo only 0.3 of a move, even if they were collinear.
    """
    cutoff = 0.2
    stiff, slack = _blocks_past(tangent, stiffness, cutoff)
    stiffest = stiff
    while slack > 0.3:
        cutoff /= 3
        stiff, slack = _blocks_past(tangent, stiffness, cutoff)
    return stiff, stiffest


@lean_inner
def _to_dual(system: System, change: np.ndarray, out: np.ndarray) -> None:
    """The change of the stiff blocks' duals that gives this change of their weights."""
    starts, (direction, _, _, along, across) = system.starts, system.tangent
    for b in system.stiff:
        radial = dot(direction, change, starts[b], starts[b + 1])
        for e in range(starts[b], starts[b + 1]):
            out[e] = (change[e] - direction[e] * radial) / across[b] + direction[e] * radial / along[b]


@inner
def _conjugate_gradients(
    objective: Objective,
    system: System,
    factor: Factor,
    miss: np.ndarray,
    tolerance: float,
    most_iterations: int,
    solution: np.ndarray,
) -> bool:
    starts, step, size = system.starts, system.step, len(miss)
    residual, search, smoothed, image = miss.copy(), np.zeros(size), np.zeros(size), np.zeros(size)
    product, last_energy = np.zeros(size), np.inf
    for e in range(size):
        solution[e] = 0.0
    for _ in range(most_iterations):
        precondition(system, factor, residual, smoothed)
        energy = dot(residual, smoothed, 0, size)
        for e in range(size):
            search[e] = smoothed[e] + energy / last_energy * search[e]
        hessian_product(objective, objective.derivatives, search, system.wanted, product)
        _to_dual(system, search, image)
        bend = dot(search, image, 0, size) + step * dot(search, product, 0, size)
        if not (energy > 0 and bend > 0):
            return True
        length, last_energy, worst = energy / bend, energy, 0.0
        for b in system.stiff:
            for e in range(starts[b], starts[b + 1]):
                solution[e] += length * search[e]
                residual[e] -= length * (image[e] + step * product[e])
                worst = max(worst, abs(residual[e]))
        if worst <= tolerance:
            return True
    return False


@inner
def newton_step(
    objective: Objective,
    blocks: Blocks,
    tangent: Tangent,
    stiffness: np.ndarray,
    step: float,
    miss: np.ndarray,
    tolerance: float,
    failed_patience: float,
    effort: Effort,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The changes of the duals and of the stiff weights, and the new `failed_patience`.

    That is the most iterations in which the diagonal has failed. It is tried again once a factor costs more.
    """
    keep_small()
    starts, outputs, size = blocks.starts, len(objective.predictor), len(miss)
    (stiff, stiffest), wanted = _stiff_blocks(tangent, stiffness), np.zeros(size // outputs, np.bool_)
    for b in stiff:
        for e in range(starts[b], starts[b + 1]):
            wanted[e // outputs] = True
    by_output = np.empty(outputs)
    output_stiffness(objective, by_output)
    system = System(starts, tangent, stiffness, step, stiff, wanted, by_output)
    weight_change, dual_change = np.zeros(size), np.zeros(size)
    cost, solved = factor_cost(objective, len(stiffest)), False
    patience = int(min(cost, effort.gradients))
    if cost >= min(max(6, 2 * failed_patience), effort.gradients):
        solved = _conjugate_gradients(
            objective, system, no_factor(), miss, tolerance, patience, weight_change
        )
        failed_patience = failed_patience if solved else float(patience)
    if not solved and cost <= effort.gradients:
        factor = factorize(objective, System(starts, tangent, stiffness, step, stiffest, wanted, by_output))
        _conjugate_gradients(
            objective, system, factor, miss, tolerance, min(patience + 50, effort.gradients), weight_change
        )
    for j in range(len(wanted)):
        wanted[j] = True
    hessian_product(objective, objective.derivatives, weight_change, wanted, dual_change)
    for e in range(size):
        dual_change[e] = miss[e] - step * dual_change[e]
    _to_dual(system, weight_change, dual_change)
    return dual_change, weight_change, failed_patience
