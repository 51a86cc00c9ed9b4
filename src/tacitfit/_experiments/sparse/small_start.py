"""Remark 2, which has no figure: the window widens as the start shrinks."""

from itertools import pairwise

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import BLUE, GREEN, RED, add_legend, log_ticks, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.sparse.runs import WINDOW_PRECISION, measured_window, paper_problem, trace
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.theory import noise_level, stopping_window

STEP = 0.01
# The theorem's bound on the other weights shrinks with the start, so its windows cannot be compared.
BOUND = 0.05
CLAIMS = {2: "Depth 2, which the remark leaves out", 3: "Remark 2, at depth 3"}
ALPHAS = {2: (1e-2, 1e-4, 1e-6, 1e-8), 3: (0.04, 0.02, 0.01, 0.005)}


def run(depth: int, alpha: float, seed: int) -> pd.DataFrame:
    problem = paper_problem(seed, 100, 200)
    predicted = stopping_window(
        problem.w, depth=depth, alpha=alpha, eps=WINDOW_PRECISION, noise_level=noise_level(*problem)
    )
    table = trace(problem, depth=depth, alpha=alpha, step=STEP, n_iter=round(4 * predicted.closes / STEP))
    return measured_window(table, BOUND).to_frame().T


def trials(options: Options) -> list[Trial]:
    return [
        Trial(run, depth=depth, alpha=alpha, seed=seed)
        for depth, alphas in ALPHAS.items()
        for alpha in alphas
        for seed in options.seeds(30, 3)
    ]


def judge(table: pd.DataFrame) -> list[Verdict]:
    verdicts = []
    for depth, alphas in ALPHAS.items():
        widths = table[table.depth == depth].groupby("alpha").width.median()
        checks = [
            check(
                f"median width gained from alpha={large:g} to {small:g}",
                widths[small] - widths[large],
                above=0,
            )
            for large, small in pairwise(alphas)
        ]
        verdicts.append(Verdict(f"{CLAIMS[depth]}: every smaller start widens the window", checks))
    return verdicts


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("The stopping window widens as the start shrinks", 2)
    for ax, (depth, windows) in zip(axes, table.groupby("depth"), strict=True):
        median_curve(ax, windows, "alpha", "opens", color=BLUE, label="opens: all signals found", marker="o")
        median_curve(
            ax, windows, "alpha", "closes", color=RED, label=f"closes: another passes {BOUND}", marker="o"
        )
        median_curve(ax, windows, "alpha", "width", color=GREEN, label="width", marker="s")
        log_ticks(ax, windows.alpha)
        ax.invert_xaxis()
        ax.set(title=f"depth {depth}", xlabel=r"start $\alpha$ (shrinking to the right)", ylabel="iterations")
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="small-start",
    settings="The problem of `window`, at depths 2 and 3 and four starts each; 30 draws. "
    f"The window closes when another weight passes {BOUND}, whatever the start. "
    "A run lasts four times as long as its predicted window, and a window still open then counts as closed.",
    trials=trials,
    judge=judge,
    draw=draw,
)
