"""One pass over X that shortlists features for exact tests: those that might join, or replace a lead."""

from typing import NamedTuple

import numpy as np

from tacitfit._inference.selection import Selection

_NEWCOMERS = 50
_MOST_RIVALS = 150  # more than the largest set, so that a set too large shows as one
_RIVAL_CORRELATION = 0.3  # given the other leads; a column less like a lead cannot pass for it
_COLLINEAR = 1e-9


class Shortlist(NamedTuple):
    newcomers: list[int]
    rivals: dict[int, list[int]]
    """For each lead."""


def scan(selection: Selection, allowed: np.ndarray) -> Shortlist:
    """Features are ranked as least squares on the residuals would rank them, whatever the family."""
    features, columns, residual = selection.features, selection.fit.columns, selection.fit.at.residual
    gram = (columns * features.share) @ columns.T
    inverse = np.linalg.inv(gram + _COLLINEAR * np.eye(len(gram)))
    duals = inverse @ columns
    scores, slopes = np.split(
        features.correlate(np.vstack([residual, duals * features.share])), [len(residual)]
    )
    unexplained = np.maximum(1 - np.einsum("kp,kp->p", gram @ slopes, slopes), _COLLINEAR)
    noise = np.sum(residual**2) / len(residual) or 1.0
    is_free = allowed.copy()
    is_free[list(selection.leads)] = False

    def best(scores: np.ndarray, variances: np.ndarray, is_eligible: np.ndarray, count: int) -> list[int]:
        among = np.flatnonzero(is_eligible)
        gains = features.totals(np.sum(scores**2, axis=0) / variances)[among] / noise
        freedoms = features.widths[among] * len(residual)
        return among[np.argsort((freedoms - gains) / np.sqrt(freedoms), kind="stable")[:count]].tolist()

    rivals = {}
    for lead, span in selection.leads.items():
        along = np.linalg.solve(inverse[span, span], slopes[span])
        shared = np.sum(along * slopes[span], axis=0)  # each column's variance that only this lead explains
        is_near = features.totals(shared > _RIVAL_CORRELATION**2 * (unexplained + shared)) > 0
        released = selection.without(lead)[0].at.residual @ duals[span].T
        rivals[lead] = best(scores + released @ along, unexplained + shared, is_near & is_free, _MOST_RIVALS)
    newcomers = best(scores, unexplained, is_free, _NEWCOMERS)
    features.fetch([*newcomers, *(rival for some in rivals.values() for rival in some)])
    return Shortlist(newcomers, rivals)
