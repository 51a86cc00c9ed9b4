"""Implicit steps from so small a start that the mirror map is a corner: zero until the dual is 1 or -1.

The active weights then solve a smooth problem, and its factor is updated as they come and go.
It serves columns that enter singly, for one output.
"""

from typing import NamedTuple

import numpy as np

from tacitfit._compiling import keep_small, lean_inner, lean_kernel
from tacitfit._families.loss import Derivatives
from tacitfit._sparse.step import cholesky
from tacitfit._sparse.step.objective import Objective, hessian_product, to_weights, value_at
from tacitfit._sparse.step.pruning import confirm, prune
from tacitfit._sparse.step.vectors import plain_int

_TOLERANCE = 1e-3
"""In the duals. One step's own error is far larger."""
_TIE = 1e-9
"""Columns whose duals are this close are duplicates, and enter together."""
_MOST_IDLE = 4
"""Iterations without progress, after which only rounding is left."""
_MOST_HALVINGS = 60
MOST_COLUMNS = 4000
"""In a working set. The factor is a square of this side."""


class Workspace(NamedTuple):
    members: np.ndarray
    """The active columns, in the factor's order. The free ones come first."""
    upper: np.ndarray
    frozen: Derivatives
    """Where the factor's Hessian is taken."""
    status: np.ndarray
    """The factor's size, and how many iterations it has served."""
    masks: np.ndarray
    vectors: np.ndarray
    spare_members: np.ndarray
    spare_upper: np.ndarray


