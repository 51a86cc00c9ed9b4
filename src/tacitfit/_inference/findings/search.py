"""Stepwise selection, from the features of a quick fit to leads that each pass a test, given the others.

The flow's choice depends on its folds. Dropping, adding and swapping until nothing moves forgets them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from tacitfit._families.family import Response
from tacitfit._inference.findings.factors import (
    absorbed_by_factors,
    given_all_columns,
    is_tall,
    shared_factors,
)
from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.findings.observed import muted
from tacitfit._inference.findings.scan import scan
from tacitfit._inference.findings.score_test import Evidence
from tacitfit._inference.findings.selection import Selection
from tacitfit._inference.likelihood import Fit, Likelihood
from tacitfit._operators.design import Design
from tacitfit._sparse.path.layout import Layout

_SEARCH_RATE = 0.2  # one search serves every rate asked for; a bolder one would start to fit its own mistakes
_SELECTION_PRICE = 1.5  # leads were chosen to fit, which flatters their p-values; set by simulation
_OBSERVATIONS_PER_COLUMN = 3
_ROUNDS = 5  # each is a pass over X; most searches settle in two
_ROUGH_MARGIN = 3  # a rough p-value this far above the line is not worth an exact one
_ODDS_OF_NEGATIVE = 0.01  # with `positive=True`. Such a weight is no finding, but is adjusted for


@dataclass(frozen=True)
class Problem:
    """Rows with one label in `groups` are one observation, and observations are independent."""

    design: Design
    response: Response
    layout: Layout
    sources: np.ndarray
    """The term that each of the design's columns stands for. A curve's first column is its line."""
    groups: np.ndarray | None
    holes: Holes
    is_excluded: np.ndarray
    """A mask of the columns that cannot be found."""
    positive: bool
    lags: np.ndarray
    """By how many rows each column is late."""
    trend_terms: int = 0
    """So many of the last kept columns are a smooth function of time."""

    def terms(self, features: Any) -> np.ndarray:
        return self.sources[self.layout.columns(np.array(features, int))]


class Place(NamedTuple):
    """A lead's place in the model, and who might rightly hold it."""

    lead: int
    evidence: Evidence
    features: np.ndarray
    """The lead and its rivals, likeliest first."""
    chances: np.ndarray


