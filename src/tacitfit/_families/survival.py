"""What a fitted Cox model needs beyond its weights."""

import numpy as np

from tacitfit._compiling import kernel


def log_baseline_hazard(
    times: np.ndarray, events: np.ndarray, log_risk: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The event times, and the log of Breslow's cumulative hazard at each for a log risk of 0."""
    used = np.flatnonzero(weights)
    order = used[np.argsort(times[used], kind="stable")]
    distinct, firsts = np.unique(times[order], return_index=True)
    happened = np.add.reduceat((events * weights)[order], firsts)
    at_risk = np.logaddexp.accumulate((log_risk[order] + np.log(weights[order]))[::-1])[::-1][firsts]
    some = happened > 0
    return distinct[some], np.logaddexp.accumulate(np.log(happened[some]) - at_risk[some])


def concordance(times: np.ndarray, events: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> float:
    """An event is compared with all rows that outlast it or are censored at its time. Ties count half."""
    order = np.lexsort((events, -times))
    ranks = np.unique(risk, return_inverse=True)[1]
    right, pairs = _count_pairs(times[order], events[order] > 0, ranks[order], weights[order])
    if not pairs:
        raise ValueError("Concordance needs an event that some other row outlasts, and y has none.")
    return right / pairs


@kernel
def _count_pairs(
    times: np.ndarray, events: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Rows come latest first. A Fenwick tree sums the weight of the outlasting rows by their rank of risk."""
    tree, at_rank = np.zeros(len(ranks) + 1), np.zeros(len(ranks))
    right, pairs, outlasting, added = 0.0, 0.0, 0.0, 0
    for row in np.flatnonzero(events):
        while times[added] > times[row] or not events[added]:
            outlasting += weights[added]
            at_rank[ranks[added]] += weights[added]
            node = ranks[added] + 1
            while node < len(tree):
                tree[node] += weights[added]
                node += node & -node
            added += 1
        lower, node = at_rank[ranks[row]] / 2, ranks[row]
        while node:
            lower += tree[node]
            node -= node & -node
        right += weights[row] * lower
        pairs += weights[row] * outlasting
    return right, pairs