class ActiveFactor(NamedTuple):
    """What a fold keeps between rounds. It only saves work: `advance` fits it to the weights that it gets."""

    members: np.ndarray
    upper: np.ndarray
    frozen: Derivatives
    status: np.ndarray

    @classmethod
    def empty(cls, objective: Objective) -> "ActiveFactor":
        frozen = objective.loss.new_derivatives()
        return cls(np.empty((2, 0), np.int64), np.empty((2, 0, 0)), frozen, np.array([0.0, np.inf]))

    def with_room(self, count: int) -> "ActiveFactor":
        if count <= self.members.shape[1]:
            return self
        size, room = int(self.status[0]), min(count + count // 2, MOST_COLUMNS)
        members, upper = np.empty((2, room), np.int64), np.empty((2, room, room))
        members[0, :size], upper[0, :size, :size] = self.members[0, :size], self.upper[0, :size, :size]
        # A round that is redone starts from the old factor, which must keep the Hessian that it was made of.
        return ActiveFactor(members, upper, Derivatives(*map(np.copy, self.frozen)), self.status.copy())

    def workspace(self, objective: Objective, is_quadratic: bool) -> Workspace:
        (members, upper, frozen, status), count = self, len(objective.columns.scale)
        scratch = np.empty((3, count), bool), np.zeros((8, count)), members[1], upper[1]
        return Workspace(
            members[0], upper[0], objective.derivatives if is_quadratic else frozen, status, *scratch
        )


@lean_inner
def _enter(objective: Objective, space: Workspace, size: int, column: int) -> None:
    keep_small()
    members, active, probe, product, entries = (
        space.members,
        space.masks[0],
        space.vectors[0],
        space.vectors[1],
        space.vectors[2],
    )
    members[size], active[column], probe[column] = column, True, 1.0
    hessian_product(objective, space.frozen, probe, active, product)
    probe[column] = 0.0
    for a in range(size + 1):
        entries[a] = product[members[a]]
    cholesky.append(space.upper, size, entries)


@lean_inner
def newton_move(
    space: Workspace, size: int, free: int, miss: np.ndarray, sign: np.ndarray, weights: np.ndarray
) -> int:
    """Take Newton's step, dropping each weight that reaches zero on the way. Returns how many are left."""
    keep_small()
    members, upper, active, change = space.members, space.upper, space.masks[0], space.vectors[2]
    while True:
        for a in range(size):
            change[a] = miss[a]
        cholesky.forward(upper, plain_int(0), size, change)
        cholesky.backward(upper, size, change)
        length, leaving = 1.0, plain_int(-1)
        for a in range(free, size):
            j = members[a]
            if sign[j] * (weights[j] + length * change[a]) < 0 and sign[j] * change[a] < 0:
                length, leaving = max(-weights[j] / change[a], 0.0), a
        for a in range(size):
            weights[members[a]] += length * change[a]
            miss[a] *= 1 - length
        if leaving < 0:
            return size
        weights[members[leaving]], active[members[leaving]] = 0.0, False
        cholesky.remove(upper, size, leaving)
        size -= 1
        for a in range(leaving, size):
            members[a], miss[a] = members[a + 1], miss[a + 1]


@lean_kernel
def advance(
    objective: Objective,
    space: Workspace,
    free: int,
    positive: bool,
    is_quadratic: bool,
    times: np.ndarray,
    dual: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    measures: np.ndarray,
    residual_sum: np.ndarray,
) -> None:
    """Step `dual` and `weights` in place from the first of `times` through the others.

    Each step writes its pruned and its own weights to `points`, and its loss and curvature to `measures`.
    """
    keep_small()
    members, active, every, frozen, now = (
        space.members,
        space.masks[0],
        space.masks[1],
        space.frozen,
        objective.derivatives,
    )
    gradient, sign, miss, excess, before = (
        space.vectors[3],
        space.vectors[4],
        space.vectors[5],
        space.vectors[6],
        space.vectors[7],
    )
    count, size, batch, age = len(weights), plain_int(space.status[0]), 2, space.status[1]
    for j in range(count):
        every[j] = True
    loss = value_at(objective, weights)
    to_weights(objective, now.residual, every, gradient)
    for j in range(free, count):  # a column that joins a little late is past the corner
        dual[j] = min(dual[j] if positive else max(dual[j], -1.0), 1.0)
    for t in range(len(times) - 1):
        step, least, idle = times[t + 1] - times[t], np.inf, 0
        for iteration in range(100 + 10 * count):
            # A new factor is made once the iterations on the old one have cost about as much.
            is_stale = age * (size + count) > size * size / 4 or age == np.inf
            if is_stale:
                for i in range(now.curvature.shape[1]):
                    frozen.curvature[0, i] = now.curvature[0, i]
                    for row in range(len(now.coupling)):
                        frozen.coupling[row, i] = now.coupling[row, i]
                size, age = plain_int(0), 0.0
            if is_stale or t + iteration == 0:
                for j in range(count):
                    active[j], sign[j] = False, 0.0 if j < free else 1.0 if weights[j] > 0 else -1.0
                for a in range(size):
                    active[members[a]] = True
                    if a >= free and weights[members[a]] == 0:  # it entered in steps that are being redone
                        size, active[members[a]] = plain_int(a), False
                        break
                for j in range(count):
                    if (j < free or weights[j] != 0) and not active[j]:
                        _enter(objective, space, size, j)
                        size += 1
            worst, top, energy = 0.0, 0.0, step * loss
            for j in range(count):
                goal, before[j] = dual[j] + step * gradient[j], weights[j]
                excess[j] = 0.0 if active[j] else (goal if positive else abs(goal)) - 1
                worst, top = max(worst, abs(goal - sign[j]) if active[j] else 0.0), max(top, excess[j])
                energy += (sign[j] - dual[j]) * weights[j]
            idle, least = 0 if energy < least else idle + 1, min(least, energy)
            if (
                top <= _TOLERANCE and worst <= (_TOLERANCE if iteration else 1e-6 * _TOLERANCE)
            ) or idle > _MOST_IDLE:
                break
            previous = size
            while top > _TOLERANCE and size < previous + batch:
                bar, top = top * (1 - _TIE), 0.0
                for j in range(count):
                    if excess[j] >= bar:
                        sign[j], excess[j] = 1.0 if dual[j] + step * gradient[j] > 0 else -1.0, 0.0
                        _enter(objective, space, size, j)
                        size += 1
                    top = max(top, excess[j])
            for a in range(size):
                miss[a] = gradient[members[a]] + (dual[members[a]] - sign[members[a]]) / step
            entered, size, stayed = size - previous, newton_move(space, size, free, miss, sign, weights), 0
            for j in range(count):
                stayed += before[j] == 0 and weights[j] != 0
            if entered:  # of collinear columns, most that look due leave again
                batch = max(2 * stayed if stayed >= entered else stayed, 1)
            loss, age = value_at(objective, weights), age + (not is_quadratic)
            for halving in range(0 if is_quadratic else _MOST_HALVINGS + 1):
                reached = step * loss
                for j in range(free, count):
                    reached += abs(weights[j]) - dual[j] * weights[j]
                if reached <= energy + 1e-13 * (abs(energy) + step):
                    break
                for j in range(count):  # where the loss is flat, Newton's step can be infinite
                    weights[j] = (weights[j] + before[j]) / 2 if halving < _MOST_HALVINGS else before[j]
                loss, age = value_at(objective, weights), np.inf
            to_weights(objective, now.residual, every, gradient)
        curvature = 0.0
        for i in range(residual_sum.shape[1]):
            residual_sum[0, i] += step * now.residual[0, i]
            curvature += now.curvature[0, i]
        for j in range(count):
            goal = min(dual[j] + step * gradient[j], 1.0)
            dual[j] = sign[j] if active[j] else goal if positive else max(goal, -1.0)
            points[0, t, j] = points[1, t, j] = weights[j]
        measures[0, t], measures[1, t] = max(loss, 0.0), 1.0 if is_quadratic else curvature
        prune(space, size, free, times[t + 1], points[0, t])
        if not is_quadratic:
            confirm(objective, space, 1 / times[t + 1], weights, points[0, t])
    space.status[0], space.status[1] = size, age
