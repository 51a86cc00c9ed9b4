"""D1: depth helps matrix completion, as Arora, Cohen, Hu and Luo found (arXiv 1905.13655)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import DEPTH_COLORS, add_legend, level, median_curve, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.baselines import cell_matrices, minimum_nuclear_norm
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.datasets import make_low_rank_entries
from tacitfit.descent import matrix_descent

SIZE, STEP = 50, 0.25
SHAPE = SIZE, SIZE
ENTRY_SIZES = {2: 1e-4, 3: 2e-3}


def run(n_iter: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rows, columns, _, U, V = make_low_rank_entries(SHAPE, 2, 500, random_state=rng)
    truth = U @ V.T / SIZE
    values = truth[rows, columns]
    runs = []
    for depth, entry_size in ENTRY_SIZES.items():
        start = list(rng.normal(0, entry_size, (depth, *SHAPE)))
        path = matrix_descent(
            (rows, columns),
            values,
            shape=SHAPE,
            depth=depth,
            start=start,
            step=STEP,
            n_iter=n_iter,
            record=1001,
        )
        errors = np.linalg.norm(path.coefs - truth, axis=(1, 2))
        runs.append(pd.DataFrame({"depth": depth, "iteration": np.rint(path.times / STEP), "error": errors}))
    convex = minimum_nuclear_norm(cell_matrices(rows, columns, SHAPE), values, psd=False, tol=1e-4)
    return pd.concat(runs).assign(nuclear_norm_error=np.linalg.norm(convex - truth))


def trials(options: Options) -> list[Trial]:
    return grid(run, n_iter=[10_000 if options.quick else 30_000], seed=options.seeds(3))


def judge(table: pd.DataFrame) -> list[Verdict]:
    last = table.groupby(["depth", "seed"]).error.last()
    checks = [check("last error at depth 3", last[3], below=0.01), check("at depth 2", last[2], below=0.3)]
    return [Verdict("D1: depth helps completion", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels("Completing a rank-2 matrix from a fifth of its cells: depth helps", 1)
    for depth, runs in table[table.iteration > 0].groupby("depth"):
        median_curve(ax, runs, "iteration", "error", color=DEPTH_COLORS[depth], label=f"depth {depth}")
    level(ax, table.nuclear_norm_error.median(), "minimum nuclear norm")
    ax.set(xlabel="iteration", ylabel="relative error", xscale="log", yscale="log")
    return add_legend(figure)


EXPERIMENT = Experiment(
    name="deep-completion",
    aliases=("D1",),
    settings="50 x 50, rank 2, unit norm, 500 cells, step 0.25, 30,000 iterations; factor entries start at "
    "size 1e-4 (depth 2) or 0.002 (depth 3); 3 draws.",
    trials=trials,
    judge=judge,
    draw=draw,
    needs_cvxpy=True,
)
