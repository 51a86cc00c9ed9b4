"""What a fitted Cox model needs beyond its weights: baseline hazards, and a score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._families.family import Response
from tacitfit._families.risk_sets import EVENT, STOP, find_risk_sets, log_hazards
from tacitfit._storage.records import storable


@storable
@dataclass(frozen=True)
class Baselines:
    """Each stratum's cumulative hazard for a log risk of 0, as steps. The strata follow one another."""

    times: np.ndarray
    """Each stratum's begin with minus infinity."""
    log_hazard: np.ndarray
    bounds: np.ndarray
    """Where each stratum's steps begin, and last how many there are."""
    followed_until: np.ndarray
    """Each stratum's last time in the training rows."""

    @classmethod
    def of(cls, response: Response, predictor: np.ndarray) -> Self:
        """Breslow's estimate, or with Efron's ties his. `predictor` leaves out the offset."""
        rows = np.flatnonzero(response.weights)
        loss = response.loss(rows)
        target = loss.data.target
        sets, times = find_risk_sets(target)
        followed_until = np.full(len(sets.bounds) - 1, -np.inf)
        np.maximum.at(followed_until, sets.stratum, target[STOP])
        return cls(times, log_hazards(loss.data, loss.at(predictor[rows])), sets.bounds, followed_until)

    def survival(self, log_risk: np.ndarray, stratum: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(rows, times). `stratum` is each row's number."""
        present, position = np.unique(stratum, return_inverse=True)
        steps = [
            first + np.searchsorted(self.times[first + 1 : end], times, "right")
            for first, end in zip(self.bounds[present], self.bounds[present + 1], strict=True)
        ]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_risk[:, None] + self.log_hazard[np.array(steps)][position]))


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
