"""Telling a category's levels apart from the fills of their indicators.

A linear fill gives a level that lies between two others a middling value everywhere, so it is seldom the
largest. A linear discriminant on those fills finds it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tacitfit._selection.one_standard_error import choose_simplest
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
    groups: list[slice], values: np.ndarray, fill: Callable[[np.ndarray], np.ndarray]
) -> list[LevelRule]:
    """Return a rule for each group of indicators where it beats the largest one on held-out rows."""
    rules = []
    for group in groups:
        if (count := group.stop - group.start) not in _LEVELS:
            continue
        known = np.flatnonzero(~np.isnan(values[:, group.start]))
        rows = values[known[:: 1 + len(known) // _MOST_ROWS]]
        levels, rows[:, group] = rows[:, group].argmax(axis=1), np.nan
        filled, half = fill(rows), np.arange(len(rows)) % 2 == 0
        chosen = np.empty(len(rows), int)
        for part in (half, ~half):
            rule = _discriminant(group.start, filled[~part, group], np.eye(count)[levels[~part]])
            chosen[part] = rule.scores(filled[part]).argmax(axis=1)
        if choose_simplest([filled[:, group].argmax(axis=1) != levels, chosen != levels]):
            rules.append(_discriminant(group.start, filled[:, group], np.eye(count)[levels]))
    return rules


def _discriminant(first: int, fills: np.ndarray, indicators: np.ndarray) -> LevelRule:
    sizes = indicators.sum(axis=0) + 1e-9
    means = indicators.T @ fills / sizes[:, None]
    within = fills - indicators @ means
    spread = within.T @ within / len(fills) + (_RIDGE * fills.var() + 1e-12) * np.eye(len(sizes))
    weights = np.linalg.solve(spread, means.T)
    return LevelRule(first, weights, np.log(sizes) - np.diag(means @ weights) / 2)
