"""Corollary 1, which has no figure: the error in the window follows the rate k sigma^2 log(p) / n."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import BLUE, ORANGE, add_legend, log_ticks, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial
from tacitfit._experiments.sparse.runs import NOISE, paper_problem, trace, usual_step
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.theory import minimax_rate, noise_level, stopping_window

DEPTH, ALPHA = 3, 0.02
STEP = usual_step(DEPTH)
BASE = {"n_samples": 400, "n_features": 100, "n_nonzero": 4}
SWEEPS = {"n_samples": (200, 400, 800, 1600), "n_nonzero": (1, 2, 4, 8), "n_features": (25, 100, 400, 1600)}
LABELS = {"n_samples": "samples n", "n_nonzero": "true weights k", "n_features": "columns p"}


def run(n_samples: int, n_features: int, n_nonzero: int, seed: int) -> pd.DataFrame:
    problem = paper_problem(seed, n_samples, n_features, n_nonzero)
    eps = 2 * NOISE * math.sqrt(math.log(2 * n_features) / n_samples)
    window = stopping_window(problem.w, depth=DEPTH, alpha=ALPHA, eps=eps, noise_level=noise_level(*problem))
    table = trace(problem, depth=DEPTH, alpha=ALPHA, step=STEP, n_iter=math.ceil(max(window) / STEP))
    inside = table[table.iteration >= window.opens / STEP]
    rate = minimax_rate(n_samples, n_features, n_nonzero, noise=NOISE)
    return pd.DataFrame(
        [{"error": inside.error.max(), "oracle_error": inside.oracle_error.max(), "rate": rate}]
    )


def trials(options: Options) -> list[Trial]:
    count = 2 if options.quick else None
    changes = [
        {size: value} for size, values in SWEEPS.items() for value in values[:count] if value != BASE[size]
    ]
    return [
        Trial(run, **BASE | change, seed=seed) for change in [{}, *changes] for seed in options.seeds(50, 10)
    ]


def _sweep(table: pd.DataFrame, varied: str) -> pd.DataFrame:
    """Means over the draws, at each value of one size with the others at their base."""
    fixed = pd.Series(BASE).drop(varied)
    return table[(table[fixed.index] == fixed).all(axis=1)].groupby(varied).mean()


def _slope(values: pd.Series) -> float:
    return np.polyfit(np.log(values.index), np.log(values), 1)[0]


def judge(table: pd.DataFrame) -> list[Verdict]:
    means = table.groupby(list(BASE)).mean()
    n, k, p = (_sweep(table, varied) for varied in SWEEPS)
    checks = [
        check("mean error over the rate", means.error / means.rate, below=1),
        check("log-log slope in n", _slope(n.error), above=-1.25, below=-0.75),
        check("in k", _slope(k.error), above=0.75, below=1.25),
        check("in p", _slope(p.error), below=_slope(p.rate) + 0.1),
    ]
    return [
        Verdict("Corollary 1: the error falls as 1/n, grows as k, and grows no faster than log p", checks)
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("The error stays under Corollary 1's rate", 3, sharey=True)
    for ax, (varied, label) in zip(axes, LABELS.items(), strict=True):
        means = _sweep(table, varied)
        ax.plot(means.rate, "k--", linewidth=1, label=r"$k \sigma^2 \log(p) / n$")
        ax.plot(means.error, "o-", color=BLUE, label="descent, at its worst in the predicted window")
        ax.plot(
            means.oracle_error, "x", color=ORANGE, markersize=9, label="least squares on the true columns"
        )
        log_ticks(ax, means.index)
        ax.set(xlabel=label, ylabel="mean squared error of the weights", yscale="log")
        ax.label_outer()
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="rate",
    settings="Depth 3, alpha=0.02, noise 0.5; each size varies in turn about n=400, p=100, k=4; 50 draws. "
    "The error is the worst in the window that `theory.stopping_window` predicts.",
    trials=trials,
    judge=judge,
    draw=draw,
)
