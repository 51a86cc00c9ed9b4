"""From the leads of a settled search to sets of features, each with the least error rate that admits it."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tacitfit._families.family import Response
from tacitfit._inference.features import Features
from tacitfit._inference.likelihood import Likelihood
from tacitfit._inference.search import Place, Search
from tacitfit._inference.selection import Selection
from tacitfit._notes import note
from tacitfit._operators.design import Design
from tacitfit._sparse.path.layout import Layout

_SEARCH_RATE = 0.2  # one search serves every rate asked for; a bolder one would start to fit its own mistakes
_SELECTION_PRICE = 3.0  # leads were chosen to fit, which flatters their p-values; set by simulation
_OBSERVATIONS_PER_COLUMN = 3
_LARGEST_SET, _LEAST_CORRELATION = 100, 0.5  # a larger or looser set locates nothing
_TIE = 1e-6


class Finding(NamedTuple):
    lead: int
    """The column with the largest standardized weight in the likeliest feature."""
    columns: np.ndarray
    effect: np.ndarray
    """The lead's weight for each output, on the scale of the data."""
    fdr: float


def find_sets(
    design: Design,
    response: Response,
    layout: Layout,
    *,
    awake: np.ndarray,
    is_excluded: np.ndarray,
    groups: np.ndarray | None,
    coverage: float,
) -> list[Finding]:
    """Strongest first. `awake` is each column's strength in the flow, and `is_excluded` a mask of columns."""
    likelihood = Likelihood(response, groups)
    features = Features(design, layout, likelihood.rows, response.weights, response.centred)
    allowed = (features.widths > 0) & (features.totals(~is_excluded) > 0)
    if not (tests := np.count_nonzero(allowed)):
        return []
    intercept = np.ones((int(response.intercept), len(likelihood.rows)))
    fixed = np.vstack([intercept, features.standardized(layout.kept), features.factors()])
    selection, step = Selection(features, likelihood, fixed), _SEARCH_RATE / (_SELECTION_PRICE * tests)
    observations, strength = likelihood.pooling.shape[0], features.totals(awake)
    if chdtrc(1, np.log(4) * observations) > step:  # the test of signs when they all agree
        kind = "rows" if groups is None else "groups"
        note(f"{observations} {kind} are too few to show that any of {tests:,} columns is real.")
    room = min(observations, len(likelihood.rows) - len(fixed)) // _OBSERVATIONS_PER_COLUMN
    start = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    places = Search(selection, allowed, step, room).settle(start)

    places.sort(key=lambda place: (place.evidence.p_value, -place.evidence.statistic))
    sets = [(place, members) for place in places if len(members := _members(features, place, coverage))]
    # A set is false if its lead is, by Benjamini and Hochberg's count, or if the real column lies outside it.
    false_leads = _SELECTION_PRICE * tests * np.array([place.evidence.p_value for place, _ in sets])
    misses = np.cumsum([place.chances[~np.isin(place.features, members)].sum() for place, members in sets])
    rates = np.minimum.accumulate(((false_leads + misses) / np.arange(1, len(sets) + 1))[::-1])[::-1]
    findings = []
    for (place, members), rate in zip(sets, rates, strict=True):
        weights, own = selection.fit.coef[selection.leads[place.lead]], layout.columns(members[:1])
        strongest = np.linalg.norm(weights, axis=1).argmax()
        effect = weights[strongest] * features.scale[own[strongest]] * response.unit
        findings.append(Finding(own[strongest], layout.columns(members), effect, rate))
    return findings


def _members(features: Features, place: Place, coverage: float) -> np.ndarray:
    """The lead, the fewest rivals that reach `coverage`, and any that tie; none if that locates nothing."""
    last = min(int(np.searchsorted(np.cumsum(place.chances), coverage)), len(place.chances) - 1)
    likely = place.features[place.chances >= place.chances[last] * (1 - _TIE)]
    members = np.append(place.lead, likely[likely != place.lead])
    if len(members) > _LARGEST_SET:
        return members[:0]
    columns = np.vstack([features[member] for member in members.tolist()])
    sizes = features.layout.sizes(members)
    starts, likeness = np.cumsum(sizes) - sizes, np.abs((columns * features.share) @ columns.T)
    closest = np.maximum.reduceat(np.maximum.reduceat(likeness, starts), starts, axis=1)
    return members if closest.min() >= _LEAST_CORRELATION else members[:0]
