"""A dense table as the fit sees it: the patterns of its holes, and cells to hold out in their likeness."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tacitfit._lowrank.completion.holdouts import fold_count, holdout_for
from tacitfit._lowrank.filling.hiding import cells_like
from tacitfit._lowrank.filling.patterns import Pattern, Patterns
from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._operators.entries import Holdout, MaskedHoldout

# New rows may have holes of any pattern, so each gets at least this share of the held-out cells.
_LEAST_PATTERN_SHARE = 0.15
# The ends of series err most by far. With a smaller share of the holes, they must not set the stop for all.
_ENDS_THAT_TUNE = 0.25


@dataclass(frozen=True)
class DenseTable:
    """NaN is a hole. Columns with one of `owners`, such as a category's indicators, are hidden together."""

    values: np.ndarray
    owners: np.ndarray
    order: Timeline | None

    @cached_property
    def holes(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def timeline(self) -> Timeline:
        return self.order or Timeline.consecutive(len(self.values))

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.found_in(self._own_holes, self.timeline, self.order is not None)

    @property
    def has_indicators(self) -> bool:
        return self._own_holes.shape[1] < len(self.owners)

    @cached_property
    def pattern_shares(self) -> np.ndarray:
        """Each pattern's share of the holes. A column with no value at all is not counted."""
        holes = self._own_holes
        counts = self.patterns.counts(holes, self.timeline)[:, ~holes.all(axis=0)].sum(axis=1)
        return counts / counts.sum() if counts.any() else np.eye(len(Pattern))[Pattern.SINGLE_CELLS]

    def hidden(self, shares: np.ndarray, fraction: float, seed: int, folds: int = 1) -> list[np.ndarray]:
        """Mark about `fraction` of the observed cells for each fold, with these shares of each pattern."""
        masks = cells_like(self._own_holes, self.timeline, fraction * shares / shares.sum(), seed, folds)
        return [mask[:, self.owners] for mask in masks]

    def cells_to_hold_out(self, fraction: float, seed: int) -> list[np.ndarray] | None:
        """Mark the cells of each fold, or return None where scattered cells are the right thing."""
        if not (self.patterns.runs or self.has_indicators):
            return None
        shares, count = self.pattern_shares.copy(), int(np.count_nonzero(~self.holes))
        if self.order is None:  # an empty row gets the average row, whatever the stop
            shares[Pattern.WHOLE_ROWS] = 0
        wanted = slice(Pattern.RUNS if self.order is None else Pattern.ENDS)
        shares[wanted] = np.maximum(shares[wanted], _LEAST_PATTERN_SHARE)
        folds = fold_count(
            count, fraction, self.holes.shape, err_together=shares[Pattern.ENDS] >= _ENDS_THAT_TUNE
        )
        return self.hidden(shares, holdout_for(count, fraction, seed).fraction, seed, folds)

    def holdout(self, hidden: np.ndarray) -> Holdout:
        """A row that is left with no value cannot tune the low rank, so its cells are not scored."""
        scored = hidden & ~(hidden | self.holes).all(axis=1, keepdims=True)
        if self.patterns.ends and self.pattern_shares[Pattern.ENDS] < _ENDS_THAT_TUNE:
            scored &= self.patterns.of(hidden | self.holes, self.timeline) != Pattern.ENDS
        return MaskedHoldout(hidden, scored)

    @cached_property
    def _own_holes(self) -> np.ndarray:
        """The holes, with one column for each owner."""
        firsts = np.unique(self.owners, return_index=True)[1]
        return self.holes if len(firsts) == len(self.owners) else self.holes[:, firsts]
