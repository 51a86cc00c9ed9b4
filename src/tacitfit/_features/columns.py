"""How one column of a table becomes a model's terms. The fields here are part of the model file format."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tacitfit._features.frames import style_of
from tacitfit._features.levels import NO_VALUE, Factor, spelling
from tacitfit._notes import listing
from tacitfit._storage.records import storable

RARE = "(rare)"
"""The level that the training values seen only once share. Alone, each could fit only its own row."""
MOST_DENSE_LEVELS = 200
"""A column with more is held in a sparse matrix. The completer, which is dense, keeps the commonest."""


@storable
@dataclass(frozen=True)
class Numbers:
    name: str
    fill: float  # for a missing cell: the training median, or NaN if there is no rule

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def rule(self) -> str:
        return "number" if np.isnan(self.fill) else f"number; {self.fill:.6g} if missing"


@storable
@dataclass(frozen=True)
class Categories:
    """Treatment coding: an indicator for each level but the first, which the others are compared with."""

    name: str
    levels: list[str]
    fill: list[float]  # each indicator's training mean, which weighs the levels in the average effect
    match_case: bool
    has_reference: bool = True  # if not, the first level has an indicator too
    values: list[Any] | None = None  # the levels as the training column held them, where that was not text

    @classmethod
    def learn(cls, factor: Factor, is_predictor: bool) -> Self | None:
        """Put the commonest level first, unless the column is ordered. Return None if too few repeat.

        In a predictor, having no value is a level like any other; in a column to be filled, it is a hole.
        """
        cells, (found, match_case) = factor.cells, factor.levels()
        codes = factor.codes(found, match_case)
        counts = np.bincount(codes, minlength=len(found))
        is_level = (counts > 1) & [is_predictor or level != NO_VALUE for level in found]
        kept = np.flatnonzero(is_level)[: None if is_predictor else MOST_DENSE_LEVELS].tolist()
        if len(kept) <= is_predictor:
            return None
        if getattr(cells.dtype, "ordered", False):
            order = {spelling(value, style_of(cells)): at for at, value in enumerate(cells.cat.categories)}
            kept.sort(key=lambda code: order.get(found[code], len(order)))
        levels, shares = [found[code] for code in kept], (counts[kept] / counts[kept].sum()).tolist()
        if is_predictor:
            is_pooled = not is_level.all() and RARE not in levels
            return cls(cells.name, levels + [RARE] * is_pooled, shares[1:] + [0.0] * is_pooled, match_case)
        values = cells.iloc[np.unique(codes, return_index=True)[1][kept]].tolist()
        are_numbers = all(isinstance(value, int | float) for value in values)
        return cls(cells.name, levels, shares, match_case, False, values if are_numbers else None)

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={shown_level(level)}" for level in self.levels[self.has_reference :]]

    @property
    def reference(self) -> str:
        return shown_level(self.levels[0])

    @property
    def rule(self) -> str:
        others = listing([*map(shown_level, self.levels[self.has_reference :])])
        return f"{others} against {self.reference!r}" if self.has_reference else f"one of {others}"

    def codes(self, factor: Factor) -> np.ndarray:
        """Return each row's position in `levels`, or -1."""
        return factor.codes(self.levels, self.match_case)


@storable
class Booleans(Categories):
    """A boolean column has one term, under the column's own name, which is 1 for True."""

    @classmethod
    def learn(cls, factor: Factor, is_predictor: bool) -> Self:
        codes = factor.codes(levels := ["False", "True"], match_case=False)
        share = float(np.sum(codes == 1) / max(1, np.sum(codes >= 0)))
        return cls(factor.name, levels, [share], match_case=False, values=[False, True])

    @property
    def features(self) -> list[str]:
        return [self.name]

    def codes(self, factor: Factor) -> np.ndarray:
        codes = factor.codes([*self.levels, "0", "1"], match_case=False)
        return np.where(codes < 0, -1, codes % 2)


Column = Numbers | Categories


def shown_level(level: str) -> str:
    return "(missing)" if level == NO_VALUE else level
