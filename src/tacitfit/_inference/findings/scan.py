"""One pass over X that shortlists features for exact tests: those that might join, or replace a lead."""

from typing import NamedTuple

import numpy as np

from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.selection import Selection
from tacitfit._inference.likelihood import Fit

_NEWCOMERS = 50
_MOST_RIVALS = 150  # more than the largest set, so that a set too large shows as one
_RIVAL_CORRELATION = 0.3  # given the other leads; a column less like a lead cannot pass for it
_COLLINEAR = 1e-9


class Shortlist(NamedTuple):
    newcomers: list[int]
    rivals: dict[int, list[int]]
    """For each lead."""


class _Pass:
    """Every column's regression on those of a fit, and its product with the residuals.

    Features are ranked as least squares on the residuals would rank them, whatever the family.
    """

    def __init__(self, features: Features, fit: Fit) -> None:
        self._features, residual = features, fit.at.residual
        gram = (fit.columns * features.share) @ fit.columns.T
        self.inverse = np.linalg.inv(gram + _COLLINEAR * np.eye(len(gram)))
        self.duals = self.inverse @ fit.columns
        self.scores, self.slopes = np.split(
            features.correlate(np.vstack([residual, self.duals * features.share])), [len(residual)]
        )
        self.unexplained = np.maximum(1 - np.einsum("kp,kp->p", gram @ self.slopes, self.slopes), _COLLINEAR)
        self._noise = np.sum(residual**2) / len(residual) or 1.0

    def best(
        self, scores: np.ndarray, variances: np.ndarray, is_eligible: np.ndarray, count: int
    ) -> list[int]:
        among = np.flatnonzero(is_eligible)
        gains = self._features.totals(np.sum(scores**2, axis=0) / variances)[among] / self._noise
        freedoms = self._features.widths[among] * len(scores)
        return among[np.argsort((freedoms - gains) / np.sqrt(freedoms), kind="stable")[:count]].tolist()


def likeliest(features: Features, fit: Fit, is_free: np.ndarray) -> list[int]:
    """Return the few features that would add most to a fit."""
    found = _Pass(features, fit)
    features.fetch(best := found.best(found.scores, found.unexplained, is_free, _NEWCOMERS))
    return best


def scan(selection: Selection, allowed: np.ndarray) -> Shortlist:
    features, is_free = selection.features, allowed.copy()
    is_free[list(selection.leads)] = False
    found, rivals = _Pass(features, selection.fit), {}
    for lead, span in selection.leads.items():
        along = np.linalg.solve(found.inverse[span, span], found.slopes[span])
        shared = np.sum(along * found.slopes[span], axis=0)  # the variance that only this lead explains
        variances = found.unexplained + shared
        is_near = features.totals(shared > _RIVAL_CORRELATION**2 * variances) > 0
        released = selection.without(lead)[0].at.residual @ found.duals[span].T
        rivals[lead] = found.best(found.scores + released @ along, variances, is_near & is_free, _MOST_RIVALS)
    newcomers = found.best(found.scores, found.unexplained, is_free, _NEWCOMERS)
    features.fetch([*newcomers, *(rival for some in rivals.values() for rival in some)])
    return Shortlist(newcomers, rivals)
