"""What a curve is a function of: a number, a category's level, or a date's place in a cycle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from tacitfit._features.columns import Categories, shown_level
from tacitfit._features.dates import CYCLES, WEEKDAYS, Dates, cycles_in
from tacitfit._features.encoder import Encoder
from tacitfit._features.gaps import Encoded
from tacitfit._storage.records import storable

_BY_ROWS, _BY_VALUES, _BY_DISTANCE = 0.5, 0.3, 0.2
"""How knots are shared out. Rows alone would leave none for a long tail, or beside a heap of zeros."""
_ROWS_FOR_KNOTS = 50_000
"""Knots are placed by a sample of so many, and the two ends."""


@storable
@dataclass(frozen=True, eq=False)
class Axis:
    """Its cells are its knots or levels, and then one for a missing value if the training rows had any."""

    name: str
    column: str
    kind: Literal["number", "date", "levels", "hour", "weekday", "season"]
    features: tuple[int, int]
    """Where the column's features start and stop."""
    levels: Sequence[str] = ()
    may_bend: bool = False
    """If not, a number's effect is a line, and a missing one is at its fill."""
    knots: np.ndarray | None = None
    mass: np.ndarray | None = None
    """The share of the training rows in each cell."""

    @property
    def size(self) -> int:
        """Count the cells, without that for a missing value."""
        return len(self.levels) if self.knots is None else len(self.knots)

    @property
    def has_missing(self) -> bool:
        return self.mass is not None and len(self.mass) > self.size

    @property
    def is_cycle(self) -> bool:
        return self.kind in CYCLES

    def values(self, rows: Encoded) -> np.ndarray:
        """Return each row's number, level or phase. A missing one is as the encoder filled it."""
        matrix, (start, stop) = rows.matrix, self.features
        is_operator = hasattr(matrix, "columns")
        block = matrix.columns(np.arange(start, stop)).T if is_operator else matrix[:, start:stop]
        values = block @ np.arange(1.0, stop - start + 1)  # indicators sum to their level's number
        return CYCLES[self.kind].phase(values) if self.is_cycle else values

    def gaps(self, rows: Encoded) -> np.ndarray:
        """Return a mask of the rows whose cell is missing, or holds an unknown level."""
        mask = np.zeros(rows.matrix.shape[0], bool)
        for gaps in (rows.gaps.missing, rows.gaps.unseen):
            mask |= gaps.get(self.column, gaps.get(self.features[0], False))
        return mask

    def places(self, rows: Encoded) -> np.ndarray:
        """Return each row's cell, with a fraction between two knots. Past an end it is that end's."""
        places = self.values(rows)
        if self.knots is not None:
            places = self.between_knots(places)
        return np.where(self.gaps(rows), self.size, places) if self.has_missing else places

    def between_knots(self, values: np.ndarray) -> np.ndarray:
        assert self.knots is not None
        return np.interp(values, self.knots, np.arange(self.size))

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """Return the slope of the least-squares line through each column of `values` (cells, columns)."""
        assert self.knots is not None and self.mass is not None
        mass = self.mass[: self.size]
        centred = self.knots - mass @ self.knots / (mass.sum() or 1.0)
        return (mass * centred) @ (values[: self.size] - values[0]) / (mass @ centred**2 or 1.0)

    def learned(self, rows: Encoded, share: np.ndarray, most_knots: int) -> tuple[Self, np.ndarray]:
        """Return this axis with its knots and masses, and the rows' places on it."""
        is_gap = self.gaps(rows) & self.may_bend
        is_known, knots = (share > 0) & ~is_gap, None
        if self.kind in ("hour", "season"):
            knots = np.linspace(0, CYCLES[self.kind].length, min(most_knots, CYCLES[self.kind].knots))
        elif self.kind in ("number", "date"):
            is_known = is_known if is_known.any() else share > 0
            knots = _knots(self.values(rows)[is_known], share[is_known], most_knots)
        axis = replace(self, knots=knots, mass=None)
        cells = axis.size + bool(share @ is_gap)
        places = replace(axis, mass=np.empty(cells)).places(rows)
        below = places.astype(np.intp)
        above = share * (places - below)
        mass = np.bincount(below, share - above, cells + 1) + np.bincount(below + 1, above, cells + 1)
        return replace(axis, mass=mass[:cells]), places


def axes_of(encoder: Encoder, rows: Encoded, share: np.ndarray, may_bend: np.ndarray) -> Iterator[Axis]:
    """Yield an axis for each column, and one for each cycle of a date. `may_bend` is a mask of features."""
    for position, name in enumerate(encoder.matrix.names if encoder.matrix else ()):
        yield Axis(name, name, "number", (position, position + 1), (), bool(may_bend[position]))
    for column, span in encoder.spans():
        name, features, bends = column.name, (span.start, span.stop), bool(may_bend[span.start])
        if isinstance(column, Categories):
            yield Axis(name, name, "levels", features, list(map(shown_level, column.levels)))
        elif isinstance(column, Dates):
            yield (trend := Axis(name, name, "date", features, (), bends))
            for kind in cycles_in(trend.values(rows)[(share > 0) & ~trend.gaps(rows) & bends]):
                yield Axis(f"{name} ({kind})", name, kind, features, WEEKDAYS * (kind == "weekday"), True)
        else:
            yield Axis(name, name, "number", features, (), bends)


def spacing(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return a coordinate from 0 to 1 for rising, distinct values, in which knots are evenly spaced."""
    ranks = np.cumsum(mass) - mass / 2
    by_values = np.linspace(0, 1, len(values))
    return _BY_ROWS * stretched(ranks) + _BY_VALUES * by_values + _BY_DISTANCE * stretched(values)


def stretched(values: np.ndarray) -> np.ndarray:
    return (values - values[0]) / (values[-1] - values[0] or 1.0)


def _knots(values: np.ndarray, share: np.ndarray, most: int) -> np.ndarray:
    some = np.append(
        np.arange(0, len(values), 1 + len(values) // _ROWS_FOR_KNOTS), [values.argmin(), values.argmax()]
    )
    distinct, position = np.unique(values[some], return_inverse=True)
    if len(distinct) <= most:
        return distinct
    coordinate = spacing(distinct, np.bincount(position[:-2], share[some[:-2]], len(distinct)))
    chosen = np.interp(np.linspace(0, 1, most), coordinate, np.arange(len(distinct)))
    return distinct[np.unique(np.rint(chosen).astype(int))]