class Search:
    """A model of k leads holds those with p-values under k times `step`."""

    def __init__(self, problem: Problem) -> None:
        response, self.problem = problem.response, problem
        likelihood = Likelihood(response, problem.groups)
        features = Features(problem.design, problem.layout, response.weights, response.centred, problem.holes)
        factors, self.observations = shared_factors(features), likelihood.pooling.shape[0]
        self._checks_all = len(factors) and is_tall(
            len(features.scale) * likelihood.outputs, self.observations
        )
        self.selection = Selection(
            features, likelihood, response.intercept, factors[: 0 if self._checks_all else None]
        )
        self.allowed = (features.widths > 0) & (features.totals(~problem.is_excluded) > 0)
        self.multiplicity = _SELECTION_PRICE * max(int(self.allowed.sum()), 1)
        """What a p-value is multiplied by, to give the number of false leads as strong."""
        self.step = _SEARCH_RATE / self.multiplicity
        self._room = min(self.observations, self.selection.fit.freedom) // _OBSERVATIONS_PER_COLUMN

    def settle(self, start: np.ndarray) -> list[Place]:
        """`start` has the strongest feature first."""
        selection, start = self.selection, start[self.allowed[start]]
        selection.change(add=start[np.cumsum(selection.features.widths[start]) <= self._room].tolist())
        self._thin()
        seen: list[set[int]] = []
        while True:
            self._prune()
            newcomers, rivals = scan(selection, self.allowed)
            places = [self._weigh(lead, rivals[lead]) for lead in selection.leads]
            leads = set(selection.leads)
            if leads in seen or len(seen) == _ROUNDS:
                return places
            seen.append(leads)
            self._admit(newcomers)  # first, since a rival that adds to its lead is another effect
            for place in places:
                if place.features[0] != place.lead:
                    self._swap(place)
            if set(selection.leads) == leads:
                return places

    @cached_property
    def _given_leads(self) -> dict[int, float]:
        """Each lead's p-value, once the noise that other, false leads have fitted away is put back."""
        selection, line = self.selection, min(self._line(), 1)
        false_leads = _SEARCH_RATE / _SELECTION_PRICE * (len(selection.leads) - 1)
        fitted_away = false_leads * (chdtri(1, line) + 2)  # the mean of a chi-squared beyond the line
        shrinkage = 1 / (1 + fitted_away / selection.fit.freedom)
        tests = {lead: selection.without(lead)[1] for lead in selection.leads}
        return {lead: chdtrc(test.width, shrinkage * test.statistic) for lead, test in tests.items()}

    @cached_property
    def p_values(self) -> dict[int, float]:
        """Each lead's, once the search has settled."""
        checks = given_all_columns(self.selection) if self._checks_all else {}
        return {lead: max(p_value, checks.get(lead, 0)) for lead, p_value in self._given_leads.items()}

    def absorbed(self, fdr: float) -> list[int]:
        """Return the features that would be found at this rate, but for a factor that many share."""
        line = fdr / self.multiplicity
        failed = [
            lead for lead, p_value in self._given_leads.items() if p_value <= line < self.p_values[lead]
        ]
        return failed + absorbed_by_factors(self.selection, self.allowed, line)

    def _line(self, newcomers: int = 0) -> float:
        """Return the largest p-value that the model may hold. Only leads that can be findings count."""
        coef, positive = self.selection.fit.coef, self.problem.positive
        count = sum(not positive or coef[span].sum() > 0 for span in self.selection.leads.values())
        return self.step * max(count + newcomers, 1)

    def _weakest_first(self) -> list[tuple[float, int]]:
        """The leads, with rough p-values."""
        fit = self.selection.fit
        return sorted(((fit.wald(span), lead) for lead, span in self.selection.leads.items()), reverse=True)

    def _thin(self) -> None:
        """Hundreds may be active, so the weakest go by rough tests, a quarter at a time."""
        while ranked := self._weakest_first():
            line = self._line()
            if not (failing := [lead for rough, lead in ranked if rough > line]):
                return
            self.selection.change(drop=failing[: 1 + len(failing) // 4])

    def _prune(self) -> None:
        while ranked := self._weakest_first():
            line = self._line()
            failing = (lead for _, lead in ranked if self.selection.without(lead)[1].p_value > line)
            if (weakest := next(failing, None)) is None:
                return
            self.selection.change(drop=[weakest])

    def _weigh(self, lead: int, rivals: list[int]) -> Place:
        """Each one's chance of being the real feature, if exactly one is and all were as likely before.

        A rival is compared with the lead on the rows that have both.
        """
        selection, features = self.selection, self.selection.features
        fit, evidence = selection.without(lead)
        among = sorted({lead, *(each for each in rivals if each not in selection.leads)})
        values, masks = [features[each] for each in among], [features.filled(each) for each in among]
        if np.any(masks):
            masks = list(masks | features.filled(lead))
            values = muted(fit, values + [features[lead]] * len(among), masks * 2)
            supports, of_lead = np.split(self._support(fit, evidence, values), 2)
            supports -= np.where(np.isfinite(of_lead), of_lead, 0)
        else:
            supports = self._support(fit, evidence, values)
        supports = np.maximum(supports, -np.finfo(np.float32).max)
        odds = np.exp(-evidence.chi_squared(supports.max() - supports) / 2)
        order = np.argsort(-odds.round(6), kind="stable")  # of identical columns, the first leads
        return Place(lead, evidence, np.array(among)[order], odds[order] / odds.sum())

    def _support(self, fit: Fit, evidence: Evidence, features: list[np.ndarray]) -> np.ndarray:
        """Twice each one's log Bayes factor, under the likeliest of Zellner's g-priors."""
        gains, freedoms, sums = fit.gains(features)
        ratios = np.maximum(gains / (evidence.noise * np.maximum(freedoms, 1)), 1)
        supports = np.where(freedoms > 0, freedoms * (ratios - 1 - np.log(ratios)), -np.inf)
        return supports + 2 * np.log(_ODDS_OF_NEGATIVE) * (self.problem.positive & (sums < 0))

    def _swap(self, place: Place) -> None:
        selection = self.selection
        # An earlier change may have altered who is best.
        if (best := int(self._weigh(place.lead, place.features.tolist()).features[0])) != place.lead:
            selection.change(drop=[place.lead], add=[best])

    def _admit(self, newcomers: list[int]) -> None:
        selection, features = self.selection, self.selection.features
        while newcomers := [each for each in newcomers if self._has_room_for(each)]:
            fit, line = selection.fit, self._line(1)
            gains, freedoms, _ = fit.gains([features[each] for each in newcomers])
            cells = fit.freedom * selection.likelihood.outputs
            unexplained = np.maximum(
                1 - gains / (cells * fit.dispersion(fit.at.residual)), np.finfo(float).eps
            )
            rough = chdtrc(np.maximum(freedoms, 1), -cells * np.log(unexplained))
            hopeful = (
                newcomers[each] for each in np.lexsort((-gains, rough)) if rough[each] < _ROUGH_MARGIN * line
            )
            passing = (each for each in hopeful if selection.test(each).p_value <= line)
            if (passed := next(passing, None)) is None:
                return
            selection.change(add=[passed])

    def _has_room_for(self, feature: int) -> bool:
        selection = self.selection
        widths = selection.features.widths[[*selection.leads, feature]]
        return feature not in selection.leads and widths.sum() <= self._room
