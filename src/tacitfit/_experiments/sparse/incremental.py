"""S5: weights are learned in turn, largest first, and more distinctly when deeper."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import SERIES_COLORS, add_legend, first_draw, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.sparse.runs import Problem, descend, first_iteration, paper_problem
from tacitfit._experiments.verdicts import Verdict, check

START, STEP = 1e-4, 1e-3
ITERATIONS = {2: 2500, 3: 6000, 5: 15_000}
SIZES = (1, 2, 3, 4)


def stepped_problem(seed: int, n_features: int) -> Problem:
    return paper_problem(seed, n_features=n_features, n_nonzero=len(SIZES), weights=SIZES)


def run(depth: int, n_features: int, seed: int) -> pd.DataFrame:
    problem = stepped_problem(seed, n_features)
    iterations, weights = descend(
        problem, depth=depth, alpha=START ** (1 / depth), step=STEP, n_iter=ITERATIONS[depth]
    )
    signals = {f"weight_{size}": weights[:, problem.w == size].ravel() for size in SIZES}
    errors = np.sum((weights - problem.w) ** 2, axis=1)
    return pd.DataFrame({"iteration": iterations, "error": errors, **signals})


def trials(options: Options) -> list[Trial]:
    return grid(run, depth=ITERATIONS, n_features=[150 if options.quick else 3000], seed=options.seeds(4))


def judge(table: pd.DataFrame) -> list[Verdict]:
    runs = table.groupby(["depth", "seed"])

    def reaches(size: int, share: float) -> pd.Series:
        return runs.apply(lambda run: first_iteration(run, run[f"weight_{size}"] >= share * size))

    order = [reaches(size + 1, 0.5) / reaches(size, 0.5) for size in SIZES[:-1]]
    rise = (reaches(1, 0.9) - reaches(1, 0.1)) / reaches(1, 0.5)
    checks = [
        check("half-way time over the next smaller weight's", order, below=1),
        check("rise time over half-way time at depth 2", rise[2], above=0.3),
        check("at depth 3", rise[3], above=0.05, below=0.2),
        check("at depth 5", rise[5], below=0.04),
        check("last error", runs.error.last(), below=0.03),
    ]
    return [Verdict("S5: weights are learned in turn, more distinctly when deeper", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("Weights are learned largest first, in sharper steps when deeper", 3, sharey=True)
    for ax, (depth, run) in zip(axes, first_draw(table).groupby("depth"), strict=True):
        for size, color in zip(SIZES, SERIES_COLORS, strict=True):
            ax.plot(run.iteration, run[f"weight_{size}"], color=color, label=f"true weight {size}")
        ax.set(title=f"depth {depth}", xlabel="iteration", ylabel="fitted weight")
        ax.locator_params(axis="x", nbins=4)
        ax.label_outer()
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="incremental",
    aliases=("S5",),
    settings="n=500, p=3000, true weights 1, 2, 3 and 4, start 1e-4, step 0.001; 4 draws. "
    "The rise time is that of the weight 1, from 0.1 to 0.9.",
    trials=trials,
    judge=judge,
    draw=draw,
)
