"""From the leads of a settled search to credible sets, each with the least error rate that admits it."""

from typing import NamedTuple

import numpy as np

from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.search import Place, Search

_LARGEST_SET = 100  # a larger one locates nothing
_NEAR_COPY = 0.9  # a correlation
_TIE = 1e-6


class Finding(NamedTuple):
    lead: int
    """The term with the largest standardized weight in the likeliest feature."""
    terms: np.ndarray
    effect: np.ndarray
    """The lead's weight for each output, on the scale of the data."""
    fdr: float
    is_located: bool
    lag: int


def findings_of(search: Search, places: list[Place], coverage: float) -> list[Finding]:
    """Return them from the strongest down."""
    selection, problem = search.selection, search.problem
    features, findings, misses = selection.features, [], []
    for place in sorted(places, key=lambda place: (search.p_values[place.lead], -place.evidence.statistic)):
        weights, members = selection.weights(place.lead), _credible_set(place, coverage)
        terms, firsts = np.unique(problem.terms(members[:1]), return_index=True)
        strongest = np.linalg.norm(weights[firsts], axis=1).argmax()
        slopes = weights * features.scale[problem.layout.columns(members[:1]), None] * problem.response.unit
        lead, effect = terms[strongest], slopes[firsts[strongest]]
        if problem.positive and effect[0] < 0:
            continue
        if is_located := len(members) <= _LARGEST_SET:
            misses.append(place.chances[~np.isin(place.features, members)].sum())
        else:
            members = _with_near_copies(features, members, search.allowed)
        lag = int(problem.lags[problem.layout.columns(members[:1])[0]])
        # Every lag of every column was screened, though few of them are in the problem.
        false_leads = search.multiplicity * search.p_values[place.lead] * (problem.lags.max() if lag else 1)
        findings.append(Finding(lead, problem.terms(members), effect, false_leads, is_located, lag))

    # A set is false if its lead is, by Benjamini and Hochberg's count, or if the real column lies outside it.
    # One that locates nothing is true too easily to be counted, and stands by Bonferroni's bound.
    located = [each for each in findings if each.is_located]
    rates = ([each.fdr for each in located] + np.cumsum(misses)) / np.arange(1, len(located) + 1)
    rates = np.minimum.accumulate(rates[::-1])[::-1]
    located = [each._replace(fdr=rate) for each, rate in zip(located, rates, strict=True)]
    return sorted(located + [each for each in findings if not each.is_located], key=lambda each: each.fdr)


def _credible_set(place: Place, coverage: float) -> np.ndarray:
    """The lead, the fewest rivals that reach `coverage`, and any that tie."""
    last = min(int(np.searchsorted(np.cumsum(place.chances), coverage)), len(place.chances) - 1)
    likely = place.features[place.chances >= place.chances[last] * (1 - _TIE)]
    return np.append(place.lead, likely[likely != place.lead])


def _with_near_copies(features: Features, members: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Add every near copy of the lead, since only a shortlist of them was weighed."""
    likeness = features.totals(np.sum(features.correlate(features[members[0]] * features.share) ** 2, axis=0))
    return np.append(members, np.setdiff1d(np.flatnonzero(allowed & (likeness >= _NEAR_COPY**2)), members))
