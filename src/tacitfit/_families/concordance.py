"""Harrell's concordance, with strata, late entry and weights."""

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._families.risk_sets import EVENT, find_risk_sets


def concordance(target: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> float:
    """An event is compared with the rows of its stratum that are then at risk and have no event yet.

    Tied risks count half. It is NaN if there is no such pair.
    """
    used = np.flatnonzero(weights)
    sets, is_event = find_risk_sets(target[:, used])[0], target[EVENT, used] > 0
    # Slot s asks at moment 2s. A row joins and leaves between slots, and is gone before its own event.
    events = np.flatnonzero(is_event)
    moments = np.concatenate([2 * sets.entered + 1, 2 * (sets.left - is_event) + 1, 2 * sets.left[events]])
    order = np.argsort(moments)
    rows = np.concatenate([np.tile(np.arange(len(used)), 2), events])[order]
    changes = np.repeat([1, -1, 0], [len(used), len(used), len(events)])[order]
    ranks = np.unique(risk[used], return_inverse=True)[1]
    right, pairs = _count_pairs(changes, ranks[rows], weights[used][rows].astype(float))
    return right / pairs if pairs else np.nan


@kernel
def _count_pairs(changes: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """A row joins (1), leaves (-1) or has its event (0). A Fenwick tree sums the weights by rank of risk."""
    tree, at_rank = np.zeros(ranks.max() + 2), np.zeros(ranks.max() + 1)
    right, pairs, present, count = 0.0, 0.0, 0.0, 0
    for step, change in enumerate(changes):
        rank, weight = ranks[step], weights[step]
        if change:
            count, present, node = count + change, present + change * weight, rank + 1
            at_rank[rank] += change * weight
            while node < len(tree):
                tree[node] += change * weight
                node += node & -node
        elif count:
            lower, node = at_rank[rank] / 2, rank
            while node:
                lower += tree[node]
                node -= node & -node
            right, pairs = right + weight * lower, pairs + weight * present
    return right, pairs
