"""Who is at risk at each time of an event.

A *slot* is a time at which a stratum has an event. A row is at risk in the slots after `entered`, up to
and including `left`. Each stratum opens with a slot that holds no row, so that both always exist.
"""

from typing import NamedTuple

import numpy as np

STOP, EVENT, START, STRATUM = range(4)
"""The rows of the target."""


class RiskSets(NamedTuple):
    efron: int
    late: int
    """Whether any row enters after its stratum's first event."""
    entered: np.ndarray
    left: np.ndarray
    stratum: np.ndarray
    bounds: np.ndarray
    """Where each stratum's slots begin, and last how many there are."""

    def packed(self) -> np.ndarray:
        return np.concatenate([self[:2], *self[2:]], dtype=np.int64)


def find_risk_sets(target: np.ndarray, *, efron: bool = False) -> tuple[RiskSets, np.ndarray]:
    """Return the risk sets and the time of each slot."""
    stratum, is_event = target[STRATUM].astype(np.int64), target[EVENT] > 0
    times = np.append(-np.inf, np.unique(target[STOP, is_event]))
    entered, left = stratum * len(times) + np.searchsorted(times, target[[START, STOP]], "right") - 1
    openings = np.arange(stratum.max() + 2) * len(times)
    slots = np.union1d(openings[:-1], left[is_event])
    bounds = np.searchsorted(slots, openings)
    entered, left = np.searchsorted(slots, [entered, left], "right") - 1
    late = bool((entered > bounds[stratum]).any())
    return RiskSets(efron, late, entered, left, stratum, bounds), times[slots % len(times)]
