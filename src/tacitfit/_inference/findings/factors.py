"""Factors that many columns share.

Effects too weak to find add up along such a factor, and the column most like that sum looks real. A wide X
is adjusted for its factors. That would hide real effects in a tall one, whose leads are instead checked in a
fit of all columns.
"""

import numpy as np

from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.scan import likeliest
from tacitfit._inference.findings.score_test import score_test
from tacitfit._inference.findings.selection import Selection

_COMPONENTS, _POWER_STEPS = 12, 3
# Factors end at the last large drop in variance, or else at the largest fair one. Columns that only resemble
# their neighbours have neither, and adjusting for their components would hide real effects.
_FACTOR_DROPS = (1.5, 2.0)
# What a factor's columns have left of their own, in columns' worth. With less they are a block of near
# copies: adjusting would erase them, and one set can report them.
_OWN_VARIANCE = 8.0
_OBSERVATIONS_PER_WEIGHT, _MOST_WEIGHTS = 5, 1000  # of a fit of all columns, which must be steady and quick
_MOST_INFLATION = 10  # the usual limit of a variance inflation factor


def shared_factors(features: Features) -> np.ndarray:
    """Return the leading principal components, if many columns share them: (factors, rows)."""
    rows, columns, root = len(features.share), np.count_nonzero(features.scale), np.sqrt(features.share)
    basis = np.random.default_rng(0).standard_normal((rows, _COMPONENTS))
    for _ in range(_POWER_STEPS):
        scores = features.combine(features.correlate(basis.T * root))
        basis, variances, _ = np.linalg.svd((scores * root).T, full_matrices=False)
    by_chance = (1 + np.sqrt(columns / rows)) ** 2
    drops = variances[:-1] / np.maximum(variances[1:], by_chance)
    count = np.flatnonzero(drops >= np.clip(drops.max(initial=0), *_FACTOR_DROPS)).max(initial=-1) + 1
    if not count:
        return np.empty((0, rows))
    explained = np.sum(features.correlate(basis.T[:count] * root) ** 2, axis=0)
    typical = np.average(explained, weights=explained)
    is_shared = variances[:count] / typical * (1 - typical) > _OWN_VARIANCE
    return basis.T[:count][is_shared] / root


def is_tall(weights: int, observations: int) -> bool:
    return weights <= min(observations / _OBSERVATIONS_PER_WEIGHT, _MOST_WEIGHTS)


def given_all_columns(selection: Selection) -> dict[int, float]:
    """Return each lead's Wald p-value in the fit of all columns, or 0 if the others nearly reproduce it."""
    features, few = selection.features, selection.fit
    others = features.layout.columns(np.setdiff1d(np.arange(len(features.layout)), list(selection.leads)))
    full = selection.refitted(np.ones(len(few.columns), bool), [features.read(others)[0]])

    def is_told_apart(span: slice) -> bool:
        kept, before = (np.trace(np.linalg.inv(fit.covariance(span))) for fit in (full, few))
        return bool(_MOST_INFLATION * kept > before)

    return {lead: full.wald(span) if is_told_apart(span) else 0.0 for lead, span in selection.leads.items()}


def absorbed_by_factors(selection: Selection, allowed: np.ndarray, line: float) -> list[int]:
    """Return the features that would pass `line` but for the model's factors, if those pass it themselves."""
    stays = np.ones(len(selection.fit.columns), bool)
    stays[selection.factors] = False
    if (
        stays.all()
        or score_test(fit := selection.refitted(stays), selection.fit.columns[~stays]).p_value > line
    ):
        return []
    features, is_free = selection.features, allowed.copy()
    is_free[list(selection.leads)] = False
    return [
        each for each in likeliest(features, fit, is_free) if score_test(fit, features[each]).p_value <= line
    ]
