"""Double selection: which covariates a treatment's effect is adjusted for, and on which rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families import family_named
from tacitfit._inference.prewhitening import needs_prewhitening, prewhitened
from tacitfit._inference.refit import EVENTS_PER_TERM, about_baseline, events
from tacitfit._sparse.tuning.fitted import Fitted

_CROWDED = 4  # with fewer events a term the refit is inflated, so only terms that every fold chose stay
_MOST_UNSELECTED = 100  # a plain fit's cost grows with the square of its terms
_LEAST_WEIGHT = 1e-6  # of the mean, so that every fold keeps some


class Adjustment:
    def __init__(self, prepared: Prepared, missing: dict[int, np.ndarray]) -> None:
        """`missing` has a mask of rows for each term that lacks some values."""
        self._missing = missing
        self._prepared = replace(prepared, positive=False)  # a confounder may act either way
        self._priority = np.ones(prepared.design.shape[1]) if prepared.priority is None else prepared.priority

    def for_treatment(self, own: np.ndarray) -> np.ndarray:
        """Return the terms to refit on, which include the treatment's `own`."""
        prepared, allowed = self._prepared, np.union1d(np.flatnonzero(self._priority), own)
        needed = np.union1d(prepared.layout.kept, own)
        room = min(
            events(prepared.response, self.complete_weights(allowed)) / EVENTS_PER_TERM, _MOST_UNSELECTED
        )
        if len(allowed) <= max(room, len(needed)):
            return allowed
        fits = self._outcome_fit, self._treatment_fit(own)
        chosen = np.flatnonzero(np.any([fit.coef.any(axis=0) for fit in fits], axis=0))
        if len(chosen) * _CROWDED > events(prepared.response, self.complete_weights(chosen)):
            chosen = chosen[np.any([fit.frequency[chosen] == 1 for fit in fits], axis=0)]
        return np.union1d(chosen, needed)

    def complete_weights(self, terms: np.ndarray) -> np.ndarray:
        """Return the rows' weights, with 0 where one of these terms is missing.

        A confounder that was filled is not adjusted for in its row, which would bias the effect.
        """
        weights = self._prepared.response.weights.copy()
        for term in self._missing.keys() & terms.tolist():
            weights[self._missing[term]] = 0
        return weights

    @cached_property
    def _filtered(self) -> Prepared | None:
        return prewhitened(self._prepared) if needs_prewhitening(self._prepared) else None

    @cached_property
    def _outcome_fit(self) -> Fitted:
        return (self._filtered or self._prepared).pilot()

    def _treatment_fit(self, own: np.ndarray) -> Fitted:
        """Regress the treatment on the other terms, with the outcome's curvature as the weights.

        A covariate biases the effect in proportion to its weight in this fit (Belloni, Chernozhukov and Wei).
        """
        prepared = self._filtered or self._prepared
        response = prepared.response
        weights = response.weights.copy() if self._filtered else self.complete_weights(own)
        rows = np.flatnonzero(response.weights)
        treatment = np.zeros((len(weights), len(own)))
        treatment[rows] = about_baseline(response, prepared.values(own)).T
        predictor = self._outcome_fit.predictor[rows] / response.unit - response.baseline
        curvature = response.loss(rows).at(predictor.T).curvature.sum(axis=0)
        weights[rows] = np.maximum((weights[rows] > 0) * curvature / curvature.mean(), _LEAST_WEIGHT)
        priority = self._priority.copy()
        priority[own] = 0
        return replace(
            prepared,
            response=family_named("gaussian").response(treatment, weights, intercept=response.centred),
            layout=replace(prepared.layout, kept=np.setdiff1d(prepared.layout.kept, own)),
            priority=priority,
        ).pilot()
