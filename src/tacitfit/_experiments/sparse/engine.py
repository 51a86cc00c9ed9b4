"""The fast sparse engine, laid over the plain descent that it stands in for."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import add_legend, first_draw, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.overlays import ENGINE, PLAIN, draw_overlay, fewer_passes, passes_taken
from tacitfit._experiments.sparse.incremental import ITERATIONS, SIZES, START, STEP, stepped_problem
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit._sparse.tuning.exact_path import sparse_path
from tacitfit.descent import sparse_descent

CURVES = {f"weight_{size}": f"true weight {size}" for size in SIZES}


def run(depth: int, n_features: int, seed: int) -> pd.DataFrame:
    X, y, w = stepped_problem(seed, n_features)
    alpha = START ** (1 / depth)
    plain = sparse_descent(X, y, depth=depth, alpha=alpha, step=STEP, n_iter=ITERATIONS[depth], record=501)
    fast = sparse_path(X, y, depth=depth, init_scale=START, times=plain.times)
    signals = np.argsort(w)[-len(SIZES) :]
    return pd.concat(
        pd.DataFrame(path.coefs[:, signals], columns=list(CURVES)).assign(
            method=method, time=path.times, passes=path._passes
        )
        for method, path in ((PLAIN, plain), (ENGINE, fast))
    )


def trials(options: Options) -> list[Trial]:
    return grid(run, depth=ITERATIONS, n_features=[150 if options.quick else 3000], seed=options.seeds(1))


def judge(table: pd.DataFrame) -> list[Verdict]:
    runs = table.groupby(["method", "depth", "seed"])

    def halfway(run: pd.DataFrame) -> pd.Series:
        return pd.Series([run.time[run[f"weight_{size}"] >= size / 2].min() for size in SIZES])

    times, last = runs.apply(halfway), runs[list(CURVES)].last()
    checks = [
        check(
            "half-way times over plain descent's",
            times.loc[ENGINE] / times.loc[PLAIN],
            above=0.97,
            below=1.03,
        ),
        check("difference in the last weights", abs(last.loc[ENGINE] - last.loc[PLAIN]), below=1e-3),
        fewer_passes(table, "depth", 90),
    ]
    return [Verdict("The sparse engine follows plain descent in a ninetieth of the passes", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("The fast engine follows plain descent in far fewer passes over X", 3, sharey=True)
    for ax, (depth, run) in zip(axes, first_draw(table).groupby("depth"), strict=True):
        draw_overlay(ax, run, "time", CURVES)
        ax.set_title(f"depth {depth}\n{passes_taken(run)}")
        ax.set(xlabel="time (step x iterations)", ylabel="fitted weight")
        ax.label_outer()
    return add_legend(figure, 3)


EXPERIMENT = Experiment(
    name="sparse-engine",
    settings="The problem and runs of `incremental`, beside `sparse_path` at the same times; 1 draw. A pass "
    "reads all of X for one gradient. Between passes the engine works on the few active columns.",
    trials=trials,
    judge=judge,
    draw=draw,
)
