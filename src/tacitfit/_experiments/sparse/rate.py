"""Corollary 1, which has no figure: the error follows the rate k sigma^2 log(p) / n.

The rate is that of the worst case. Weights well above the noise are found without its factor of log p,
so the experiment also looks for the size of weight that is hardest to estimate.
"""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import BLUE, ORANGE, RED, add_legend, log_ticks, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.sparse.runs import NOISE, Problem, paper_problem, trace, usual_step
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.descent import sparse_descent
from tacitfit.theory import minimax_rate, noise_level, stopping_window

DEPTH, ALPHA = 3, 0.02
STEP = usual_step(DEPTH)
WEAK_SIZES = {f"weak_error_{size}": size for size in (0.035, 0.05, 0.07, 0.1, 0.14)}
BASE = {"n_samples": 400, "n_features": 100, "n_nonzero": 4}
SWEEPS = {"n_samples": (200, 400, 800, 1600), "n_nonzero": (1, 2, 4, 8), "n_features": (25, 100, 400, 1600)}
LABELS = {"n_samples": "samples n", "n_nonzero": "true weights k", "n_features": "columns p"}


def run(n_samples: int, n_features: int, n_nonzero: int, seed: int) -> pd.DataFrame:
    X, y, w = problem = paper_problem(seed, n_samples, n_features, n_nonzero)
    eps = 2 * NOISE * math.sqrt(math.log(2 * n_features) / n_samples)
    window = stopping_window(w, depth=DEPTH, alpha=ALPHA, eps=eps, noise_level=noise_level(*problem))
    table = trace(problem, depth=DEPTH, alpha=ALPHA, step=STEP, n_iter=math.ceil(max(window) / STEP))
    inside = table[table.iteration >= window.opens / STEP]
    row = {
        "rate": minimax_rate(n_samples, n_features, n_nonzero, noise=NOISE),
        "error": inside.error.max(),
        "oracle_error": inside.oracle_error.max(),
    }
    for column, size in WEAK_SIZES.items():
        row[column] = _least_error(Problem(X, y + (size - 1) * (X @ w), size * w))
    return pd.DataFrame([row])


def _least_error(problem: Problem) -> float:
    """Return the error at the best stop, since weights near the noise leave no window."""
    X, y, w = problem
    largest_gradient = np.abs(X.T @ y).max() / len(y)
    path = sparse_descent(X, y, depth=2, alpha=1e-3, step=usual_step(2) / largest_gradient, n_iter=100)
    return np.sum((path.coefs - w) ** 2, axis=1).min()


def trials(options: Options) -> list[Trial]:
    stride = 3 if options.quick else 1
    changes = [
        {size: value} for size, values in SWEEPS.items() for value in values[::stride] if value != BASE[size]
    ]
    return [
        Trial(run, **BASE | change, seed=seed) for change in [{}, *changes] for seed in options.seeds(30, 6)
    ]


def _means(table: pd.DataFrame) -> pd.DataFrame:
    means = table.groupby(list(BASE), as_index=False).mean()
    return means.assign(hardest_error=means[list(WEAK_SIZES)].max(axis=1))


def _sweep(means: pd.DataFrame, varied: str) -> pd.DataFrame:
    """Return the rows in which only one size differs from its base."""
    fixed = pd.Series(BASE).drop(varied)
    return means[(means[fixed.index] == fixed).all(axis=1)].set_index(varied)


def _slope(values: pd.Series) -> float:
    return np.polyfit(np.log(values.index), np.log(values), 1)[0]


def judge(table: pd.DataFrame) -> list[Verdict]:
    means = _means(table)
    n, k, p = (_sweep(means, varied) for varied in SWEEPS)
    strong = [
        check("mean error over the rate", means.error / means.rate, below=1),
        check("log-log slope in n", _slope(n.error), above=-1.25, below=-0.75),
        check("in k", _slope(k.error), above=0.75, below=1.25),
        check("in p", _slope(p.error), below=_slope(p.rate) + 0.1),
    ]
    weak = [
        check("mean error over the rate", means.hardest_error / means.rate, above=0.5, below=2),
        check(
            "log-log slope in p over the rate's", _slope(p.hardest_error) / _slope(p.rate), above=0.5, below=2
        ),
    ]
    return [
        Verdict("Corollary 1: the error falls as 1/n, grows as k, and grows no faster than log p", strong),
        Verdict("Weights of the hardest size meet the rate, log p included", weak),
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        "The error follows Corollary 1's rate; only weak weights pay its log p", 3, sharey=True
    )
    for ax, (varied, label) in zip(axes, LABELS.items(), strict=True):
        means = _sweep(_means(table), varied)
        ax.plot(means.rate, "k--", linewidth=1, label=r"the rate, $k \sigma^2 \log(p) / n$")
        ax.plot(means.hardest_error, "s-", color=RED, label="weights of the hardest size, at the best stop")
        ax.plot(means.error, "o-", color=BLUE, label="weights of 1, at the worst stop in the window")
        ax.plot(
            means.oracle_error, "x", color=ORANGE, markersize=9, label="least squares on the true columns"
        )
        log_ticks(ax, means.index)
        ax.set(xlabel=label, ylabel="mean squared error of the weights", yscale="log")
        ax.label_outer()
    return add_legend(figure, 2)


EXPERIMENT = Experiment(
    name="rate",
    settings="Noise 0.5; each size varies in turn about n=400, p=100, k=4; 30 draws. Weights of 1 are fitted "
    "at depth 3 from alpha=0.02, and judged at their worst in the window that `theory.stopping_window` "
    "predicts. The hardest size is the worst of five from 0.035 to 0.14, at depth 2 and the best stop.",
    trials=trials,
    judge=judge,
    draw=draw,
)
