"""The theorem: with commuting measurements, a shrinking start leads to the least nuclear norm."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    add_legend,
    level,
    log_ticks,
    median_curve,
    panels,
)
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.matrix.baselines import minimum_nuclear_norm
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent
from tacitfit.theory import nuclear_certificate

SIZE, TOLERANCE = 20, 0.05
ALPHAS = (1.0, 1e-2, 1e-4, 1e-8, 1e-16)
MEASURES = {
    "dual_error": ("dual eigenvalue's distance from 1", ORANGE),
    "slack": ("complementary slack", GREEN),
    "gap": ("duality gap", RED),
}


def run(n_iter: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    spectrum = rng.uniform(size=SIZE).tolist()
    A, y, _ = make_sensing_problem((SIZE, SIZE), SIZE, 8, spectrum=spectrum, commuting=True, random_state=rng)
    minimum = np.trace(minimum_nuclear_norm(A, y, psd=True, tol=1e-8))
    rows = []
    for alpha in ALPHAS:
        start = [alpha * np.eye(SIZE)]
        path = matrix_descent(A, y, psd=True, start=start, step=0.05, tol=1e-6, n_iter=n_iter, record=2)
        certificate = nuclear_certificate(A, y, path)
        rows.append(
            {
                "alpha": alpha,
                "over_minimum": np.trace(path.coefs[-1]) / minimum,
                "residual": certificate.residual,
                "dual_error": abs(certificate.dual_eigenvalue - 1),
                "slack": certificate.slack,
                "gap": certificate.gap,
            }
        )
    return pd.DataFrame(rows)


def trials(options: Options) -> list[Trial]:
    return grid(run, n_iter=[20_000 if options.quick else 200_000], seed=options.seeds(3))


def judge(table: pd.DataFrame) -> list[Verdict]:
    small, large = table[table.alpha == 1e-8], table[table.alpha == 1]
    accepted = [
        check("nuclear norm over the minimum at alpha=1e-8", small.over_minimum, below=1.005),
        *(check(name, small[column], below=TOLERANCE) for column, (name, _) in MEASURES.items()),
    ]
    rejected = [check("duality gap at alpha=1", large.gap, above=TOLERANCE)]
    return [
        Verdict("Theorem: commuting measurements and a small start give the least nuclear norm", accepted),
        Verdict("The certificate rejects a large start", rejected),
    ]


def draw(table: pd.DataFrame) -> Figure:
    figure, axes = panels("Commuting measurements: a shrinking start nears the least nuclear norm", 2)
    norms, measures = axes
    table = table.assign(excess=table.over_minimum - 1)
    median_curve(norms, table, "alpha", "excess", color=BLUE, marker="o")
    norms.set(title="against a convex solver", ylabel="nuclear norm / minimum - 1")
    for column, (name, color) in MEASURES.items():
        median_curve(measures, table, "alpha", column, color=color, label=name, marker="o")
    level(measures, TOLERANCE, "accepted below this")
    measures.set(title="by the run's own certificate", ylabel="optimality residual")
    for ax in axes:
        log_ticks(ax, table.alpha[table.alpha != 1e-2])
        ax.invert_xaxis()
        ax.set(xlabel=r"start $\alpha$ (shrinking to the right)", yscale="log")
    return add_legend(figure, 2)


EXPERIMENT = Experiment(
    name="certificate",
    settings="20 x 20, 8 commuting measurements of unit norm, a full-rank truth, U starts at alpha I, "
    "step 0.05, to a relative residual of 1e-6 or 200,000 iterations; 3 draws.",
    trials=trials,
    judge=judge,
    draw=draw,
    needs_cvxpy=True,
)
