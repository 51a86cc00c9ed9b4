"""A fast engine beside plain descent, from a table with a row per method and recorded time."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from tacitfit._experiments.drawing import SERIES_COLORS
from tacitfit._experiments.verdicts import Check, check

PLAIN, ENGINE = "plain descent", "fast engine"


def fewer_passes(table: pd.DataFrame, panel: str, factor: float) -> Check:
    passes = table.groupby(["method", panel, "seed"]).passes.first()
    return check("plain descent's passes over the engine's", passes[PLAIN] / passes[ENGINE], above=factor)


def draw_overlay(ax: Axes, run: pd.DataFrame, x: str, curves: Mapping[str, str]) -> None:
    """Draw both methods on the same axes. `curves` maps the columns to draw to their labels."""
    plain, fast = run[run.method == PLAIN], run[run.method == ENGINE]
    for (column, label), color in zip(curves.items(), SERIES_COLORS, strict=False):
        ax.plot(plain[x], plain[column], color=color, linewidth=5, alpha=0.5, label=f"{PLAIN}: {label}")
    lines = ax.plot(fast[x], fast[list(curves)], color="black", linewidth=0.9)
    lines[0].set_label(ENGINE)


def passes_taken(run: pd.DataFrame) -> str:
    passes = run.groupby("method").passes.first()
    return f"passes: {passes[PLAIN]:,} plain, {passes[ENGINE]:,} fast"
