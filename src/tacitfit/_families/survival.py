"""Survival curves: a Cox model's baseline hazards, the Kaplan-Meier estimate, and the Brier score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tacitfit._families.family import Response
from tacitfit._families.risk_sets import STOP, find_risk_sets
from tacitfit._notes import note
from tacitfit._storage.records import storable

_ROUNDING = 1.5e-8  # times that are this close were tied in the fit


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
    stays_flat: bool = False
    """Whether survival keeps its last value after that, as it did in formats 1 and 2."""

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
        """Return (rows, times), with NaN past a stratum's last follow-up. `stratum` is each row's number."""
        present, position = np.unique(stratum, return_inverse=True)
        steps = [
            first + np.searchsorted(self.times[first + 1 : end], times, "right")
            for first, end in zip(self.bounds[present], self.bounds[present + 1], strict=True)
        ]
        with np.errstate(over="ignore"):
            chances = np.exp(-np.exp(log_risk[:, None] + self.log_hazard[np.array(steps)][position]))
        return chances if self.stays_flat else np.where(self._is_late(stratum, times), np.nan, chances)

    def note_late_times(self, stratum: np.ndarray, times: np.ndarray) -> None:
        if (is_late := self._is_late(present := np.unique(stratum), times).any(axis=0)).any():
            whose = " of a stratum" * (len(self.followed_until) > 1)
            note(
                f"{times[is_late].min():g} is past the last follow-up{whose}, at "
                f"{self.followed_until[present].min():g}, so survival is unknown there. "
                + ("Its last value is given." if self.stays_flat else "It is given as NaN.")
            )

    def _is_late(self, stratum: np.ndarray, times: np.ndarray) -> np.ndarray:
        last = self.followed_until[stratum, None]
        return times > last + _ROUNDING * np.abs(last)


def kaplan_meier(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the share without an event at each. A row is at risk only after its start, if it has one."""
    times, at = np.unique(y[:, -2], return_inverse=True)
    at_risk = np.cumsum(np.bincount(at, weights)[::-1])[::-1]
    if y.shape[1] == 3:
        last_before_start = np.searchsorted(times, y[:, 0], "right")
        at_risk -= np.cumsum(np.bincount(last_before_start, weights, len(times) + 1)[:0:-1])[::-1]
    alive = np.cumprod(1 - np.bincount(at, weights * y[:, -1]) / np.maximum(at_risk, 1e-300))
    return np.append(min(y[:, 0].min(), 0), times), np.append(1, alive)


def brier_score(y: np.ndarray, survival: np.ndarray, weights: np.ndarray, horizon: float) -> float:
    """The mean squared error of each row's chance of surviving `horizon`. y is time and event.

    A row that was censored earlier hands its weight to the rows that were followed longer (Graf and others).
    Rows whose chance is unknown are left out.
    """
    time, is_event = y[:, 0], y[:, 1] > 0
    # A row that is censored at the time of an event is taken to outlast it, and so is one at the horizon.
    order = np.where(is_event, time, np.nextafter(time, np.inf))
    times, followed = kaplan_meier(np.column_stack([order, ~is_event]), weights)
    followed = followed[np.searchsorted(times[1:], np.minimum(order, horizon), "right")]
    survived = order > horizon
    weights = weights * (survived | is_event) * np.isfinite(survival) / np.maximum(followed, 1e-300)
    return (
        float(weights @ np.nan_to_num(survived - survival) ** 2 / weights.sum()) if weights.any() else np.nan
    )
