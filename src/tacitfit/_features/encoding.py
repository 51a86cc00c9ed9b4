"""How one column of a table becomes a model's terms. The fields here are part of the model file format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tacitfit._features.categories import NO_VALUE, find_levels, level_codes
from tacitfit._io.table import Table
from tacitfit._notes import listing
from tacitfit._storage.records import storable

MAX_LEVELS = 200


@storable
@dataclass(frozen=True)
class Numbers:
    name: str
    fill: float  # for an empty cell: the training median, or NaN if there is no rule

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def rule(self) -> str:
        return "number" if np.isnan(self.fill) else f"number; {self.fill:.6g} if missing"


@storable
@dataclass(frozen=True)
class Categories:
    """One indicator for each level but the first, which the others are compared with."""

    name: str
    levels: list[str]
    fill: list[float]  # for any other value: each indicator's training mean, hence the average effect
    match_case: bool
    has_reference: bool = True  # if not, the first level has an indicator too

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={shown(level)}" for level in self.levels[self.has_reference :]]

    @property
    def reference(self) -> str:
        return shown(self.levels[0])

    @property
    def rule(self) -> str:
        others = listing([*map(shown, self.levels[self.has_reference :])])
        return f"{others} against {self.reference!r}" if self.has_reference else f"one of {others}"

    def codes(self, table: Table, name: str) -> np.ndarray:
        """Each row's position in `levels`, or -1."""
        return level_codes(table, name, self.levels, self.match_case)

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, None] == np.arange(self.has_reference, len(self.levels))

    def likeliest(self, indicators: np.ndarray) -> np.ndarray:
        """The code of each row's level, from estimates of its indicators."""
        if self.has_reference:
            indicators = np.column_stack([1 - indicators.sum(axis=1), indicators])
        return indicators.argmax(axis=1)


@storable
class Booleans(Categories):
    """A DataFrame's boolean column: one term under the column's own name, which is 1 for True."""

    @property
    def features(self) -> list[str]:
        return [self.name]

    def codes(self, table: Table, name: str) -> np.ndarray:
        codes = level_codes(table, name, [*self.levels, "0", "1"], match_case=False)
        return np.where(codes < 0, -1, codes % 2)


Column = Numbers | Categories


def learn_booleans(table: Table, name: str) -> Booleans:
    levels = ["False", "True"]
    codes = level_codes(table, name, levels, match_case=False)
    return Booleans(name, levels, [float(np.sum(codes == 1) / max(1, np.sum(codes >= 0)))], match_case=False)


def learn_categories(table: Table, name: str, is_predictor: bool, order: Sequence[str] = ()) -> Categories:
    """The commonest level comes first, unless the column has an `order` of its own.

    A value seen once could only fit its own row, so it gets no indicator. In a predictor, having no value
    is a level like any other; in a column that is to be filled, it is a hole.
    """
    levels, match_case = find_levels(table, name)
    counts = np.bincount(level_codes(table, name, levels, match_case), minlength=len(levels))
    is_level = [is_predictor or level != NO_VALUE for level in levels]
    kept = np.flatnonzero((counts > 1) & is_level)[:MAX_LEVELS].tolist()
    position = {level: index for index, level in enumerate(order)}
    kept.sort(key=lambda code: position.get(levels[code], len(order)))
    shares = (counts[kept] / counts[kept].sum())[is_predictor:]
    return Categories(name, [levels[code] for code in kept], shares.tolist(), match_case, is_predictor)


def shown(level: str) -> str:
    return "(missing)" if level == NO_VALUE else level
