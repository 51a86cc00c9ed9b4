"""S1: the window in which it is safe to stop widens with depth."""

from itertools import pairwise

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import GREEN, RED, add_legend, level, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.sparse.runs import (
    WINDOW_PRECISION,
    draw_weights,
    measured_window,
    paper_problem,
    trace,
)
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.theory import noise_level, stopping_window

ALPHA, STEP = 0.005, 0.01
ITERATIONS = {2: 3000, 3: 50_000, 4: 3_200_000}


def run(depth: int, seed: int) -> pd.DataFrame:
    problem = paper_problem(seed, 100, 200)
    predicted = stopping_window(
        problem.w, depth=depth, alpha=ALPHA, eps=WINDOW_PRECISION, noise_level=noise_level(*problem)
    )
    table = trace(problem, depth=depth, alpha=ALPHA, step=STEP, n_iter=ITERATIONS[depth])
    return table.assign(predicted_open=predicted.opens / STEP, predicted_close=predicted.closes / STEP)


def trials(options: Options) -> list[Trial]:
    deepest = [] if options.quick else grid(run, depth=[4], seed=options.seeds(3))
    return deepest + grid(run, depth=[2, 3], seed=options.seeds(30, 5))


def _windows(table: pd.DataFrame) -> pd.DataFrame:
    runs = table.groupby(["depth", "seed"])
    windows = runs.apply(lambda run: measured_window(run, ALPHA ** (run.name[0] / 4)))
    return windows.join(runs[["predicted_open", "predicted_close"]].first())


def judge(table: pd.DataFrame) -> list[Verdict]:
    windows = _windows(table)
    widths = windows.width.groupby("depth").median()
    growth = [
        check(f"median width, depth {deep} over depth {shallow}", widths[deep] / widths[shallow], above=10)
        for shallow, deep in pairwise(widths.index)
    ]
    opening = check("iteration at which depth 3 opens", windows.opens[3], above=2500, below=6650)
    arrival = check("arrival over predicted time", windows.opens / windows.predicted_open, below=1)
    return [
        Verdict("S1: the stopping window widens with depth", [*growth, opening]),
        Verdict("Theorem 1: every signal arrives by the predicted time", [arrival]),
    ]


def draw(table: pd.DataFrame) -> Figure:
    title = "The stopping window widens with depth (median draw; the time axes differ)"
    figure, axes = panels(title, table.depth.nunique(), sharey=True)
    for ax, (depth, windows) in zip(axes, _windows(table).groupby("depth"), strict=True):
        window = windows.sort_values("width").iloc[len(windows) // 2]
        run = table[(table.depth == depth) & (table.seed == window.name[1])]
        draw_weights(ax, run[run.iteration <= 1.6 * window.closes])
        ax.axvspan(
            window.closes - window.width, window.closes, color=GREEN, alpha=0.15, label="measured window"
        )
        ax.axvline(window.predicted_open, color="black", linestyle=":", label="predicted latest arrival")
        level(ax, ALPHA ** (depth / 4), r"bound on other weights, $\alpha^{N/4}$", color=RED)
        ax.set(title=f"depth {depth}: {window.width:,.0f} iterations wide", yscale="log", ylim=(1e-4, 2))
        ax.label_outer()
    return add_legend(figure, 3)


EXPERIMENT = Experiment(
    name="window",
    aliases=("S1",),
    settings="n=100, p=200, k=5, alpha=0.005, step 0.01; 30 draws at depths 2 and 3, and 3 at depth 4. "
    "A signal has arrived when it is within 0.25 of its true value; "
    "the noise keeps many draws from ever meeting the authors' 0.1.",
    trials=trials,
    judge=judge,
    draw=draw,
)
