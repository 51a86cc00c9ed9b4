"""Implicit steps of any loss by the proximal Newton method: each is solved on a quadratic model of it."""

import math

import numpy as np

from tacitfit._compiling import keep_small, lean_inner, lean_kernel
from tacitfit._sparse.step.blocks import Blocks, radius_in
from tacitfit._sparse.step.model_step import Flow, Space, step_on_model
from tacitfit._sparse.step.objective import Objective, hessian_product, to_weights, value_at
from tacitfit._sparse.step.pruning import confirm, prune
from tacitfit._sparse.step.quadratic_model import QuadraticModel, expand, reduce
from tacitfit._sparse.step.vectors import add_multiple, dot, plain_int

CURRENT, STALE, TOO_SMALL = range(3)
"""What `advance` says of its model."""

_TOLERANCE = 0.1
"""By how much the model may miss a dual. The next step starts from the true gradient."""
_NEGLIGIBLE_GAIN = 1e-4
"""An iteration that lowers the loss by under this share of it is the step's last."""
_LATENESS = 0.03
"""By how much the dual of a block that the model leaves out may overshoot, even if the model is exact."""
_MOST_ITERATIONS, _MOST_HALVINGS = 3, 60
_FOR_CLASSES = 0.02, 5
"""The tolerance and iterations there. Ordered classes move together, and a Hessian for each would lag."""
_MOST_GROWTH = 0.5
"""Of all the weights at once. Where classes separate, Newton's step along them can be infinite."""
_MOST_RISE = 0.05
"""An exact step never raises the loss. An iteration may, by this share, to undo one that went too far."""
_MOST_DRIFT = 0.5
"""The share by which the rows' curvature may change before the model is made again."""
_LEAST_BEND = 0.25
"""The same for the curvature along a step, over the model's. A few heavy rows can hide the others' drift."""


@lean_kernel
def measure(objective: Objective, space: Space, weights: np.ndarray) -> float:
    """Return the loss, and leave minus its gradient in `space`."""
    loss = value_at(objective, weights)
    to_weights(objective, objective.derivatives.residual, space.every, space.flat[0])
    return loss


@lean_inner
def _drift(held: np.ndarray, curvature: np.ndarray) -> float:
    gap, total = 0.0, 1e-300
    for k in range(len(held)):
        for i in range(held.shape[1]):
            gap, total = gap + abs(held[k, i] - curvature[k, i]), total + held[k, i]
    return gap / total


@lean_inner
def _centre(table: np.ndarray) -> None:
    """Classes' weights and duals sum to zero, which a model that uncouples the classes does not know."""
    keep_small()
    for j in range(table.shape[1]):
        mean = 0.0
        for k in range(len(table)):
            mean += table[k, j] / len(table)
        for k in range(len(table)):
            table[k, j] -= mean


@lean_inner
def _iterate(
    objective: Objective,
    model: QuadraticModel,
    flow: Flow,
    space: Space,
    step: float,
    flat_dual: np.ndarray,
    flat_weights: np.ndarray,
    loss: float,
) -> tuple[float, float, int, bool]:
    """Move the weights to the model's solution, or part of the way if the loss is far above the model there.

    Returns the new loss, the model's largest miss of a dual (infinite if cut short), its active blocks, and
    whether the loss bent far less than the model.
    """
    keep_small()
    tables, gradient, flat_change, before = space.tables, space.flat[0], space.flat[1], space.flat[2]
    dual, weights, pull, true_pull, change = tables[2], tables[3], tables[4], tables[5], tables[6]
    (outputs, count), zero = weights.shape, plain_int(0)
    decrement = reduce(model, gradient, true_pull)
    for k in range(outputs):
        for j in range(count):
            e = model.columns[j] * outputs + k
            dual[k, j], weights[k, j], pull[k, j] = flat_dual[e], flat_weights[e], true_pull[k, j]
    active = step_on_model(model, flow, space, step, dual, weights, pull)
    for k in range(outputs):
        for j in range(count):
            change[k, j] = weights[k, j] - flat_weights[model.columns[j] * outputs + k]
            decrement += change[k, j] * (true_pull[k, j] - pull[k, j])
    if outputs > 1 and objective.loss.hessian:
        _centre(weights)
        _centre(pull)
        for k in range(outputs):
            for j in range(count):
                change[k, j] = weights[k, j] - flat_weights[model.columns[j] * outputs + k]
    expand(model, gradient, change, flat_change)
    slope = dot(gradient, flat_change, zero, len(gradient))
    allowed, length, reached = 0.9 * decrement - slope, 1.0, loss
    for e in range(len(gradient)):
        before[e] = flat_weights[e]
    for halving in range(_MOST_HALVINGS + 1):
        for e in range(len(gradient)):  # where the loss is flat, Newton's step can be infinite
            flat_weights[e] = before[e] + length * flat_change[e] if halving < _MOST_HALVINGS else before[e]
        reached = value_at(objective, flat_weights)
        if objective.is_gram or reached - loss <= min(length * allowed + 1e-12 * loss, _MOST_RISE * loss):
            break
        length /= 2
    to_weights(objective, objective.derivatives.residual, space.every, gradient)
    bend = slope - dot(gradient, flat_change, zero, len(gradient))
    is_too_stiff = not objective.is_gram and bend < _LEAST_BEND * decrement - 1e-14 * loss
    reduce(model, gradient, true_pull)
    worst = 0.0
    for b in range(len(model.starts) - 1):
        miss = 0.0
        for k in range(outputs):
            for j in range(model.starts[b], model.starts[b + 1]):
                miss += (true_pull[k, j] - pull[k, j]) * (true_pull[k, j] - pull[k, j])
        worst = max(worst, miss / (outputs * (model.starts[b + 1] - model.starts[b])))
    return reached, step * math.sqrt(worst) if length == 1 else np.inf, active, is_too_stiff


