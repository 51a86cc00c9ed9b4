"""A few of a table's columns as they were filled, with their bands and their wild cells."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COVERAGE = 0.9
_MOST_SERIES, _MOST_WITH_WILD_CELLS = 4, 2
# More rows than this are too close together to tell a fill from its neighbours.
_MOST_ROWS = 160
_OBSERVED, _FILLED, _WILD = "0.25", "C0", "C3"


@dataclass(frozen=True)
class FilledSeries:
    """A stretch of one column. `places` are its rows' times, or their numbers."""

    name: str
    places: np.ndarray
    observed: np.ndarray
    filled: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_wild: np.ndarray
    is_ordered: bool

    @property
    def caption(self) -> str:
        rows = "in time order" if self.is_ordered else "row by row"
        return f"A stretch of {self.name!r}, {rows}, with a {COVERAGE:.0%} interval around each fill."

    def draw(self, ax: "Axes") -> None:
        from matplotlib import dates

        places, is_hole, line = self.places, np.isnan(self.observed), "-" if self.is_ordered else "none"
        calm = np.where(self.is_wild, np.nan, self.observed)
        ax.plot(
            places, calm, marker=".", markersize=4, linestyle=line, color=_OBSERVED, lw=1, label="observed"
        )
        if is_hole.any():
            self._draw_fills(ax, is_hole)
        if self.is_wild.any():  # at the edge, since one such value would flatten all the others
            ax.set_ylim(limits := ax.get_ylim())
            spots = places[self.is_wild], np.clip(self.observed[self.is_wild], *limits)
            ax.plot(*spots, "X", color=_WILD, markersize=9, clip_on=False, label="wild cell")
        if places.dtype.kind == "M":
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        else:
            ax.set_xlabel("time" if self.is_ordered else "row")
        ax.set_ylabel(self.name, parse_math=False)
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=4, frameon=False, fontsize="small")

    def _draw_fills(self, ax: "Axes", is_hole: np.ndarray) -> None:
        band = f"{COVERAGE:.0%} interval"
        if self.is_ordered:  # each stretch is joined to the observed cells at its ends
            is_near = (np.convolve(is_hole, [1, 1, 1])[1:-1] > 0) & ~self.is_wild
            low, high = (np.where(is_near, end, np.nan) for end in (self.low, self.high))
            ax.fill_between(self.places, low, high, color=_FILLED, alpha=0.25, linewidth=0, label=band)
            ax.plot(self.places, np.where(is_near, self.filled, np.nan), color=_FILLED, lw=1, zorder=1.5)
        else:
            low, high = self.low[is_hole], self.high[is_hole]
            ax.vlines(self.places[is_hole], low, high, color=_FILLED, alpha=0.35, lw=2.5, label=band)
        ax.plot(self.places[is_hole], self.filled[is_hole], ".", markersize=4, color=_FILLED, label="filled")


def telling_series(
    frames: list[pd.DataFrame], is_wild: np.ndarray, *, has_times: bool, is_ordered: bool
) -> list[FilledSeries]:
    """From the observed, filled, low and high tables: the columns with most wild cells, and most holes."""
    index = frames[0].index
    order = np.argsort(index, kind="stable") if has_times else np.arange(len(index))
    places = index.to_numpy()[order] if has_times else order + 1
    is_hole, is_wild = frames[0].isna().to_numpy()[order], is_wild[order]
    n_holes = np.where(is_hole.all(axis=0), 0, is_hole.sum(axis=0))
    columns = dict.fromkeys([*_most(is_wild.sum(axis=0))[:_MOST_WITH_WILD_CELLS], *_most(n_holes)])
    series = []
    for column in list(columns)[:_MOST_SERIES]:
        rows = _busiest(is_hole[:, column], is_wild[:, column])
        observed, filled, low, high = (frame.iloc[order[rows], column].to_numpy(float) for frame in frames)
        name, wild = str(frames[0].columns[column]), is_wild[rows, column]
        series.append(FilledSeries(name, places[rows], observed, filled, low, high, wild, is_ordered))
    return series


def _most(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def _busiest(is_hole: np.ndarray, is_wild: np.ndarray) -> slice:
    """The stretch that shows a wild cell, if any can, and as even a mix of holes and values as there is."""
    size = min(_MOST_ROWS, len(is_hole))
    holes, wild = (np.convolve(marks, np.ones(size), "valid") for marks in (is_hole, is_wild))
    best = np.flatnonzero((merit := np.minimum(holes, size - holes) + size * (wild > 0)) == merit.max())
    first = int(best[len(best) // 2])
    return slice(first, first + size)
