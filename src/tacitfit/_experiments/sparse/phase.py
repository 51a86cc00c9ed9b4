"""How many true weights can be recovered from how many samples, by depth and by the lasso."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import lars_path

from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.phases import draw_phases, gains
from tacitfit._experiments.verdicts import Verdict
from tacitfit._sparse.tuning.exact_path import sparse_path
from tacitfit.datasets import make_sparse_problem

N_FEATURES, NOISE = 100, 0.25
CONVEX = "lasso"
STARTS = {2: 1e-12, 3: 1e-6, 4: 1e-6}
# Late enough for a noiseless run to fit its data.
TIMES = np.geomspace(0.1, 1e7, 150)


def run(noise: float, nonzeros: int, samples: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, nonzeros, samples])
    X, y, w = make_sparse_problem(
        samples, N_FEATURES, nonzeros, noise=noise, entries="normal", random_state=rng
    )
    knots = lars_path(X, y, method="lasso")[2].T
    paths = {CONVEX: np.linspace(knots[:-1], knots[1:], 11)}  # the lasso is linear between its knots
    for depth, start in STARTS.items():
        paths[f"depth {depth}"] = sparse_path(
            X, y, depth=depth, init_scale=start, times=TIMES, rtol=0.01
        ).coefs
    errors = [np.linalg.norm(path - w, axis=-1).min() / np.linalg.norm(w) for path in paths.values()]
    return pd.DataFrame({"method": list(paths), "error": errors})


def trials(options: Options) -> list[Trial]:
    if options.quick:
        return grid(run, noise=[0, NOISE], nonzeros=[2, 8, 14], samples=[20, 40, 60], seed=options.seeds(1))
    return grid(
        run, noise=[0, NOISE], nonzeros=range(2, 18, 3), samples=range(10, 81, 10), seed=options.seeds(5)
    )


def judge(table: pd.DataFrame) -> list[Verdict]:
    alike = gains(table[table.noise == 0], CONVEX, [*STARTS], above=-0.05, below=0.05)
    better = gains(table[table.noise > 0], CONVEX, [*STARTS], above=0)
    return [
        Verdict("Without noise, every depth recovers about as often as the lasso", alike),
        Verdict("With noise, every depth recovers more often than the lasso", better),
    ]


def draw(table: pd.DataFrame) -> Figure:
    rows = {f"noise {noise:g}": problems for noise, problems in table.groupby("noise")}
    title = f"Recovering a sparse vector of length {N_FEATURES}, each method at the best point of its path"
    return draw_phases(title, rows, CONVEX, x="samples", y="nonzeros")


EXPERIMENT = Experiment(
    name="sparse-phase",
    settings="100 Gaussian columns, true weights of +-1, noise 0 or 0.25; 5 draws a cell. `sparse_path` "
    "starts at 1e-12 (depth 2) or 1e-6. The truth picks the stop and the lasso's penalty alike. "
    "Recovered means a relative error under 0.1.",
    trials=trials,
    judge=judge,
    draw=draw,
)
