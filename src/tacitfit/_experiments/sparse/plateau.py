"""S4: the stretch of low error widens with depth."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import DEPTH_COLORS, add_legend, level, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.sparse.runs import paper_problem, trace
from tacitfit._experiments.verdicts import Verdict, check

START, STEP = 1e-5, 0.01
ITERATIONS = {2: 3000, 3: 10_000, 4: 25_000}


def run(depth: int, seed: int) -> pd.DataFrame:
    problem = paper_problem(seed, 100, 200)
    table = trace(problem, depth=depth, alpha=START ** (1 / depth), step=STEP, n_iter=ITERATIONS[depth])
    return table[["iteration", "error", "oracle_error"]]


def trials(options: Options) -> list[Trial]:
    return grid(run, depth=ITERATIONS, seed=options.seeds(30, 10))


def _plateau(runs: pd.DataFrame) -> pd.Series:
    """Find where the median log2 error is within 0.5 of its least."""
    curve = np.log2(runs.groupby("iteration").error.median())
    low = curve.index[curve <= curve.min() + 0.5]
    return pd.Series({"begins": low[0], "ends": low[-1], "least": curve.min(), "final": curve.iloc[-1]})


def judge(table: pd.DataFrame) -> list[Verdict]:
    plateaus = table.groupby("depth").apply(_plateau)
    widths = (plateaus.ends - plateaus.begins).to_numpy()
    checks = [
        check("width over that of the depth before", widths[1:] / widths[:-1], above=2),
        check("least median log2 error", plateaus.least, below=-5),
        check("its rise by the last iteration", plateaus.final - plateaus.least, above=2),
    ]
    return [Verdict("S4: the plateau of low error widens with depth", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels("The plateau of low error (bars) widens with depth", 1)
    floor = table.oracle_error.median()
    for depth, runs in table.groupby("depth"):
        color, plateau = DEPTH_COLORS[depth], _plateau(runs)
        median_curve(ax, runs, "iteration", "error", color=color, label=f"depth {depth}")
        ax.hlines(floor / 1.4**depth, plateau.begins, plateau.ends, color=color, linewidth=5)
    level(ax, floor, "least squares on the true columns")
    ax.set(xlabel="iteration", ylabel="squared error of the weights", yscale="log")
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="plateau",
    aliases=("S4",),
    settings="n=100, p=200, k=5, weights start at 1e-5, step 0.01; 30 draws.",
    trials=trials,
    judge=judge,
    draw=draw,
)
