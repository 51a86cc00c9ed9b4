"""Phase diagrams, from a table with one relative error for each method and problem."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import ORANGE, add_legend, panels
from tacitfit._experiments.verdicts import Check, check

RECOVERED = 0.1


def gains(table: pd.DataFrame, convex: str, depths: list[int], **limits: float) -> list[Check]:
    """Return, for each depth, how much more of the problems it recovers than the convex method does."""
    shares = (table.error < RECOVERED).groupby(table.method).mean()
    return [
        check(
            f"share recovered at depth {depth}, less the {convex}'s {shares[convex]:.2f}",
            shares[f"depth {depth}"] - shares[convex],
            **limits,
        )
        for depth in depths
    ]


def draw_phases(title: str, rows: dict[str, pd.DataFrame], convex: str, *, x: str, y: str) -> Figure:
    """Draw a row of panels for each labelled table. `x` and `y` name the columns that span the plane."""
    figure, axes = panels(title, 4, len(rows), sharex=True, sharey=True)
    figure.set_figwidth(11.5)
    for row, (label, table) in zip(axes.reshape(len(rows), -1), rows.items(), strict=True):
        shares = table.assign(recovered=table.error < RECOVERED).pivot_table("recovered", ["method", y], x)
        for ax, method in zip(row, table.method.unique(), strict=True):
            cells = shares.loc[method]
            mesh = ax.pcolormesh(cells.columns, cells.index, cells, cmap="Blues", vmin=0, vmax=1)
            edge = f"right of this line, the {convex} recovers at least half"
            ax.plot(
                *_frontier(shares.loc[convex], mesh.get_coordinates()), color=ORANGE, linewidth=2, label=edge
            )
            ax.set(xlabel=x, ylabel=f"{y} ({label})", yticks=cells.index)
            ax.set_title(f"{method}: {cells.to_numpy().mean():.0%}")
            ax.label_outer()
    figure.colorbar(mesh, ax=figure.axes, label=f"share with relative error < {RECOVERED}", pad=0.01)
    return add_legend(figure)


def _frontier(shares: pd.DataFrame, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trace the left edge of each row's first cell that is at least half recovered."""
    failing = (~(shares >= 0.5).cummax(axis=1)).sum(axis=1)
    return corners[0, failing, 0].repeat(2), corners[:, 0, 1].repeat(2)[1:-1]