@lean_inner
def _sharpen(objective: Objective, space: Space, weights: np.ndarray, loss: float) -> float:
    """Scale all the weights by Newton's step along them, and return the loss.

    Ordered classes sharpen together. That bends the loss little, which a Hessian for each class cannot know.
    """
    keep_small()
    gradient, bent, zero = space.flat[0], space.flat[1], plain_int(0)
    cost = 0.0  # of the weights, which at a corner grows in proportion to them
    for k in range(len(space.tables[3])):
        cost += dot(space.tables[3, k], space.tables[4, k], zero, space.tables.shape[2])
    slope = dot(gradient, weights, zero, len(weights)) - cost
    if slope < _NEGLIGIBLE_GAIN * loss:
        return loss
    hessian_product(objective, objective.derivatives, weights, space.every, bent)
    growth = min(slope / (dot(bent, weights, zero, len(weights)) + 1e-300), _MOST_GROWTH)
    if growth * slope < _NEGLIGIBLE_GAIN * loss:
        return loss
    add_multiple(weights, growth, weights, zero, len(weights))
    loss = value_at(objective, weights)
    to_weights(objective, objective.derivatives.residual, space.every, gradient)
    return loss


@lean_inner
def _end_duals(
    model: QuadraticModel, flow: Flow, space: Space, blocks: Blocks, step: float, dual: np.ndarray
) -> float:
    """Write the duals at the step's end to `space`, and return how overdue a block outside it is."""
    keep_small()
    pull, gradient, goal, due = space.tables[4], space.flat[0], space.flat[1], flow.entry_radius
    (outputs, count), j, largest = pull.shape, plain_int(0), -np.inf
    for b in range(blocks.free, len(blocks.starts) - 1):
        begin, end = blocks.starts[b], blocks.starts[b + 1]
        is_covered = j < count and model.columns[j] * outputs == begin
        for e in range(begin, end):
            slope = pull[(e - begin) % outputs, j + (e - begin) // outputs] if is_covered else gradient[e]
            goal[e] = dual[e] + step * slope
        radius = radius_in(flow.mirror_map, goal, begin, end)
        if is_covered:  # a corner's duals overshoot it by what the turns left undone
            j, due = j + (end - begin) // outputs, max(due, radius) if flow.is_corner else due
        else:
            largest = max(largest, radius)
    return largest - due


@lean_inner
def _without_stand_ins(
    objective: Objective,
    model: QuadraticModel,
    space: Space,
    active: int,
    time: float,
    weights: np.ndarray,
    pruned: np.ndarray,
) -> None:
    keep_small()
    signs, change, lengths, flat_change, still = (
        space.tables[0, 0],
        space.tables[6],
        space.lines[0],
        space.flat[1],
        space.flat[2],
    )
    prune(space.active, active, plain_int(0), time, lengths)
    for j in range(len(signs)):
        change[0, j] = lengths[j] * signs[j] - weights[model.columns[j]]
    for e in range(len(still)):
        still[e] = 0.0
    expand(model, still, change, flat_change)
    add_multiple(pruned, 1.0, flat_change, plain_int(0), len(pruned))
    if not objective.is_gram:
        confirm(objective, space.active, 1 / time, weights, pruned)


@lean_kernel
def advance(
    objective: Objective,
    model: QuadraticModel,
    flow: Flow,
    space: Space,
    blocks: Blocks,
    first: int,
    loss: float,
    times: np.ndarray,
    dual: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    measures: np.ndarray,
    residual_sum: np.ndarray,
) -> tuple[int, int, float]:
    """Step in place from the time `first`, as `active_set.advance` does, for as long as the model serves.

    `space` must hold the gradient at `weights`. Returns the time reached, the model's state, and the loss.
    """
    keep_small()
    now, (outputs, rows), zero = objective.derivatives, residual_sum.shape, plain_int(0)
    is_softmax = outputs > 1 and objective.loss.hessian != 0
    tolerance, most = _FOR_CLASSES if is_softmax else (_TOLERANCE, _MOST_ITERATIONS)
    for t in range(first, len(times) - 1):
        step, miss, active, is_too_stiff = times[t + 1] - times[t], 0.0, zero, False
        for _ in range(most):
            before = loss
            loss, miss, active, is_too_stiff = _iterate(
                objective, model, flow, space, step, dual, weights, loss
            )
            if is_softmax and flow.is_corner and is_too_stiff and miss < np.inf:
                loss = _sharpen(objective, space, weights, loss)
            if miss < tolerance * min(times[t + 1] * flow.gradient, 1.0):
                break
            if miss < np.inf and abs(before - loss) < _NEGLIGIBLE_GAIN * loss:
                break
        if _end_duals(model, flow, space, blocks, step, dual) > min(_LATENESS + miss, _TOLERANCE):
            return t, TOO_SMALL, loss
        for e in range(len(dual)):
            points[0, t, e] = points[1, t, e] = weights[e]
            dual[e] = space.flat[1, e] if e >= blocks.free else 0.0
        curvature = 0.0
        for k in range(outputs):
            add_multiple(residual_sum[k], step, now.residual[k], zero, rows)
            for i in range(rows):
                curvature += now.curvature[k, i]
        measures[0, t], measures[1, t] = max(loss, 0.0), 1.0 if objective.is_gram else curvature / outputs
        if flow.is_corner and outputs * len(model.columns) < len(model.starts) and miss < np.inf:
            _without_stand_ins(objective, model, space, active, times[t + 1], weights, points[0, t])
        if miss == np.inf or is_too_stiff or _drift(model.curvature, now.curvature) > _MOST_DRIFT:
            return t + 1, STALE, loss
    return len(times) - 1, CURRENT, loss
