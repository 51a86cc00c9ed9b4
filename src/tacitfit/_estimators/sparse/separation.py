"""Kept columns are never shrunk, so one that separates the outcomes gets a weight that means nothing."""

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared, strongest_terms
from tacitfit._families.family import Response
from tacitfit._features.terms import term_names
from tacitfit._notes import listing
from tacitfit._sparse.tuning.fitted import Fitted

_FLAT = 1e-4
"""In rows' worth of curvature. A single row on the other side would give about 1."""
_COLLINEAR = 1e-10
"""Of the largest variance: a direction with less is no direction, and moves no prediction."""
_INVOLVED = 0.1
"""A column with less of a flat direction's length only rides along."""


def separation_notes(prepared: Prepared, fitted: Fitted) -> list[str]:
    family, kept = prepared.response.family, prepared.layout.kept
    if not (len(kept) and (family.separable or family.words.ratio)):
        return []
    unbounded = kept[_is_unbounded(prepared.values(kept), prepared.response, fitted.predictor.T)]
    strongest = strongest_terms(fitted)
    if not (names := term_names(prepared.names, strongest[np.isin(strongest, unbounded)])):
        return []
    return [
        f"The rows put no limit on the weight of {listing(names)}, as when a kept column separates the "
        f"outcomes, so its {family.words.ratio or 'size'} means nothing. Merge rare levels, or drop it."
    ]


def _is_unbounded(columns: np.ndarray, response: Response, predictor: np.ndarray) -> np.ndarray:
    """Which of these columns take part in a direction along which the fitted model's loss is flat.

    `predictor` is (outputs, rows), with the intercept and without the offset.
    """
    count, rows = len(columns), np.flatnonzero(response.weights)
    loss = response.loss(rows)
    if response.centred:
        columns -= columns.mean(axis=1, keepdims=True)
    if response.intercept:
        columns = np.vstack([columns, np.ones(len(rows))])
    columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
    variances, directions = np.linalg.eigh(columns @ columns.T)
    is_real = variances > _COLLINEAR * variances[-1]
    to_columns = directions[:, is_real] / np.sqrt(variances[is_real])
    basis = to_columns.T @ columns

    at = loss.at(predictor[:, rows] - response.baseline[:, None])
    one_row = loss.at(np.zeros(1)).curvature.mean() / len(rows)
    is_involved = np.zeros(len(columns), bool)
    for output, alone in enumerate(np.eye(len(predictor))[:, :, None]):
        curved = np.array([loss.hessian_product(at, alone * vector)[output] for vector in basis])
        curvatures, turns = np.linalg.eigh(curved.reshape(basis.shape) @ basis.T)
        flat = to_columns @ turns[:, curvatures < _FLAT * one_row]
        is_involved |= (np.abs(flat) > _INVOLVED * np.linalg.norm(flat, axis=0)).any(axis=1)
    return is_involved[:count]
