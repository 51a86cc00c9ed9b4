"""Dropping a column that entered early as a stand-in, once the column that it stood in for is active.

The flow keeps it for as long as its weight keeps its sign. Only the reported point loses it.
"""

from typing import Any

import numpy as np

from tacitfit._compiling import keep_small, lean_inner
from tacitfit._sparse.step import cholesky
from tacitfit._sparse.step.objective import Objective, to_weights, value_at
from tacitfit._sparse.step.vectors import dot

_REDUNDANT = 0.5
"""A column is pruned if, left out, it would be pulled by less than this share of what enters one now."""
_DUPLICATE = 1e9
"""The inflation of a column's variance at which others repeat it. Duplicates keep their equal shares."""


@lean_inner
def prune(space: Any, size: int, free: int, time: float, weights: np.ndarray) -> None:
    """Drop the least useful weights one by one, and let the others take up their work."""
    keep_small()
    members, upper, column = space.spare_members, space.upper, space.vectors[1]
    whole, least = size, _REDUNDANT / time
    for a in range(size):
        members[a] = space.members[a]
    a = size - 1
    while a >= free:
        weight, variance = weights[members[a]], 0.0
        for i in range(a + 1):
            variance += upper[i, a] * upper[i, a]
        for i in range(size):
            column[i] = 1.0 if i == a else 0.0
        cholesky.forward(upper, a, size, column)
        spread = dot(column, column, a, size)
        is_duplicate = spread * variance > _DUPLICATE
        if weight * weight / spread * variance < least * least and not is_duplicate:
            cholesky.backward(upper, size, column)
            flips = False
            for i in range(free, size):
                flips |= i != a and weight * column[i] / spread / weights[members[i]] >= 1
            if not flips:
                for i in range(size):
                    weights[members[i]] -= weight * column[i] / spread
                weights[members[a]] = 0.0
                if size == whole:
                    for i in range(size):
                        for j in range(i, size):
                            space.spare_upper[i, j] = upper[i, j]
                    upper = space.spare_upper
                cholesky.remove(upper, size, a)
                size -= 1
                for i in range(a, size):
                    members[i] = members[i + 1]
        a -= 1


@lean_inner
def confirm(
    objective: Objective, space: Any, entering: float, weights: np.ndarray, pruned: np.ndarray
) -> None:
    """Put `weights` back if a dropped column is pulled hard enough to enter.

    `prune` goes by the curvature, which says little of a loss that has flattened, as where classes separate.
    """
    keep_small()
    dropped, pulls, is_pruned, is_needed = space.masks[2], space.vectors[1], False, False
    for j in range(len(weights)):
        dropped[j] = pruned[j] == 0 and weights[j] != 0
        is_pruned |= dropped[j]
    if not is_pruned:
        return
    value_at(objective, pruned)
    to_weights(objective, objective.derivatives.residual, dropped, pulls)
    value_at(objective, weights)  # the next step reads the derivatives
    for j in range(len(weights)):
        is_needed |= dropped[j] and not abs(pulls[j]) <= entering
    for j in range(len(weights) * is_needed):
        pruned[j] = weights[j]
