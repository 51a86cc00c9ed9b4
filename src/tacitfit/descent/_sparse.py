"""Gradient descent on w = u^N - v^N, from Li, Nguyen, Hegde and Wong (arXiv 2108.05574)."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from tacitfit._checks import check_count, check_positive
from tacitfit._compiling import compiler
from tacitfit._features.frames import with_nan
from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import SparseRows
from tacitfit._operators.matrix_free import Operator, dot
from tacitfit._operators.matrix_free_checks import checked_real_problem, is_operator
from tacitfit.descent._runs import BLOW_UP, divergence, recorded_iterations

# Compiled code cannot see Ctrl-C, so one call reads about this many entries of X and returns.
ENTRIES_PER_CALL = 10**8
# Smaller weights count as zero: subnormal numbers would slow every product they enter.
NEGLIGIBLE = 1e-290


def sparse_descent(
    X: Any,
    y: ArrayLike,
    *,
    depth: int = 3,
    alpha: float = 0.01,
    step: float | None = None,
    n_iter: int = 1000,
    positive: bool = False,
    record: int = 200,
) -> Path:
    """Run the sparse paper's update on the data as given, with no scaling, intercept or stopping rule.

    With N the depth and `g = X.T @ (X @ w - y) / n`, each iteration is

        u <- u * (1 - 2 N step g u^(N-2)),    v <- v * (1 + 2 N step g v^(N-2)),    w = u^N - v^N.

    Parameters
    ----------
    X : a matrix, or a real SciPy or PyLops linear operator.
    alpha : the start of every entry of u and v. `sparse_path` calls `alpha**depth` its `init_scale`.
    step : the step size. The default is the paper's usual choice, `1 / (5 depth^2)`.
    positive : leave out v, which gives the paper's non-negative model.
    record : the most points to keep, evenly spaced from the start to the last iteration.

    Returns
    -------
    A Path whose times are `step x iterations` and whose `train_loss` is `||X w - y||^2 / n`.

    Raises
    ------
    FloatingPointError if the step is so large that the iteration diverges.
    """
    design: Operator | np.ndarray
    if is_operator(X):
        design, target = checked_real_problem(X, with_nan(y))
        product, advance = design.forward, partial(_advance_by_products, design)
    else:
        checked = check_X_y(with_nan(X), with_nan(y), y_numeric=True)
        design, target = (np.require(part, float, ["C", "W"]) for part in checked)
        product, advance = design.dot, partial(_advance, design)
    check_count("depth", depth, 2)
    step = 1 / (5 * depth**2) if step is None else step
    check_positive(alpha=alpha, step=step)
    iterations = recorded_iterations(n_iter, record)

    n_features = design.shape[1]
    u = np.full(n_features, float(alpha))
    v = np.zeros(n_features) if positive else u.copy()  # zero is a fixed point of the update
    w = u**depth - v**depth
    loss = np.mean((product(w) - target) ** 2)
    ceiling = BLOW_UP * max(loss, np.mean(target**2))
    steps_per_call = max(1, ENTRIES_PER_CALL // (len(target) * n_features + 1000))

    rows, losses, done = np.empty((len(iterations), n_features)), np.empty(len(iterations)), 0
    for index, iteration in enumerate(iterations):
        while done < iteration:
            count = min(steps_per_call, iteration - done)
            taken, loss = advance(target, u, v, w, int(depth), float(step), count, ceiling)
            done += taken
            if not loss <= ceiling:
                raise divergence(step, done)
        rows[index], losses[index] = w, loss
    return Path(
        times=step * np.array(iterations, dtype=float),
        train_loss=losses,
        stop_reason=f"ran the {n_iter} iterations asked for",
        _points=SparseRows(sp.csr_array(rows), (n_features,)),
        _passes=n_iter,
    )


@compiler(fastmath=False)
def _advance(
    X: np.ndarray,
    y: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    depth: int,
    step: float,
    count: int,
    ceiling: float,
) -> tuple[int, float]:
    """Take `count` steps in place, or fewer if the loss passes `ceiling`. Return how many, and the loss."""
    n = len(y)
    residual = X @ w - y
    for taken in range(1, count + 1):
        _update(residual @ X / n, u, v, w, depth, step)
        residual = X @ w - y
        loss = residual @ residual / n
        if not loss <= ceiling:
            return taken, loss
    return count, loss


def _advance_by_products(
    X: Operator,
    y: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    depth: int,
    step: float,
    count: int,
    ceiling: float,
) -> tuple[int, float]:
    """Do as `_advance` does, with an operator, which compiled code cannot call."""
    residual, loss = X.forward(w) - y, 0.0
    for taken in range(1, count + 1):
        _update(X.adjoint(residual) / len(y), u, v, w, depth, step)
        if not np.isfinite(w).all():
            return taken, np.inf
        residual = X.forward(w) - y
        if not (loss := dot(residual, residual) / len(y)) <= ceiling:
            return taken, loss
    return count, loss


@compiler(fastmath=False)
def _update(
    gradient: np.ndarray, u: np.ndarray, v: np.ndarray, w: np.ndarray, depth: int, step: float
) -> None:
    u_power, v_power = _power(u, depth - 2), _power(v, depth - 2)
    for j in range(len(w)):
        u[j] *= 1 - 2 * depth * step * gradient[j] * u_power[j]
        v[j] *= 1 + 2 * depth * step * gradient[j] * v_power[j]
    u_power, v_power = _power(u, depth), _power(v, depth)
    for j in range(len(w)):
        weight = u_power[j] - v_power[j]
        w[j] = 0.0 if abs(weight) < NEGLIGIBLE else weight


@compiler(entry=False, fastmath=False)
def _power(base: np.ndarray, exponent: int) -> np.ndarray:
    """Return `base ** exponent` by products, which the compiler can vectorize."""
    result = np.ones(len(base))
    for _ in range(exponent):
        for j in range(len(base)):
            result[j] *= base[j]
    return result
