"""Testing a feature on observed rows.

Where a real column was filled, a correlated one explains what the fill lost, and looks real itself. So a
feature is tested without its own holes, and without those of the model's columns that leak into its score.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tacitfit._inference.findings.score_test import NO_EVIDENCE, Evidence, score_test
from tacitfit._inference.likelihood import Fit

_DECISIVE = 4.0  # a z-score near the line of a search: rows are weighed by what they add to such a test
_ROWS_PER_COLUMN = 2  # with fewer observed, the noise is not known
_SWEEPS = 3  # of the EM algorithm. Each shrinks the error by the share that is missing


class Gap(NamedTuple):
    span: slice
    """Of a fit's columns."""
    rows: np.ndarray


def observed_test(fit: Fit, feature: np.ndarray, is_seen: np.ndarray, gaps: list[Gap]) -> Evidence:
    """Return the score test on some of the rows in `is_seen`, less the leak that is left in them."""
    while True:
        if not is_seen.all() and is_seen.sum() <= _ROWS_PER_COLUMN * (len(fit.columns) + len(feature)):
            return NO_EVIDENCE
        part, values = fit.on(is_seen), feature[:, is_seen]
        if not gaps:
            leak, fewer = 0.0, is_seen
            break
        leak, fewer = _leak(part, values, is_seen, gaps)
        if fewer is is_seen:
            break
        is_seen = fewer
    evidence = score_test(part, values)
    statistic = max(np.sqrt(evidence.statistic) - leak, 0) ** 2
    share = fit.likelihood.loss.data.share[is_seen].sum()
    return evidence._replace(
        p_value=chdtrc(evidence.width, statistic),
        statistic=statistic,
        noise=share * evidence.noise,
        rows=is_seen,
    )


def _leak(fit: Fit, feature: np.ndarray, is_seen: np.ndarray, gaps: list[Gap]) -> tuple[float, np.ndarray]:
    """Return the z-score that the holes give a feature with no effect, and the rows that are worth keeping.

    Over a column's holes, the score gains its weight times its covariance with the feature, given the rest.
    """
    score, regression, root = (part[0] for part in fit.additions(feature[None]))
    root, outputs = root / np.sqrt(fit.dispersion(fit.at.residual)), fit.likelihood.outputs
    leaks = np.zeros((len(gaps), len(root)))
    for leak, (span, rows) in zip(leaks, gaps, strict=True):
        block, count = slice(span.start * outputs, span.stop * outputs), np.count_nonzero(rows & is_seen)
        lost = fit.hessian[block, block] @ fit.coef[span].ravel() * count / max(is_seen.sum() - count, 1)
        leak[:] = regression[:, block] @ lost @ root
    order = np.argsort(-np.linalg.norm(leaks, axis=1), kind="stable")
    left = np.append(np.linalg.norm(np.cumsum(leaks[order[::-1]], axis=0), axis=1)[::-1], 0)
    kept = np.logical_and.accumulate([is_seen, *(~gaps[each].rows for each in order)])
    strength = max(np.linalg.norm(score @ root) - left[0], _DECISIVE)
    counts = kept.sum(axis=1)
    best = np.argmax(strength * np.sqrt(counts / counts[0]) - left)
    return left[0], is_seen if counts[best] == counts[0] else kept[best]


def muted(fit: Fit, features: list[np.ndarray], masks: list[np.ndarray]) -> list[np.ndarray]:
    """Return each feature with its masked rows predicted from the fit's columns, so they tell nothing."""
    sizes = [len(feature) for feature in features]
    values, is_masked = np.vstack(features), np.repeat(masks, sizes, axis=0)
    weighted = fit.columns * fit.at.curvature.sum(axis=0)
    duals = np.linalg.pinv(weighted @ fit.columns.T, hermitian=True) @ weighted
    for _ in range(_SWEEPS):
        np.copyto(values, values @ duals.T @ fit.columns, where=is_masked)
    return np.split(values, np.cumsum(sizes)[:-1])
