"""What a fitted Cox model needs beyond its weights: its baseline hazards."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._families.family import Response
from tacitfit._families.risk_sets import STOP, find_risk_sets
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
        from tacitfit._families.partial_likelihood import log_hazards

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
