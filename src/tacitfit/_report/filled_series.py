"""A few of a table's columns as they were filled, with their bands and their outliers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tacitfit._notes import gathered_notes
from tacitfit._threads import Workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COVERAGE = 0.9
_MOST_SERIES, _MOST_WITH_OUTLIERS = 4, 2
# More rows than this are too close together to tell a fill from its neighbours.
_MOST_ROWS = 160
_OBSERVED, _FILLED, _OUTLIER = "0.25", "C0", "C3"


@dataclass(frozen=True)
class FilledSeries:
    """A stretch of one column. `places` are its rows' times, or their numbers."""

    name: str
    places: np.ndarray
    observed: np.ndarray
    filled: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_outlier: np.ndarray
    is_ordered: bool

    @property
    def caption(self) -> str:
        rows = "in time order" if self.is_ordered else "row by row"
        return f"A stretch of {self.name!r}, {rows}, with a {COVERAGE:.0%} interval around each fill."

    def draw(self, ax: "Axes") -> None:
        from matplotlib import dates

        places, is_hole, line = self.places, np.isnan(self.observed), "-" if self.is_ordered else "none"
        inliers = np.where(self.is_outlier, np.nan, self.observed)
        ax.plot(
            places, inliers, marker=".", markersize=4, linestyle=line, color=_OBSERVED, lw=1, label="observed"
        )
        if is_hole.any():
            self._draw_fills(ax, is_hole)
        if self.is_outlier.any():  # at the edge, since one such value would flatten all the others
            ax.set_ylim(limits := ax.get_ylim())
            spots = places[self.is_outlier], np.clip(self.observed[self.is_outlier], *limits)
            ax.plot(*spots, "X", color=_OUTLIER, markersize=9, clip_on=False, label="outlier")
        if places.dtype.kind == "M":
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        else:
            ax.set_xlabel("time" if self.is_ordered else "row")
        ax.set_ylabel(self.name, parse_math=False)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=4, frameon=False, fontsize="small")

    def _draw_fills(self, ax: "Axes", is_hole: np.ndarray) -> None:
        band = f"{COVERAGE:.0%} interval"
        if self.is_ordered:  # each stretch is joined to the observed cells at its ends
            is_near = (np.convolve(is_hole, [1, 1, 1])[1:-1] > 0) & ~self.is_outlier
            low, high = (np.where(is_near, end, np.nan) for end in (self.low, self.high))
            ax.fill_between(self.places, low, high, color=_FILLED, alpha=0.25, linewidth=0, label=band)
            ax.plot(self.places, np.where(is_near, self.filled, np.nan), color=_FILLED, lw=1, zorder=1.5)
        else:
            low, high = self.low[is_hole], self.high[is_hole]
            ax.vlines(self.places[is_hole], low, high, color=_FILLED, alpha=0.35, lw=2.5, label=band)
        ax.plot(self.places[is_hole], self.filled[is_hole], ".", markersize=4, color=_FILLED, label="filled")


def telling_series(model: Any, frame: pd.DataFrame, below: Any) -> list[FilledSeries]:
    """Return the columns with most outliers, and with most holes, each in the series where it has most."""
    filler, outliers = model._filler, model._filler.outliers()[0]
    if (filler.side_by_side or filler).model.errors is None:
        return []
    with gathered_notes():  # the fit has made them
        given, rows = model._read(frame, below)
    tables = [
        given.table.values,
        filler.fill(rows, Workers())[0],
        *filler.intervals(rows, COVERAGE, Workers()),
    ]
    is_hole, is_outlier = given.table.holes() & filler.valid.is_number, np.zeros(given.table.shape, bool)
    is_outlier[outliers.rows, outliers.columns] = True
    stamps = given.sequence and given.sequence.stamps
    places = given.order + 1 if stamps is None else stamps.to_numpy()
    groups = rows.times.series if rows.times else np.zeros(len(places), int)
    n_holes = np.where(is_hole.all(axis=0), 0, is_hole.sum(axis=0))
    columns = dict.fromkeys([*_most(is_outlier.sum(axis=0))[:_MOST_WITH_OUTLIERS], *_most(n_holes)])
    series = []
    for column in list(columns)[:_MOST_SERIES]:
        marks = is_outlier[:, column] if is_outlier[:, column].any() else is_hole[:, column]
        own = np.flatnonzero(groups == (group := np.bincount(groups, marks).argmax()))
        own = own[_busiest(is_hole[own, column], is_outlier[own, column])]
        labels = rows.times.labels[group] if rows.times and group < len(rows.times.labels) else ()
        observed, filled, low, high, marks = (each[own, column] for each in (*tables, is_outlier))
        name = ", ".join([str(model.column_ids_[column]), *labels])
        series.append(FilledSeries(name, places[own], observed, filled, low, high, marks, bool(rows.times)))
    return series


def _most(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def _busiest(is_hole: np.ndarray, is_outlier: np.ndarray) -> slice:
    """Return the stretch that shows an outlier, if any can, and the evenest mix of holes and values."""
    size = min(_MOST_ROWS, len(is_hole))
    holes, outliers = (np.convolve(marks, np.ones(size), "valid") for marks in (is_hole, is_outlier))
    best = np.flatnonzero((merit := np.minimum(holes, size - holes) + size * (outliers > 0)) == merit.max())
    first = int(best[len(best) // 2])
    return slice(first, first + size)
