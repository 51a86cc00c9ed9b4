"""From the features that the flow woke to leads that each pass a test, given the others.

The flow's choice depends on its folds. Dropping, swapping and adding until nothing moves forgets them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from tacitfit._inference.scan import scan
from tacitfit._inference.score_test import Evidence, score_test
from tacitfit._inference.selection import Selection

_ROUNDS = 5  # each is a pass over X; most searches settle in two
_ROUGH_MARGIN = 3  # a rough p-value this far above the line is not worth an exact one


class Place(NamedTuple):
    """A lead's place in the model, and who might rightly hold it."""

    lead: int
    evidence: Evidence
    features: np.ndarray
    """The lead and its rivals, likeliest first."""
    chances: np.ndarray


class Search:
    """A model of k leads holds those with p-values under k times `step`, and at most `room` columns."""

    def __init__(self, selection: Selection, allowed: np.ndarray, step: float, room: int) -> None:
        self._selection, self._allowed, self._step, self._room = selection, allowed, step, room

    def settle(self, awake: np.ndarray) -> list[Place]:
        """`awake` has the strongest feature first."""
        selection = self._selection
        awake = awake[self._allowed[awake]]
        selection.change(add=awake[np.cumsum(selection.features.widths[awake]) <= self._room].tolist())
        self._thin()
        seen: list[set[int]] = []
        while True:
            self._prune()
            newcomers, rivals = scan(selection, self._allowed)
            places = [self._weigh(lead, rivals[lead]) for lead in selection.leads]
            leads = set(selection.leads)
            if leads in seen or len(seen) == _ROUNDS:
                return places
            seen.append(leads)
            for place in places:
                if place.features[0] != place.lead:
                    self._swap(place)
            self._admit(newcomers)
            if set(selection.leads) == leads:
                return places

    def _weakest_first(self) -> list[tuple[float, int]]:
        """The leads, with rough p-values."""
        fit = self._selection.fit
        return sorted(((fit.wald(span), lead) for lead, span in self._selection.leads.items()), reverse=True)

    def _thin(self) -> None:
        """Hundreds may be awake, so the weakest go by rough tests, a quarter at a time."""
        while ranked := self._weakest_first():
            if not (failing := [lead for rough, lead in ranked if rough > self._step * len(ranked)]):
                return
            self._selection.change(drop=failing[: 1 + len(failing) // 4])

    def _prune(self) -> None:
        while ranked := self._weakest_first():
            line = self._step * len(ranked)
            failing = (lead for _, lead in ranked if self._selection.without(lead)[1].p_value > line)
            if (weakest := next(failing, None)) is None:
                return
            self._selection.change(drop=[weakest])

    def _weigh(self, lead: int, rivals: list[int]) -> Place:
        """Each one's chance of being the real feature, if exactly one is and all were as likely before."""
        selection = self._selection
        fit, evidence = selection.without(lead)
        features = np.array(sorted({lead, *(each for each in rivals if each not in selection.leads)}))
        gains, freedoms = fit.gains([selection.features[each] for each in features.tolist()])
        # A wider feature pays for its weights, as in the Bayesian information criterion.
        costs = evidence.chi_squared(gains.max() - gains) + freedoms * np.log(fit.freedom)
        log_odds = -np.where(freedoms > 0, costs, np.finfo(float).max) / 2
        odds = np.exp(log_odds - log_odds.max())
        order = np.argsort(-odds.round(6), kind="stable")  # of identical columns, the first leads
        return Place(lead, evidence, features[order], odds[order] / odds.sum())

    def _swap(self, place: Place) -> None:
        # An earlier swap may have changed who is best.
        if (best := int(self._weigh(place.lead, place.features.tolist()).features[0])) != place.lead:
            self._selection.change(drop=[place.lead], add=[best])

    def _admit(self, newcomers: list[int]) -> None:
        selection, features = self._selection, self._selection.features
        while newcomers := [each for each in newcomers if self._has_room_for(each)]:
            fit, line = selection.fit, self._step * (len(selection.leads) + 1)
            gains, freedoms = fit.gains([features[each] for each in newcomers])
            cells = fit.freedom * selection.likelihood.outputs
            unexplained = np.maximum(
                1 - gains / (cells * fit.dispersion(fit.at.residual)), np.finfo(float).eps
            )
            rough = chdtrc(np.maximum(freedoms, 1), -cells * np.log(unexplained))
            hopeful = (
                newcomers[each] for each in np.lexsort((-gains, rough)) if rough[each] < _ROUGH_MARGIN * line
            )
            passing = (each for each in hopeful if score_test(fit, features[each]).p_value <= line)
            if (passed := next(passing, None)) is None:
                return
            selection.change(add=[passed])

    def _has_room_for(self, feature: int) -> bool:
        selection = self._selection
        widths = selection.features.widths[[*selection.leads, feature]]
        return feature not in selection.leads and widths.sum() <= self._room
