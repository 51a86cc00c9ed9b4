"""S2: from the same small start every depth recovers the weights, and deeper takes longer."""

import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import add_legend, first_draw, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.sparse.runs import draw_weights, first_iteration, paper_problem, trace, usual_step
from tacitfit._experiments.verdicts import Verdict, check

START = 1e-6
ITERATIONS = {2: 300, 3: 5000, 5: 30_000}
ARRIVALS = {2: 44, 3: 770, 5: 17_000}


def run(depth: int, n_features: int, seed: int) -> pd.DataFrame:
    problem = paper_problem(seed, n_features=n_features)
    alpha = START ** (1 / depth)
    return trace(problem, depth=depth, alpha=alpha, step=usual_step(depth), n_iter=ITERATIONS[depth])


def trials(options: Options) -> list[Trial]:
    return grid(run, depth=ITERATIONS, n_features=[150 if options.quick else 3000], seed=options.seeds(4))


def judge(table: pd.DataFrame) -> list[Verdict]:
    runs = table.groupby(["depth", "seed"])
    best = check("best error over the oracle's", runs.error.min() / runs.oracle_error.first(), below=1.5)
    arrivals = runs.apply(lambda run: first_iteration(run, run.worst_signal_error <= 0.1))
    timing = [
        check(f"depth {depth} is within 0.1 at", arrivals[depth], above=0.75 * due, below=1.25 * due)
        for depth, due in ARRIVALS.items()
    ]
    return [Verdict("S2: every depth recovers, and deeper takes longer", [best, *timing])]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("Every depth recovers the true weights of 1; deeper takes longer", 3, sharey=True)
    for ax, (depth, run) in zip(axes, first_draw(table).groupby("depth"), strict=True):
        draw_weights(ax, run)
        ax.set_title(f"depth {depth}")
        ax.label_outer()
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="recovery",
    aliases=("S2",),
    settings="n=500, p=3000, k=5, weights start at 1e-6, step 1/(5N^2); 4 draws. "
    "The oracle is least squares on the true columns.",
    trials=trials,
    judge=judge,
    draw=draw,
)
