"""S3: a start that is too large for depth 2 works when deeper."""

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import DEPTH_COLORS, add_legend, level, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.sparse.runs import paper_problem, trace, usual_step
from tacitfit._experiments.verdicts import Verdict, check

START = 2e-3
ITERATIONS = {2: 1000, 3: 2000, 10: 5000}
STEPS = {2: 0.025, 3: usual_step(3), 10: usual_step(10)}


def run(depth: int, n_iter: int, seed: int) -> pd.DataFrame:
    return trace(
        paper_problem(seed), depth=depth, alpha=START ** (1 / depth), step=STEPS[depth], n_iter=n_iter
    )


def trials(options: Options) -> list[Trial]:
    return [
        Trial(run, depth=depth, n_iter=n_iter // 5 if options.quick else n_iter, seed=seed)
        for depth, n_iter in ITERATIONS.items()
        for seed in options.seeds(4)
    ]


def judge(table: pd.DataFrame) -> list[Verdict]:
    best = table.groupby(["depth", "seed"]).error.min()
    checks = [
        check("best error at depth 2", best[2], above=0.1),
        check("at depth 3", best[3], below=0.06),
        check("at depth 10", best[10], below=0.025),
        check("each over the depth before", [best[3] / best[2], best[10] / best[3]], below=1),
    ]
    return [Verdict("S3: a start too large for depth 2 works when deeper", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels("From a start of 0.002, only the deeper models come near the truth", 1)
    for depth, runs in table[table.iteration >= 10].groupby("depth"):
        median_curve(ax, runs, "iteration", "error", color=DEPTH_COLORS[depth], label=f"depth {depth}")
    level(ax, table.oracle_error.median(), "least squares on the true columns")
    ax.set(xlabel="iteration", ylabel="squared error of the weights", xscale="log", yscale="log")
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="large-start",
    aliases=("S3",),
    settings="n=500, p=3000, k=5, weights start at 0.002; 4 draws. The depths (2, 3, 10) and steps "
    "(0.025 at depth 2, otherwise 1/(5N^2)) are those of the authors' code, which differs from their text.",
    trials=trials,
    judge=judge,
    draw=draw,
)
