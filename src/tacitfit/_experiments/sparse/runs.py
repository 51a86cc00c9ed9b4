"""What the sparse experiments measure along a run of descent."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tacitfit._experiments.drawing import BLUE, GREY
from tacitfit.datasets import make_sparse_problem
from tacitfit.descent import sparse_descent

NOISE = 0.5
# The authors' code asks for 0.1, which the noise in the small problem rules out for a third of the draws.
WINDOW_PRECISION = 0.25


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    w: np.ndarray


def paper_problem(seed: int, *sizes: int, **changes: Any) -> Problem:
    """Call `make_sparse_problem` with true weights that are all positive, as the paper's are."""
    settings: dict[str, Any] = {"noise": NOISE, "signed": False, "random_state": seed}
    return Problem(*make_sparse_problem(*sizes, **settings | changes))


def usual_step(depth: int) -> float:
    return 1 / (5 * depth**2)


def descend(
    problem: Problem, *, depth: int, alpha: float, step: float, n_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the iterations that were recorded, and the weights at each."""
    path = sparse_descent(
        problem.X, problem.y, depth=depth, alpha=alpha, step=step, n_iter=n_iter, record=1001
    )
    return np.rint(path.times / step).astype(int), path.coefs


def trace(problem: Problem, *, depth: int, alpha: float, step: float, n_iter: int) -> pd.DataFrame:
    """Return one row per recorded iteration. `error` is the squared error of all the weights."""
    iterations, weights = descend(problem, depth=depth, alpha=alpha, step=step, n_iter=n_iter)
    support = problem.w != 0
    least_squares = np.linalg.lstsq(problem.X[:, support], problem.y)[0]
    return pd.DataFrame(
        {
            "iteration": iterations,
            "error": np.sum((weights - problem.w) ** 2, axis=1),
            "oracle_error": np.sum((least_squares - problem.w[support]) ** 2),
            "worst_signal_error": np.abs(weights - problem.w)[:, support].max(axis=1),
            "smallest_signal": weights[:, support].min(axis=1),
            "largest_signal": weights[:, support].max(axis=1),
            "largest_other": np.abs(weights[:, ~support]).max(axis=1, initial=0),
        }
    )


def first_iteration(run: pd.DataFrame, happened: pd.Series) -> float:
    """Return the first iteration at which something happened, or NaN if it never did."""
    return run.iteration[happened].min()


def measured_window(run: pd.DataFrame, bound: float) -> pd.Series:
    """Measure from when all true weights are close until another passes `bound`, or the run ends."""
    opens = first_iteration(run, run.worst_signal_error <= WINDOW_PRECISION)
    closes = np.fmin(first_iteration(run, run.largest_other > bound), run.iteration.max())
    return pd.Series({"opens": opens, "closes": closes, "width": np.fmax(closes - opens, 0)})


def draw_weights(ax: Axes, run: pd.DataFrame) -> None:
    signals = run.iteration, run.smallest_signal, run.largest_signal
    ax.fill_between(*signals, color=BLUE, alpha=0.6, label="true weights, smallest to largest")
    ax.plot(run.iteration, run.largest_other, color=GREY, label="largest other weight")
    ax.set(xlabel="iteration", ylabel="size of weight")
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter("{x:,.0f}")
