"""The look that all the figures share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#777777"
SERIES_COLORS = BLUE, ORANGE, GREEN, RED
DEPTH_COLORS = {2: BLUE, 3: ORANGE, 4: GREEN, 5: PURPLE, 10: RED}


def panels(title: str, columns: int, rows: int = 1, **shared: bool | str) -> tuple[Figure, np.ndarray]:
    """Return a figure and its axes, flattened row by row."""
    figure = Figure(figsize=(max(8.5, 3.5 * columns), 1 + 2.9 * rows), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    figure.subplots(rows, columns, **shared)  # type: ignore[call-overload]
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, np.array(figure.axes)


def add_legend(figure: Figure, columns: int = 4) -> Figure:
    """Put one legend under the panels, naming each label once."""
    handles = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def median_curve(ax: Axes, table: pd.DataFrame, x: str, y: str, *, color: str, **style: Any) -> None:
    """Draw the median over the draws, in a band from their lower to their upper quartile."""
    spread = table.groupby(x)[y].quantile(np.array([0.25, 0.5, 0.75])).unstack()
    ax.fill_between(spread.index, spread[0.25], spread[0.75], color=color, alpha=0.2, linewidth=0)
    ax.plot(spread[0.5], color=color, **style)


def level(ax: Axes, height: float, label: str, *, color: str = "black", style: str = "--") -> None:
    ax.axhline(height, color=color, linestyle=style, linewidth=1, label=label)


def log_ticks(ax: Axes, values: pd.Series) -> None:
    """Make the x axis logarithmic, with a tick at each value tried."""
    ticks = values.unique()
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xticks([], minor=True)


def first_draw(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.seed == table.seed.min()]
