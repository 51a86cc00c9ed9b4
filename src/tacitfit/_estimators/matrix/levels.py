"""Telling a category's levels apart from the fills of their indicators.

A linear fill gives a level that lies between two others a middling value everywhere, so it is seldom the
largest. A linear discriminant on those fills finds it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tacitfit._features.encoder import Encoder
from tacitfit._storage.records import storable

_LEVELS = range(3, 21)  # two have no middle, and many more would need more rows
_MOST_ROWS = 1000
_RIDGE = 1e-3  # of the fills' variance, since they sum to one


@storable
@dataclass(frozen=True)
class LevelRule:
    """For the indicators in the columns from `first` on."""

    first: int
    weights: np.ndarray
    constants: np.ndarray

    def scores(self, table: np.ndarray) -> np.ndarray:
        return table[:, self.first : self.first + len(self.constants)] @ self.weights + self.constants

    def decide(self, filled: np.ndarray) -> None:
        """Turn the filled indicators into those of the likeliest level."""
        cells = filled[:, self.first : self.first + len(self.constants)]
        np.copyto(cells, np.eye(len(self.constants))[self.scores(filled).argmax(1)], where=~np.isnan(cells))


def learn_level_rules(
    record: Encoder, values: np.ndarray, fill: Callable[[np.ndarray], np.ndarray]
) -> list[LevelRule]:
    """A rule for each category on whose known rows it beats the largest indicator by more than luck."""
    rules = []
    for _, span in record.spans():
        if (count := span.stop - span.start) not in _LEVELS:
            continue
        known = np.flatnonzero(~np.isnan(values[:, span.start]))
        rows = values[known[:: 1 + len(known) // _MOST_ROWS]]
        indicators, rows[:, span] = rows[:, span].astype(float), np.nan
        filled, levels, sizes = fill(rows), indicators.argmax(axis=1), indicators.sum(axis=0) + 1e-9
        fills = filled[:, span]
        means = indicators.T @ fills / sizes[:, None]
        spread = np.cov(fills - means[levels], rowvar=False) + (_RIDGE * fills.var() + 1e-12) * np.eye(count)
        weights = np.linalg.solve(spread, means.T)
        rule = LevelRule(span.start, weights, np.log(sizes) - np.diag(means @ weights) / 2)
        right, before = (each.argmax(axis=1) == levels for each in (rule.scores(filled), fills))
        if right.sum() - before.sum() > count + np.sqrt(np.sum(right != before)):
            rules.append(rule)
    return rules
