"""The record of a table's sampling structure, which tuning, scores, findings and intervals all follow."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tacitfit._notes import counted, option


@dataclass(frozen=True)
class Sampling:
    """Rows are independent unless they have `groups` or `times`."""

    rows: int
    groups: np.ndarray | None = None
    """A number for each row. Rows that share one are dependent."""
    times: np.ndarray | None = None
    """Each row's time, in whole steps."""
    series: np.ndarray | None = None
    """A number for each row, where several series are stacked, such as each store's days."""
    steps: np.ndarray | None = None
    """Each row's place in an undated series of short memory. Its `groups` are stretches of rows."""
    id_column: Hashable | None = None
    """The column of X that only names the groups, and so is no predictor."""
    evidence: str | None = None
    """What showed the dependence, if it was detected."""
    is_given: bool = False
    """Whether the user stated the structure, so that nothing is to be detected."""

    @property
    def in_time(self) -> Self:
        """The same structure, with any stretches of rows as the series that they were cut from."""
        return self if self.steps is None else replace(self, groups=None, times=self.steps, steps=None)

    @property
    def units(self) -> np.ndarray:
        """Each row's group, or the row's own number."""
        return np.arange(self.rows) if self.groups is None else self.groups

    @property
    def description(self) -> str:
        order = "" if self.times is None else " in time order"
        if self.groups is not None:
            return f"rows{order and order + ','} in " + counted(len(np.unique(self.groups)), "group")
        return f"rows{order}" if order else "independent rows"

    @property
    def note(self) -> str | None:
        """What was detected, what follows from it, and how to overrule it."""
        if self.evidence is None:
            return None
        action = "each fold predicts later rows from earlier ones"
        if self.groups is not None and self.times is not None:
            action += " of other groups"
        elif self.steps is not None:
            action = "neighbouring rows are held out together"
        elif self.groups is not None:
            action = f"the {self.description} are held out, and counted, a group at a time"
        way = option('cv="shuffled"', "--fold-shuffle")
        left_out = "" if self.id_column is None else f" {self.id_column!r} is no predictor."
        return f"{self.evidence}, so {action}.{left_out} For independent rows, use {way}."

    @property
    def fit_params(self) -> dict[str, Any]:
        """The keywords with which another fit follows this structure, and detects none of its own."""
        if self.times is None:
            return {"groups": self.units}
        return {"groups": self.groups, "times": self.times}

    def take(self, rows: np.ndarray) -> Self:
        """The same structure on some of the rows, given by their numbers."""
        per_row = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, rows=len(rows), **per_row)
