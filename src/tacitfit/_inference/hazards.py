"""The Cox model's score and information as sums over event times, for robust errors and Schoenfeld's test.

Columns are (columns, rows), on the rows that have weight.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc

from tacitfit._families.family import Response
from tacitfit._families.risk_sets import EVENT, START, STOP, find_risk_sets
from tacitfit._families.survival import kaplan_meier


class RiskSetSums:
    """Each event is compared with its risk set. By Efron's method, tied events leave that set by turns."""

    def __init__(self, response: Response, predictor: np.ndarray) -> None:
        rows = np.flatnonzero(response.weights)
        self.target, self.shares = response.target[:, rows], response.weights[rows] / response.weights.sum()
        sets = find_risk_sets(self.target)[0]
        log_risk, top = predictor + response.offset[0, rows], np.full(len(sets.bounds), -np.inf)
        np.maximum.at(top, sets.stratum, log_risk)
        self.risk = self.shares * np.exp(log_risk - top[sets.stratum])

        def in_slots(slots: np.ndarray) -> sp.csr_array:
            places = slots, np.arange(len(slots))
            return sp.csr_array((np.ones(len(slots)), places), shape=(sets.bounds[-1], len(slots)))

        events = np.flatnonzero(self.target[EVENT])
        self.events = events[np.argsort(sets.left[events], kind="stable")]
        self._slot = sets.left[self.events]
        self._ties, self._changes = in_slots(self._slot), in_slots(sets.left) - in_slots(sets.entered)
        self._count = np.bincount(self._slot)[self._slot]
        turn = np.arange(len(events)) - np.searchsorted(self._slot, self._slot)
        self._gone = turn / self._count * (response.extras["ties"] == "efron")
        self._weight = self._over_ties(self.shares[self.events]) / self._count
        self._total = self._over_risk_set(self.risk)

    def _over_ties(self, by_event: np.ndarray) -> np.ndarray:
        return (self._ties @ by_event.T)[self._slot].T

    def _over_risk_set(self, by_row: np.ndarray) -> np.ndarray:
        """For each event, the sum over the rows that are then at risk."""
        at_risk = np.cumsum((self._changes @ by_row.T)[::-1], axis=0)[::-1]
        return at_risk[self._slot].T - self._gone * self._over_ties(by_row[..., self.events])

    def _while_at_risk(self, by_event: np.ndarray) -> np.ndarray:
        """For each row, the sum over the events at which it is at risk."""
        by_row = (self._changes.T @ np.cumsum(self._ties @ by_event.T, axis=0)).T
        by_row[..., self.events] -= self._over_ties(self._gone * by_event)
        return by_row

    def _means(self, columns: np.ndarray) -> np.ndarray:
        return self._over_risk_set(self.risk * columns) / self._total

    def score_residuals(self, columns: np.ndarray, emphasis: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's part of the score, as Lin and Wei define it. `emphasis` weights the event times."""
        means, hazard = self._means(columns), emphasis * self._weight / self._total
        scores = self.risk * (self._while_at_risk(hazard * means) - columns * self._while_at_risk(hazard))
        surprise = columns[:, self.events] - self._over_ties(means) / self._count
        scores[:, self.events] += emphasis * self.shares[self.events] * surprise
        return scores

    def information(self, columns: np.ndarray, emphasis: np.ndarray | float = 1.0) -> np.ndarray:
        """The columns' covariance within each event's risk set, summed over the events."""
        means, weight = self._means(columns), emphasis * self._weight
        exposure = self.risk * self._while_at_risk(weight / self._total)
        return (columns * exposure) @ columns.T - (means * weight) @ means.T


def proportional_hazards_p(
    sums: RiskSetSums, columns: np.ndarray, tested: np.ndarray, pooling: sp.csr_array
) -> float:
    """Grambsch and Therneau's score test that the `tested` columns' effects do not drift with time.

    Time is measured by the Kaplan-Meier curve, as in R's `cox.zph`. `pooling` sums rows into independent
    units. Where rows are pooled or weighted, the score's variance comes from those units' own scores.
    """
    times, alive = kaplan_meier(sums.target[[START, STOP, EVENT]].T, np.ones(len(sums.shares)))
    clock = 1 - alive[np.searchsorted(times[1:], sums.target[STOP, sums.events])]
    clock -= clock.mean()
    shared = sums.information(columns, clock)[tested]
    regression = shared @ np.linalg.pinv(sums.information(columns), hermitian=True)
    scores = sums.score_residuals(columns[tested], clock) - sums.score_residuals(regression @ columns)
    if pooling.shape[0] == pooling.shape[1] and not np.ptp(sums.shares):
        variance = sums.shares[0] * (sums.information(columns[tested], clock**2) - regression @ shared.T)
    else:
        by_unit = pooling @ scores.T
        variance = by_unit.T @ by_unit
    if not (freedom := np.linalg.matrix_rank(variance, hermitian=True)):
        return np.nan
    score = scores.sum(axis=1)
    return float(chdtrc(freedom, score @ np.linalg.pinv(variance, hermitian=True) @ score))
