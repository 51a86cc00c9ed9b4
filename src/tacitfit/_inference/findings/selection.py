"""An unshrunk model of chosen features, which a search changes one step at a time."""

from collections.abc import Sequence

import numpy as np

from tacitfit._inference.findings.features import Features
from tacitfit._inference.findings.observed import Gap, observed_test
from tacitfit._inference.findings.score_test import Evidence
from tacitfit._inference.likelihood import Fit, Likelihood


class Selection:
    """The intercept, kept columns and `factors`, which are always in, followed by the `leads`.

    A filled column is followed by an indicator of its holes, since those need not be typical values.
    """

    def __init__(
        self, features: Features, likelihood: Likelihood, intercept: bool, factors: np.ndarray
    ) -> None:
        self.features, self.likelihood = features, likelihood
        kept, filled = features.read(features.layout.kept)
        self._kept_gaps = [
            Gap(slice(at, at + 1), rows)
            for at, term in enumerate(features.layout.kept.tolist())
            if (rows := filled.get(term, features.levelled(term))) is not None
        ]
        constant = np.ones((int(intercept), len(likelihood.rows)))
        fixed = np.vstack([kept, *map(features.indicator, filled.values()), constant, factors])
        self.factors = slice(len(fixed) - len(factors), len(fixed))
        self.fit = likelihood.fit(fixed, np.zeros((len(fixed), likelihood.outputs)))
        self.leads: dict[int, slice] = {}
        """Each one's own columns."""
        self._owners = np.full(len(fixed), -1)
        self._holes: dict[int, np.ndarray | None] = {}
        self._without: dict[int, tuple[Fit, Evidence]] = {}

    def change(self, *, drop: Sequence[int] = (), add: Sequence[int] = ()) -> None:
        features = self.features
        features.fetch(add)
        blocks = [np.vstack([features[each], features.indicator(features.filled(each))]) for each in add]
        stays = ~np.isin(self._owners, drop)
        self.fit = self.refitted(stays, blocks)
        self._owners = np.append(self._owners[stays], np.repeat(add, list(map(len, blocks)))).astype(int)
        self._holes = {lead: rows for lead, rows in self._holes.items() if lead not in drop}
        self._holes |= {lead: features.missing(lead) for lead in add}
        self.leads, self._without = self._spans(self._owners), {}

    def test(self, feature: int) -> Evidence:
        """Test what a feature that is not a lead would add."""
        return self._test(self.fit, self.leads, feature)

    def without(self, lead: int) -> tuple[Fit, Evidence]:
        """Return the fit of the other leads, and what this one adds to it."""
        if lead not in self._without:
            fit = self.refitted(stays := self._owners != lead)
            self._without[lead] = fit, self._test(fit, self._spans(self._owners[stays]), lead)
        return self._without[lead]

    def weights(self, lead: int) -> np.ndarray:
        """Return a lead's standardized (columns, outputs), from the rows on which it was tested."""
        return self.fit.on(self.without(lead)[1].rows).coef[self.leads[lead]]

    def refitted(self, stays: np.ndarray, blocks: Sequence[np.ndarray] = ()) -> Fit:
        """Return the fit of the columns in a mask, and of these others."""
        columns = np.vstack([self.fit.columns[stays], *blocks])
        start = np.zeros((len(columns), self.likelihood.outputs))
        start[: stays.sum()] = self.fit.coef[stays]
        return self.likelihood.fit(columns, start)

    def _test(self, fit: Fit, spans: dict[int, slice], feature: int) -> Evidence:
        gaps = [Gap(span, rows) for lead, span in spans.items() if (rows := self._holes[lead]) is not None]
        return observed_test(
            fit, self.features[feature], ~self.features.filled(feature), self._kept_gaps + gaps
        )

    def _spans(self, owners: np.ndarray) -> dict[int, slice]:
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        ends = starts + self.features.layout.sizes(owners[starts])
        return dict(zip(owners[starts].tolist(), map(slice, starts, ends), strict=True))
