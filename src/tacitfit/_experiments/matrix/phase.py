"""Which ranks can be recovered from how many measurements, by depth and by the nuclear norm."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.baselines import minimum_nuclear_norm
from tacitfit._experiments.phases import draw_phases, gains
from tacitfit._experiments.verdicts import Verdict
from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent

SIZE = 12
CONVEX = "minimum nuclear norm"
# Leaving the start takes a time that grows as its logarithm at depth 2, but as a power of it when deeper.
STARTS = {2: 1e-12, 3: 1e-5, 4: 1e-4}


def run(rank: int, measurements: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, rank, measurements])
    A, y, truth = make_sensing_problem((SIZE, SIZE), rank, measurements, psd=False, random_state=rng)
    fits = {CONVEX: minimum_nuclear_norm(A, y, psd=False, tol=1e-4)}
    for depth, size in STARTS.items():
        # Orthogonal factors are balanced, and their product is equally small in every direction.
        start = size ** (1 / depth) * np.linalg.qr(rng.standard_normal((depth, SIZE, SIZE))).Q
        step = 0.15 * SIZE**2 / (depth * measurements)
        path = matrix_descent(
            A, y, depth=depth, start=list(start), step=step, tol=2e-3, n_iter=20_000, record=2
        )
        fits[f"depth {depth}"] = path.coefs[-1]
    return pd.DataFrame({"method": list(fits), "error": [np.linalg.norm(X - truth) for X in fits.values()]})


def trials(options: Options) -> list[Trial]:
    if options.quick:
        return grid(run, rank=[1, 2], measurements=[36, 60, 84], seed=options.seeds(1))
    return grid(run, rank=[1, 2, 3, 4], measurements=range(24, 133, 12), seed=options.seeds(5))


def judge(table: pd.DataFrame) -> list[Verdict]:
    alike = gains(table, CONVEX, [2], above=-0.05, below=0.05)
    better = gains(table, CONVEX, [3, 4], above=0)
    return [
        Verdict(f"The paper's conjecture: depth 2 recovers as often as the {CONVEX}", alike),
        Verdict(f"Depths 3 and 4 recover more often than the {CONVEX}", better),
    ]


def draw(table: pd.DataFrame) -> Figure:
    title = f"Recovering a {SIZE} x {SIZE} matrix"
    return draw_phases(title, {"noise 0": table}, CONVEX, x="measurements", y="rank")


EXPERIMENT = Experiment(
    name="matrix-phase",
    settings="12 x 12 matrices, Gaussian measurements, no noise; 5 draws a cell. Plain descent on square "
    "factors, whose product starts at size 1e-12, 1e-5 and 1e-4 at depths 2, 3 and 4, to a relative residual "
    "of 0.002 or 20,000 iterations. Recovered means a relative error under 0.1.",
    trials=trials,
    judge=judge,
    draw=draw,
    needs_cvxpy=True,
)
