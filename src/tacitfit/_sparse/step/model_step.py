"""One backward Euler step on a quadratic model, by turns along the blocks' directions and across them.

Along them it is non-negative least squares for the blocks' lengths, once the mirror map is linearized. Across
them it is a ridge regression with a penalty for each block, as in iteratively reweighted least squares.
"""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import keep_small, lean_inner
from tacitfit._sparse.step import cholesky
from tacitfit._sparse.step.active_set import Workspace, newton_move
from tacitfit._sparse.step.mirror_map import MirrorMap, tangent_at
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.quadratic_model import QuadraticModel, move
from tacitfit._sparse.step.vectors import add_multiple, plain_int

_ENTERS = 1e-3
"""By how much a block's dual must be past the mirror map."""
_TIE = 1e-9
"""Blocks that are pulled this nearly alike are duplicates, and enter together."""
_TOLERANCE, _MOST_TURNS = 0.02, 2
"""The miss of a dual that ends the turns. What is left stays in the duals, and the next step works it off."""


class Flow(NamedTuple):
    """The mirror map on the columns that are not free."""

    mirror_map: MirrorMap
    is_corner: bool
    least_radius: float
    """Weights below it are too small to matter."""
    entry_radius: float
    """Past it, a block belongs in the model."""
    gradient: float
    """How fast the largest dual rises at first."""


class Space(NamedTuple):
    """Scratch arrays. The first three serve any model on a working set."""

    every: np.ndarray
    flat: np.ndarray
    """Each row is as long as the weights. The first is minus the gradient."""
    lapack: np.ndarray
    active: Workspace
    along: np.ndarray = np.empty((0, 0))
    """The Hessian between the blocks' directions."""
    tables: np.ndarray = np.empty((0, 0, 0))
    """Each is (outputs, columns)."""
    lines: np.ndarray = np.empty((0, 0))

    @classmethod
    def of(cls, objective: Objective) -> "Space":
        count, none, square = len(objective.columns.scale), np.empty(0, np.int64), np.empty((0, 0))
        scratch = np.empty(0), np.empty((3, count), bool), np.empty((3, count))
        active = Workspace(none, square, objective.derivatives, *scratch, none, square)
        flat = np.empty((3, count * len(objective.predictor)))
        return cls(np.ones(count, bool), flat, cholesky.lapack_arguments(), active)

    def sized(self, model: QuadraticModel) -> "Space":
        count, blocks, outputs = len(model.columns), len(model.starts) - 1, len(self.active.frozen.residual)
        members, uppers = np.empty((2, count), np.int64), np.empty((2, count, count))
        active = Workspace(members[0], uppers[0], *self.active[2:6], members[1], uppers[1])
        return Space(
            *self[:3], active, np.empty((blocks, blocks)), np.empty((7, outputs, count)), np.empty((8, count))
        )


@lean_inner
def _linearize(
    model: QuadraticModel,
    flow: Flow,
    space: Space,
    step: float,
    dual: np.ndarray,
    weights: np.ndarray,
    pull: np.ndarray,
) -> float:
    """Write each block's direction, length and tangent to the mirror map. Return the duals' largest miss."""
    keep_small()
    direction, lines, starts, worst = space.tables[0], space.lines, model.starts, 0.0
    lengths, excess, bends, intercepts, outputs = lines[0], lines[1], lines[2], lines[3], len(weights)
    for b in range(len(starts) - 1):
        length, reach, radius, stiffness = 0.0, 0.0, 0.0, 1e-150
        for k in range(outputs):
            for j in range(starts[b], starts[b + 1]):
                goal = direction[k, j] = dual[k, j] + step * pull[k, j]
                length, reach = length + weights[k, j] * weights[k, j], reach + goal * goal
                radius += goal * weights[k, j]
                stiffness += step * model.hessians[min(k, len(model.hessians) - 1), j, j]
        length, reach = math.sqrt(length), math.sqrt(reach)
        root_size = math.sqrt(outputs * (starts[b + 1] - starts[b]))
        radius = (
            direction[0, b] if flow.mirror_map.positive else radius / length if length else reach
        ) / root_size
        for k in range(outputs):
            for j in range(starts[b], starts[b + 1]):
                unit = weights[k, j] / length if length else direction[k, j] / (reach + 1e-300)
                direction[k, j] = 1.0 if flow.mirror_map.positive else unit
        stiffness /= root_size * root_size * root_size
        goal, intercept, bend = radius + stiffness * length, 1.0, 0.0
        if not flow.is_corner:
            touch, weight, slope = tangent_at(flow.mirror_map, stiffness, goal, flow.least_radius)
            intercept, bend = touch - weight / slope, 1 / slope
        lengths[b], intercepts[b], bends[b] = length, root_size * intercept, root_size * bend / step
        excess[b] = root_size * (radius - intercept - bend * length) / step
        space.active.masks[0, b] = length > 0 or (excess[b] > 0 and bend > stiffness)
        miss = (radius - intercept - bend * length) / (1 + bend / stiffness)
        worst = max(worst, min(abs(miss), stiffness * length) if miss < 0 else miss)
    return worst


