"""The missingness patterns of a table's holes."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tacitfit._lowrank.filling.timeline import Timeline
from tacitfit._storage.records import storable


class Pattern(IntEnum):
    SINGLE_CELLS = 0
    RUNS = 1
    WHOLE_ROWS = 2
    ENDS = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


# Shorter stretches down a column come about by chance among scattered holes.
LEAST_RUN = 4
# Holes come in runs if one makes the next cell this much likelier to be a hole too.
_CLUMPING = 0.3
# A series has lost its end if scattered holes would leave so long a gap, at any end, with less chance.
_BY_CHANCE = 0.01


@storable
@dataclass(frozen=True)
class Patterns:
    """Whether runs, and the ends of series, are told apart from a table's other holes."""

    runs: bool
    ends: bool

    @classmethod
    def found_in(cls, holes: np.ndarray, timeline: Timeline, is_ordered: bool) -> "Patterns":
        is_used = ~np.all(holes, axis=1)
        ends = _has_ends(holes, is_used, timeline, is_ordered)
        return cls(is_ordered or ends or _has_runs(holes[is_used]), ends)

    def of(self, holes: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Return the `Pattern` of each hole. An empty row neither ends a run nor lengthens it."""
        patterns, is_empty = np.full(holes.shape, Pattern.SINGLE_CELLS, np.int8), holes.all(axis=1)
        if self.runs:
            patterns[~is_empty] = stretches(holes[~is_empty])[1] >= LEAST_RUN
        if self.ends:
            patterns[np.logical_or(*at_ends(holes, timeline))] = Pattern.ENDS
        patterns[is_empty] = Pattern.WHOLE_ROWS
        return patterns

    def counts(self, holes: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Count the holes of each pattern in each column."""
        patterns = self.of(holes, timeline)
        return np.array([np.count_nonzero(holes & (patterns == each), axis=0) for each in Pattern])


@dataclass(frozen=True)
class Surroundings:
    """Some holes: where each is, its pattern, the known cells of its row, and the steps to a value."""

    rows: np.ndarray
    columns: np.ndarray
    patterns: np.ndarray
    known: np.ndarray
    distances: np.ndarray

    @classmethod
    def of(
        cls, holes: np.ndarray, asked: np.ndarray, patterns: Patterns, timeline: Timeline
    ) -> "Surroundings":
        """Describe the `asked` ones among a table's holes, row by row."""
        rows, columns = np.nonzero(asked)
        distances = np.minimum(*timeline.gaps(holes))[asked] if patterns.runs else np.ones(len(rows))
        known = np.count_nonzero(~holes, axis=1)[rows]
        return cls(rows, columns, patterns.of(holes, timeline)[asked], known, distances)

    @classmethod
    def scattered(cls, rows: np.ndarray, columns: np.ndarray, known: np.ndarray) -> "Surroundings":
        patterns = np.where(known > 0, Pattern.SINGLE_CELLS, Pattern.WHOLE_ROWS)
        return cls(rows, columns, patterns, known, np.ones(len(rows)))

    @classmethod
    def joined(cls, parts: list["Surroundings"]) -> "Surroundings":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def growth(self, power: float) -> np.ndarray:
        """Return the factor by which an error grows with the distance past the end of a series."""
        return np.where(self.patterns == Pattern.ENDS, self.distances, 1) ** power

    def stretch_counts(self) -> np.ndarray:
        """Count each pattern's cells that are not directly below another, and so err on their own."""
        places = self.columns.astype(np.int64) << 32 | self.rows.astype(np.int64)
        is_first = ~np.isin(places - 1, places[self.patterns != Pattern.SINGLE_CELLS])
        # Ends fall at the same times and share their shocks, so each counts half.
        return np.bincount(self.patterns, is_first / (1 + (self.patterns == Pattern.ENDS)), len(Pattern))


def stretches(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each marked cell's place in the stretch of marks down its column, and that stretch's length."""
    places, after = (_marks_so_far(side) for side in (mask, mask[::-1]))
    return places, np.where(mask, places + after[::-1] - 1, 0)


def known_around(holes: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Count the values in each cell's series and column up to that cell, and from it on."""
    totals = timeline.totals(~holes).astype(np.int32)
    so_far = np.cumsum(~holes, axis=0, dtype=np.int32) - (totals.cumsum(axis=0) - totals)[timeline.series]
    return so_far, totals[timeline.series] - so_far + ~holes


def at_ends(holes: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Mark the holes that come before the first value of their series, and those after the last."""
    before, after = known_around(holes, timeline)
    return (before == 0) & (after > 0), (after == 0) & (before > 0)


def _marks_so_far(mask: np.ndarray) -> np.ndarray:
    rows = np.arange(1, len(mask) + 1, dtype=np.int32)[:, None]
    return rows - np.maximum.accumulate(np.where(mask, 0, rows))


def _has_runs(holes: np.ndarray) -> bool:
    rates = holes.mean(axis=0) if len(holes) else np.zeros(1)
    pairs = np.count_nonzero(holes[1:] & holes[:-1]) / max(len(holes) - 1, 1)
    return bool(pairs - rates @ rates > _CLUMPING * (rates @ (1 - rates)))


def _has_ends(holes: np.ndarray, is_used: np.ndarray, timeline: Timeline, is_ordered: bool) -> bool:
    lengths = np.array([timeline.totals(end & is_used[:, None]) for end in at_ends(holes, timeline)])
    lost = lengths.sum(axis=(0, 1))
    rates = (holes[is_used].sum(axis=0) - lost) / np.maximum(is_used.sum() - lost, 1)
    is_unlikely = np.maximum(rates, np.median(rates)) ** lengths < _BY_CHANCE / lengths.size
    # Without a time order, one hole in the first or the last row is like any other.
    return bool((is_unlikely & (lengths > (0 if is_ordered else 1))).any())
