"""One implicit time step on a working set: solve dual = base - step * gradient(mirror map(dual)).

Its solution minimizes a strictly convex function of the weights, so Newton's method with a line
search on that function finds it.
"""

import math

import numpy as np

from tacitfit._compiling import inner, keep_small, kernel, lean_inner
from tacitfit._sparse.step.blocks import Blocks, Limits, first_to_vanish, linearize, move, radius_in
from tacitfit._sparse.step.mirror_map import MirrorMap, knee, radius_below, radius_of
from tacitfit._sparse.step.newton_system import Effort, newton_step
from tacitfit._sparse.step.objective import Objective, to_weights, value_at

_MOST_HALVINGS = 30


@inner
def _hessian_diagonal(objective: Objective, out: np.ndarray) -> float:
    """Write one value per column, averaged over outputs. Return that of a column of ones."""
    if objective.is_gram:
        for j in range(len(out)):
            out[j] = objective.columns.dense[j, j]
        return 1.0
    curvature = objective.derivatives.curvature
    mean = np.zeros(curvature.shape[1])
    for k in range(len(curvature)):
        for i in range(len(mean)):
            mean[i] += curvature[k, i] / len(curvature)
    (centre, scale, dense, data, indices, indptr), level = objective.columns, mean.sum()
    for j in range(len(out)):
        squares, middle = 0.0, centre[j]
        if len(indptr):
            for at in range(indptr[j], indptr[j + 1]):
                squares += mean[indices[at]] * data[at] * (data[at] - 2 * middle)
            squares += level * middle * middle
        else:
            for i in range(len(mean)):
                squares += mean[i] * (dense[j, i] - middle) * (dense[j, i] - middle)
        out[j] = squares * scale[j] * scale[j]
    return level


@inner
def _limits(
    mirror_map: MirrorMap, blocks: Blocks, diagonal: np.ndarray, outputs: int, step: float, inactive: float
) -> Limits:
    starts, count = blocks.starts, len(blocks.starts) - 1
    stiffness, knees, knee_radii = np.empty(count), np.empty(count), np.empty(count)
    last, last_knee, last_radius = 0.0, 0.0, 0.0
    for b in range(count):
        begin, end = starts[b], starts[b + 1]
        curvature = 1e-150
        for e in range(begin, end):
            curvature += diagonal[e // outputs if outputs > 1 else e]
        stiffness[b] = step * curvature / (end - begin)
        felt = stiffness[b] / math.sqrt(end - begin)
        if abs(felt - last) > 0.2 * felt:  # a rough knee will do, and most blocks share one
            last, last_knee = felt, knee(mirror_map, felt)
            last_radius = min(radius_of(mirror_map, last_knee), 1 - 1e-12 if mirror_map.power else np.inf)
        knees[b], knee_radii[b] = last_knee, last_radius
    return Limits(stiffness, knees, knee_radii, min(radius_below(mirror_map, inactive), 1 - 1e-12))


@lean_inner
def _miss(
    mirror_map: MirrorMap,
    blocks: Blocks,
    limits: Limits,
    goal: np.ndarray,
    dual: np.ndarray,
    weights: np.ndarray,
    miss: np.ndarray,
) -> float:
    """Write goal - dual and return its largest size. Blocks that stay inactive just move to their goal."""
    starts, knee_radii, worst = blocks.starts, limits.knee_radius, 0.0
    for b in range(len(starts) - 1):
        begin, end = starts[b], starts[b + 1]
        stays = b >= blocks.free and radius_in(mirror_map, goal, begin, end) < min(
            limits.inactive_radius, knee_radii[b]
        )
        for e in range(begin, end):
            stays = stays and weights[e] == 0
        for e in range(begin, end):
            if stays:
                dual[e] = goal[e]
            miss[e] = goal[e] - dual[e]
            worst = max(worst, abs(miss[e]))
    return worst


@kernel
def implicit_step(
    objective: Objective,
    mirror_map: MirrorMap,
    blocks: Blocks,
    base: np.ndarray,
    step: float,
    dual: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
    inactive: float,
    failed_patience: float,
    effort: Effort,
) -> tuple[float, float, float]:
    """Move the guess (dual, weights) in place to within `tolerance`, and return the rest of its Point.

    Weights under `inactive` stay zero.
    """
    keep_small()
    size, outputs = len(dual), len(objective.predictor)
    diagonal, every_column = np.empty(size // outputs), np.ones(size // outputs, np.bool_)
    value_at(objective, weights)
    curvature = _hessian_diagonal(objective, diagonal)
    limits = _limits(mirror_map, blocks, diagonal, outputs, step, inactive)
    goal, miss, change = np.empty(size), np.empty(size), np.empty(size)
    new_dual, new_weights = np.empty(size), np.empty(size)
    # The first move is by nothing: it puts the guess on the mirror map and prices it.
    dual_change, weight_change = np.zeros(size), np.zeros(size)
    tangent = linearize(mirror_map, blocks, limits, dual, weights)
    best, loss = np.inf, 0.0
    for iteration in range(effort.newton + 1):
        length, accepted = 1.0, False
        for _ in range(_MOST_HALVINGS):
            for e in range(size):
                change[e] = length * dual_change[e]
                new_dual[e], new_weights[e] = dual[e], weights[e] + length * weight_change[e]
            energy, magnitude = move(mirror_map, blocks, limits, tangent, base, new_dual, change, new_weights)
            new_loss = value_at(objective, new_weights)
            rounding = 1e-14 * (magnitude + step * (abs(new_loss) + objective.null_loss))
            accepted = energy + step * new_loss <= best + rounding
            if accepted:
                loss, best = new_loss, energy + step * new_loss
                for e in range(size):
                    dual[e], weights[e] = new_dual[e], new_weights[e]
                break
            # Halving alone would only creep towards a weight that is leaving, and never drop it.
            corner = first_to_vanish(mirror_map, blocks, limits, tangent, dual_change)
            length = max(length / 2, corner) if length > corner else length / 2
        if not accepted:
            value_at(objective, weights)
            break
        to_weights(objective, objective.derivatives.residual, every_column, goal)
        for e in range(size):
            goal[e] = base[e] + step * goal[e]
        worst = _miss(mirror_map, blocks, limits, goal, dual, weights, miss)
        if worst <= (tolerance if iteration else 1e-6 * tolerance) or iteration == effort.newton:
            break
        tangent = linearize(mirror_map, blocks, limits, dual, weights)
        dual_change, weight_change, failed_patience = newton_step(
            objective, blocks, tangent, limits.stiffness, step, miss, 0.03 * worst, failed_patience, effort
        )
    return max(loss, 0.0), curvature, failed_patience
