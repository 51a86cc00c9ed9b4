"""Turning fills into values that their columns can hold: codes, and one level of a category."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.matching import nearest_of
from tacitfit._storage.records import storable

# A column holds codes if it has at most this many whole numbers, each in this many rows on average.
_MOST_CODES, _ROWS_PER_CODE = 10, 3
# Ratings are at least this many columns on one scale, which is longer than a yes or no, or a genotype.
_FEWEST_RATED_ITEMS, _SHORTEST_SCALE, _LONGEST_SCALE = 5, 4, 21


def find_codes(table: np.ndarray, numeric: np.ndarray) -> dict[int, np.ndarray] | None:
    """Return the sorted codes of each of the `numeric` columns that has a few, or None if all are ratings."""
    values = table[:, numeric]
    is_whole = ~(np.abs(values - np.round(values)) > 0).any(axis=0)
    distinct = {int(column): _distinct(table[:, column]) for column in numeric[is_whole]}
    counts = np.count_nonzero(~np.isnan(table), axis=0)
    codes = {
        column: each
        for column, each in distinct.items()
        if 1 < len(each) <= min(_MOST_CODES, counts[column] / _ROWS_PER_CODE)
    }
    return None if is_whole.all() and _are_ratings(values) else codes


def _are_ratings(values: np.ndarray) -> bool:
    """Say whether many columns share one short scale, and most of them reach over half of it."""
    if (
        values.shape[1] < _FEWEST_RATED_ITEMS
        or not _SHORTEST_SCALE <= len(scale := _distinct(values)) <= _LONGEST_SCALE
    ):
        return False
    # A column with few values shows little of its scale.
    is_busy = (counts := np.count_nonzero(~np.isnan(values), axis=0)) >= np.median(counts)
    return bool(
        np.median(np.fmax.reduce(values[:, is_busy]) - np.fmin.reduce(values[:, is_busy])) > np.ptp(scale) / 2
    )


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


@storable
@dataclass(frozen=True)
class ValidValues:
    """Columns with one of `owners` are a category's indicators. `codes` has the values of some others."""

    owners: np.ndarray
    is_number: np.ndarray
    codes: dict[int, np.ndarray]
    keeps_integers: bool = False
    """Whether a column of an integer type gets whole numbers, as all but ratings do."""

    @classmethod
    def of(cls, width: int) -> "ValidValues":
        """Allow any number in each of `width` columns."""
        return cls(np.arange(width), np.ones(width, bool), {})

    @property
    def groups(self) -> list[slice]:
        _, firsts, sizes = np.unique(self.owners, return_index=True, return_counts=True)
        return list(map(slice, firsts.tolist(), (firsts + sizes).tolist()))

    def round(self, filled: np.ndarray, holes: np.ndarray) -> None:
        """Move the holes of coded columns, in place, to the nearest code."""
        for column, codes in self.codes.items():
            rows = holes[:, column] & ~np.isnan(filled[:, column])
            filled[rows, column] = nearest_of(codes, filled[rows, column])

    def narrow(self, ends: list[np.ndarray], filled: np.ndarray, holes: np.ndarray) -> None:
        """Move the `ends` of intervals, in place, to the outermost codes that they hold, or to the fill's."""
        for column, codes in self.codes.items():
            rows = holes[:, column]
            low, high = (end[rows, column] for end in ends)
            nearest = nearest_of(codes, filled[rows, column])
            ends[0][rows, column] = np.minimum(nearest, codes.take(np.searchsorted(codes, low), mode="clip"))
            highest = codes.take(np.searchsorted(codes, high, "right") - 1, mode="clip")
            ends[1][rows, column] = np.maximum(nearest, highest)

    def draw(
        self, table: np.ndarray, holes: np.ndarray, means: np.ndarray, random: np.random.Generator
    ) -> None:
        """Make drawn holes valid, in place. Levels, and two codes, get their chances from `means`."""
        self.round(table, holes)
        for group in self.groups:
            codes = self.codes.get(group.start, np.empty(0)) if self.is_number[group.start] else np.arange(2)
            rows = holes[:, group.start]
            if group.stop - group.start > 1:
                chances = np.cumsum(np.maximum(means[rows, group], 1e-9), axis=1)
                levels = np.argmax(chances > chances[:, -1:] * random.random((len(chances), 1)), axis=1)
                table[rows, group] = np.eye(chances.shape[1])[levels]
            elif len(codes) == 2:
                is_high = means[rows, group.start] > codes[0] + np.ptp(codes) * random.random(rows.sum())
                table[rows, group.start] = np.take(codes, is_high.astype(int))
