"""S6: a large start, stopped early, acts like ridge regression."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV

from tacitfit._experiments.drawing import DEPTH_COLORS, GREY, add_legend, level, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.sparse.runs import Problem, trace
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.datasets import make_sparse_problem

START, STEP, NOISE = 1000, 1e-7, 25
ITERATIONS = {2: 5000, 3: 300, 4: 100}


def run(weights_seed: int, seed: int) -> pd.DataFrame:
    w = np.random.default_rng([weights_seed, 1]).standard_normal(100)
    X, noise, _ = make_sparse_problem(500, 100, 0, noise=NOISE, random_state=seed)
    y = X @ w + noise
    ridge = RidgeCV(np.geomspace(30, 30_000, 19), fit_intercept=False, scoring="neg_mean_squared_error", cv=5)
    runs = [
        trace(Problem(X, y, w), depth=depth, alpha=START ** (1 / depth), step=STEP, n_iter=n_iter).assign(
            depth=depth
        )
        for depth, n_iter in ITERATIONS.items()
    ]
    table = pd.concat(runs)[["depth", "iteration", "error", "oracle_error"]]
    table = table.rename(columns={"oracle_error": "least_squares_error"})  # every column is a true one
    return table.assign(ridge_error=np.sum((ridge.fit(X, y).coef_ - w) ** 2))


def trials(options: Options) -> list[Trial]:
    return grid(run, weights_seed=[options.seed], seed=options.seeds(30, 3))


def judge(table: pd.DataFrame) -> list[Verdict]:
    curves = np.log2(table.groupby(["depth", "iteration"]).error.median()).groupby("depth")
    ridge, least_squares = np.log2(table[["ridge_error", "least_squares_error"]].median())
    checks = [
        check("least median log2 error, less ridge's", curves.min() - ridge, above=-0.25, below=0.25),
        check("the last, less that of least squares", curves.last() - least_squares, above=-0.15, below=0.15),
    ]
    return [Verdict("S6: a large start, stopped early, acts like ridge", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        "From a large start, descent matches ridge, then ends at least squares", 3, sharey=True
    )
    for ax, (depth, runs) in zip(axes, table.groupby("depth"), strict=True):
        median_curve(ax, runs, "iteration", "error", color=DEPTH_COLORS[depth])
        level(ax, table.ridge_error.median(), "ridge, tuned by 5-fold cross-validation")
        level(ax, table.least_squares_error.median(), "least squares", color=GREY, style=":")
        ax.set(title=f"depth {depth}", xlabel="iteration", ylabel="squared error of the weights")
        ax.label_outer()
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="ridge",
    aliases=("S6",),
    settings="n=500, p=100, one dense standard normal truth, noise 25, start 1000, step 1e-7; 30 draws.",
    trials=trials,
    judge=judge,
    draw=draw,
)
