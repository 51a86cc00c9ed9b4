"""The verdicts and figure of a phase diagram, from a table with one error per method and problem."""

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import ORANGE, add_legend, panels
from tacitfit._experiments.verdicts import Verdict, check

DEPTHS = (2, 3, 4)
RECOVERED = 0.1  # relative error


def judge_phases(table: pd.DataFrame, convex: str) -> list[Verdict]:
    shares = (table.error < RECOVERED).groupby(table.method).mean()
    gain = shares - shares[convex]
    name = f"share of problems recovered, less the {convex}'s {shares[convex]:.2f}"
    alike = [check(name, gain["depth 2"], above=-0.05, below=0.05)]
    better = [check(f"{name}, at depth {depth}", gain[f"depth {depth}"], above=0) for depth in DEPTHS[1:]]
    return [
        Verdict(f"Depth 2 recovers about as often as the {convex}", alike),
        Verdict(f"Depths 3 and 4 recover more often than the {convex}", better),
    ]


def draw_phases(table: pd.DataFrame, convex: str, *, title: str, x: str, y: str) -> Figure:
    """`x` and `y` name the columns of the table to spread the problems over."""
    figure, axes = panels(title, 4, sharey=True)
    figure.set_figwidth(12)
    shares = table.assign(recovered=table.error < RECOVERED).pivot_table("recovered", ["method", y], x)
    # The fewest samples at which the convex method recovers at least half of the draws.
    frontier = (shares.loc[convex] >= 0.5).idxmax(axis=1)[shares.loc[convex].max(axis=1) >= 0.5]
    for ax, method in zip(axes, [convex, *(f"depth {depth}" for depth in DEPTHS)], strict=True):
        cells = shares.loc[method]
        mesh = ax.pcolormesh(cells.columns, cells.index, cells, cmap="Blues", vmin=0, vmax=1)
        ax.plot(frontier, frontier.index, "o-", color=ORANGE, label=f"where the {convex} first recovers half")
        ax.set(title=f"{method}: {cells.to_numpy().mean():.0%}", xlabel=x, ylabel=y, yticks=cells.index)
        ax.label_outer()
    figure.colorbar(mesh, ax=figure.axes, label=f"share of draws with error < {RECOVERED}", pad=0.01)
    return add_legend(figure)
