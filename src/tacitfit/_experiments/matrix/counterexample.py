"""Li, Luo and Lyu's counterexample (arXiv 2012.09839) to the nuclear norm conjecture."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tacitfit._experiments.drawing import BLUE, GREY, RED, add_legend, level, log_ticks, panels
from tacitfit._experiments.experiment import Experiment, Options, Trial, grid
from tacitfit._experiments.verdicts import Verdict, check
from tacitfit.descent import matrix_descent
from tacitfit.theory import nuclear_certificate

R = 3
LEAST_NUCLEAR_NORM, RANK_ONE_NUCLEAR_NORM = 4 * R, 2 * R**2 + 2
# X13 = 1 and X14 = X23 = R, counting from 1.
CELLS, VALUES = (np.array([0, 0, 1]), np.array([2, 3, 2])), np.array([1, R, R])


def run(alpha: float) -> pd.DataFrame:
    start = [alpha * np.eye(4)]
    path = matrix_descent(
        CELLS, VALUES, shape=(4, 4), psd=True, start=start, step=0.005, tol=1e-6, n_iter=10**5
    )
    X, certificate = path.coefs[-1], nuclear_certificate(CELLS, VALUES, path)
    second, first = np.linalg.eigvalsh(X)[-2:]
    norms = {"nuclear_norm": np.trace(X), "first_eigenvalue": first, "second_eigenvalue": second}
    return pd.DataFrame([{**norms, "residual": certificate.residual, "gap": certificate.gap}])


def trials(options: Options) -> list[Trial]:
    return grid(run, alpha=[10.0**-power for power in range(2, 15, 2)])


def judge(table: pd.DataFrame) -> list[Verdict]:
    tiny = table[table.alpha == 1e-12]
    checks = [
        check(
            f"nuclear norm at alpha=1e-12, where {LEAST_NUCLEAR_NORM} is the least",
            tiny.nuclear_norm,
            above=19.9,
        ),
        check("relative residual", tiny.residual, below=1e-3),
    ]
    return [Verdict("The conjecture is false: a vanishing start can miss the least nuclear norm", checks)]


def draw(table: pd.DataFrame) -> Figure:
    figure, (ax,) = panels("A shrinking start can lead away from the least nuclear norm, to rank 1", 1)
    ax.plot(table.alpha, table.nuclear_norm, "o-", color=BLUE, label="nuclear norm of descent's solution")
    ax.plot(table.alpha, table.second_eigenvalue, "s-", color=RED, label="its second eigenvalue")
    level(ax, LEAST_NUCLEAR_NORM, "least nuclear norm of any solution")
    level(ax, RANK_ONE_NUCLEAR_NORM, "nuclear norm of the rank-1 solution", color=GREY, style=":")
    log_ticks(ax, table.alpha)
    ax.invert_xaxis()
    ax.set(xlabel=r"start $\alpha$ (shrinking to the right)", ylabel="size")
    return add_legend(figure, 2)


EXPERIMENT = Experiment(
    name="counterexample",
    settings="A 4 x 4 PSD matrix with only X13=1 and X14=X23=3 observed, U starts at alpha I, step 0.005, "
    "to a relative residual of 1e-6. Nothing is random.",
    trials=trials,
    judge=judge,
    draw=draw,
)