@lean_inner
def _along_block(model: QuadraticModel, space: Space, b: int) -> None:
    """Write a row of the Hessian between the blocks' directions."""
    direction, starts, count = space.tables[0], model.starts, len(model.columns)
    row = space.along[b] if len(space.along) == count else space.lines[7]
    for j in range(count):
        row[j] = 0.0
    for k in range(len(direction)):
        own = direction[k]
        for i in range(starts[b], starts[b + 1]):
            source, factor = model.hessians[min(k, len(model.hessians) - 1), i], own[i]
            for j in range(count):
                row[j] += factor * source[j] * own[j]
    for other in range(len(space.along) if len(space.along) < count else 0):
        total = 0.0
        for j in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
            total += row[j]
        space.along[b, other] = total


@lean_inner
def _fit_lengths(model: QuadraticModel, space: Space, step: float) -> int:
    """Lawson and Hanson's active set method, from the present lengths. Returns how many are positive."""
    keep_small()
    along, active, lines, zero = space.along, space.active, space.lines, plain_int(0)
    lengths, excess, bends, before, miss, signs = lines[0], lines[1], lines[2], lines[4], lines[5], lines[6]
    members, is_active, count, size, batch = active.members, active.masks[0], len(along), zero, 2
    for b in range(count):
        signs[b] = 1.0
        if is_active[b]:
            _along_block(model, space, plain_int(b))
            members[size] = b
            size += 1
    cholesky.factorize(along, bends, members, size, active.upper, space.lapack)
    for iteration in range(2 * count + 2):
        top, previous = 0.0, size
        for b in range(count):
            before[b], top = lengths[b], top if is_active[b] else max(top, excess[b])
        if iteration and top * step <= _ENTERS:
            break
        while iteration and top * step > _ENTERS and size < previous + batch:
            bar, top = top * (1 - _TIE), 0.0
            for b in range(count):
                if not is_active[b] and excess[b] >= bar:
                    members[size], is_active[b] = b, True
                    _along_block(model, space, plain_int(b))
                    for a in range(size + 1):
                        miss[a] = along[b, members[a]]
                    miss[size] += bends[b]
                    cholesky.append(active.upper, size, miss)
                    size += 1
                top = top if is_active[b] else max(top, excess[b])
        for a in range(size):
            miss[a] = excess[members[a]]
        entered, size, stayed = size - previous, newton_move(active, size, zero, miss, signs, lengths), 0
        for b in range(count):
            if lengths[b] != before[b]:
                add_multiple(excess, before[b] - lengths[b], along[b], zero, count)
                excess[b] += (before[b] - lengths[b]) * bends[b]
                stayed += before[b] == 0
        if entered and not stayed and batch == 1:
            break
        if entered:  # of collinear columns, most that look due leave again
            batch = max(2 * stayed if stayed >= entered else stayed, 1)
    return size


@lean_inner
def _ridge(
    model: QuadraticModel,
    space: Space,
    penalties: np.ndarray,
    step: float,
    dual: np.ndarray,
    weights: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Solve for the columns that have a penalty, which is their dual over their weight."""
    keep_small()
    change, extra, line, size = space.tables[1], space.lines[4], space.lines[5], plain_int(0)
    members, upper = space.active.members, space.active.upper
    for j in range(len(penalties)):
        extra[j] = penalties[j] / step
        if penalties[j]:
            members[size] = j
            size += 1
    for k in range(len(weights)):
        if k < len(model.hessians):
            cholesky.factorize(model.hessians[k], extra, members, size, upper, space.lapack)
        for a in range(size):
            j = members[a]
            line[a] = pull[k, j] + dual[k, j] / step - extra[j] * weights[k, j]
        cholesky.forward(upper, plain_int(0), size, line)
        cholesky.backward(upper, size, line)
        for j in range(len(penalties)):
            change[k, j] = 0.0
        for a in range(size):
            change[k, members[a]] = line[a]
    move(model, change, weights, pull)


@lean_inner
def step_on_model(
    model: QuadraticModel,
    flow: Flow,
    space: Space,
    step: float,
    dual: np.ndarray,
    weights: np.ndarray,
    pull: np.ndarray,
) -> int:
    """Move `weights` and `pull`, which is minus the gradient, to the end of a step that starts at `dual`.

    All are (outputs, columns). Returns how many blocks are active.
    """
    keep_small()
    direction, change, starts, size = space.tables[0], space.tables[1], model.starts, plain_int(0)
    lengths, bends, intercepts, penalties = space.lines[0], space.lines[2], space.lines[3], space.lines[7]
    for turn in range(_MOST_TURNS):
        if _linearize(model, flow, space, step, dual, weights, pull) < _TOLERANCE and turn:
            break
        before = 0
        for b in range(len(starts) - 1):
            before += lengths[b] > 0
        size = _fit_lengths(model, space, step)
        for b in range(len(starts) - 1):
            for j in range(starts[b], starts[b + 1]):
                penalties[j] = max(intercepts[b], 0.0) / lengths[b] + step * bends[b] if lengths[b] else 0.0
                for k in range(len(weights)):
                    change[k, j] = lengths[b] * direction[k, j] - weights[k, j]
        move(model, change, weights, pull)
        if weights.size >= len(starts):  # a block of one weight has no direction across it
            _ridge(model, space, penalties, step, dual, weights, pull)
        if size <= before:  # only a block that enters has a direction that is a guess
            break
    return size
