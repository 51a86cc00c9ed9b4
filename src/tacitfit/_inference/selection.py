"""An unshrunk model of chosen features, which a search changes one step at a time."""

from collections.abc import Sequence

import numpy as np

from tacitfit._inference.features import Features
from tacitfit._inference.likelihood import Fit, Likelihood
from tacitfit._inference.score_test import Evidence, score_test


class Selection:
    """The `fixed` columns, which are always in, followed by the columns of each of the `leads`."""

    def __init__(self, features: Features, likelihood: Likelihood, fixed: np.ndarray) -> None:
        self.features, self.likelihood, self._fixed = features, likelihood, len(fixed)
        self.fit = likelihood.fit(fixed, np.zeros((len(fixed), likelihood.outputs)))
        self.leads: dict[int, slice] = {}
        self._without: dict[int, tuple[Fit, Evidence]] = {}

    def change(self, *, drop: Sequence[int] = (), add: Sequence[int] = ()) -> None:
        self.features.fetch(add)
        self.fit = self._refitted(drop, add)
        leads = [*(lead for lead in self.leads if lead not in drop), *add]
        edges = np.cumsum([self._fixed, *self.features.layout.sizes(np.array(leads, int))])
        self.leads = dict(zip(leads, map(slice, edges, edges[1:]), strict=True))
        self._without = {}

    def without(self, lead: int) -> tuple[Fit, Evidence]:
        """The fit of the other leads, and what this one adds to it."""
        if lead not in self._without:
            fit = self._refitted([lead], [])
            self._without[lead] = fit, score_test(fit, self.fit.columns[self.leads[lead]])
        return self._without[lead]

    def _refitted(self, drop: Sequence[int], add: Sequence[int]) -> Fit:
        stays = np.ones(len(self.fit.columns), bool)
        for lead in drop:
            stays[self.leads[lead]] = False
        columns = np.vstack([self.fit.columns[stays], *(self.features[each] for each in add)])
        start = np.zeros((len(columns), self.likelihood.outputs))
        start[: stays.sum()] = self.fit.coef[stays]
        return self.likelihood.fit(columns, start)
