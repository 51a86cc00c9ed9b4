"""A first estimate of a hole's standard error, from what is known of its row and its neighbours in time."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.patterns import Surroundings
from tacitfit._storage.records import storable

LEAST_SHARE = 1e-14
"""Stands in for a variance of zero."""
# Enough for the fixed point to settle in a row with few cells.
_SETTLING_ROUNDS = 40


@storable
@dataclass(frozen=True)
class ConditionalVariance:
    """The share of a column's variance that its row leaves unknown, and that its neighbours in time do.

    `by_count` is for the numbers of known cells in `counts`, and `by_distance[k]` for `2 ** k` steps.
    """

    counts: np.ndarray
    by_count: np.ndarray
    by_distance: np.ndarray | None

    @classmethod
    def of(
        cls, strengths: np.ndarray, noise: float, width: int, grid: np.ndarray | None
    ) -> "ConditionalVariance":
        """`strengths` are the variances that a row's directions give a cell. `grid` is standardized."""
        counts = np.append(0, np.geomspace(1, width, 32))
        noise = max(noise, LEAST_SHARE)
        left = np.full(len(counts), noise + strengths.sum())
        # What is left of one direction is noise to the others: Tse and Hanly's fixed point.
        for _ in range(_SETTLING_ROUNDS):
            left = noise + np.sum(strengths / (1 + (counts / left)[:, None] * strengths), axis=1)
        return cls(counts, left / left[0], None if grid is None else _variogram(grid))

    def standard_errors(self, holes: Surroundings) -> np.ndarray:
        """Return the standard error of each hole, in its column's standard deviations."""
        precisions = 1 / np.interp(holes.known, self.counts, self.by_count)
        if self.by_distance is not None:
            last = len(self.by_distance) - 1
            place = np.log2(np.clip(holes.distances, 1, 2.0**last))
            below, above = (
                self.by_distance[f(place).astype(int), holes.columns] for f in (np.floor, np.ceil)
            )
            precisions += 1 / (below + place % 1 * (above - below)) - 1
        return precisions**-0.5


def _variogram(grid: np.ndarray) -> np.ndarray:
    """Return half the mean squared change of each column over 1, 2, 4, ... steps. It rises, and ends at 1."""
    shares = []
    for lag in 2 ** np.arange(max(len(grid) // 2, 1).bit_length()):
        changes = np.square(grid[lag:] - grid[:-lag])
        is_known = ~np.isnan(changes)
        shares.append((changes.sum(axis=0, where=is_known) / 2 + 1e-3) / (is_known.sum(axis=0) + 1e-3))
    return np.clip(np.maximum.accumulate([*shares, np.ones(grid.shape[1])]), LEAST_SHARE, 1)
