"""Theorem 1 and Corollary 1 of Li, Nguyen, Hegde and Wong (arXiv 2108.05574).

`w` is always the true weights, and `eps` the precision wanted of each. The paper leaves its constants
unstated, and they are taken to be 1 here.
"""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from tacitfit._checks import check_count, check_not_negative, check_positive
from tacitfit._features.frames import with_nan
from tacitfit.theory._coherence import coherence, column_lengths

# A column's mean square multiplies its weight's gradient, and the stopping window allows for a factor of 2.
_SCALE_SLACK = 2 + 1e-9


class Prescription(NamedTuple):
    alpha: float
    step: float


class Window(NamedTuple):
    opens: float
    closes: float


def is_incoherent(X: Any, w: ArrayLike) -> bool:
    """Return whether the theorem's conditions on X hold.

    They are that each column has a mean square of 1, here within a factor of 2, and that
    `coherence(X) <= wmin / (k wmax)`, over the k true weights. Columns of another scale also get a warning.
    """
    weights = _checked_weights(w, np.shape(X)[-1])
    if not _has_theorems_scale(X, weights):
        return False
    sizes = _signal_sizes(weights)
    return not len(sizes) or bool(coherence(X) <= sizes.min() / (len(sizes) * sizes.max()))


def noise_level(X: ArrayLike, y: ArrayLike, w: ArrayLike) -> float:
    """Return the largest gradient that the noise gives any weight, `max |X.T (y - X w)| / n`.

    For unit-variance columns and noise of size sigma, it is about `sigma sqrt(2 log(2p) / n)`.
    """
    return float(_noise_gradients(X, y, w).max())


def start_and_step(
    w: ArrayLike, *, depth: int, eps: float, noise_level: float = 0.0, positive: bool = False
) -> Prescription:
    """Return the largest `alpha` and `step` that the theorem allows.

    They are far too small to run: the paper's own problem would take some 1e24 iterations.
    `noise_level` matters only when every true weight is zero.
    """
    check_count("depth", depth, 2)
    check_not_negative(noise_level=noise_level)
    weights = _checked_weights(w)
    sizes = _signal_sizes(weights)
    _check_precision(eps, sizes)
    alpha = (eps / (len(weights) + 1)) ** (4 / depth)
    if not len(sizes):
        zeta = 200 * max(noise_level, eps)
        return Prescription(alpha, 1 / (depth * (depth - 1) * zeta * alpha ** ((depth - 2) / 2)))
    smallest, largest = float(sizes.min()), float(sizes.max())
    if depth > 2:
        alpha = min(
            alpha, _phi(smallest, largest, depth, eps), math.inf if positive else _psi(smallest, depth)
        )
    return Prescription(alpha, alpha**depth / (8 * depth**2 * largest ** (3 - 2 / depth)))


def stopping_window(w: ArrayLike, *, depth: int, alpha: float, eps: float, noise_level: float) -> Window:
    """Return the times, in `step x iterations`, between which `error_bounds` should hold.

    By `opens`, every true weight is within `eps`, provided that `eps` is above the noise. Until `closes`,
    a gradient of `noise_level` cannot lift another weight past `alpha ** (depth / 4)`. That ignores
    unfitted signal in correlated columns, so `closes` is a guide and no guarantee. The window is empty
    if `closes < opens`, roughly when `noise_level` exceeds a quarter of the smallest true weight.
    """
    check_count("depth", depth, 2)
    check_positive(alpha=alpha)
    check_not_negative(noise_level=noise_level)
    sizes = _signal_sizes(_checked_weights(w))
    _check_precision(eps, sizes)
    if not 0 < alpha**depth < sizes.min(initial=1.0):
        raise ValueError(
            f"The start, alpha**depth = {alpha**depth:g}, must be above 0, and below 1 and every true weight."
        )

    def rise(height: float) -> float:
        """A steady gradient b lifts a weight from its start to `height` in time `rise / (2 depth b)`."""
        if depth == 2:
            return math.log(height / alpha**2) / 2
        return (alpha ** (2 - depth) - height ** (2 / depth - 1)) / (depth - 2)

    opens = 0.0
    if len(sizes):
        smallest = float(sizes.min())
        approach = math.log(smallest / eps) / (depth**2 * smallest ** (2 - 2 / depth))
        opens = rise(smallest) / (depth * smallest) + approach
    return Window(opens, rise(alpha ** (depth / 4)) / (4 * depth * noise_level) if noise_level else math.inf)


def error_bounds(
    X: ArrayLike, y: ArrayLike, w: ArrayLike, *, depth: int, alpha: float, eps: float
) -> np.ndarray:
    """Return the theorem's bound on the error of each weight, at any time in the stopping window."""
    check_count("depth", depth, 2)
    check_positive(alpha=alpha, eps=eps)
    gradients = _noise_gradients(X, y, w)
    sizes = np.abs(_checked_weights(w))
    _has_theorems_scale(X, sizes)
    support = sizes > 0
    bounds = np.full(len(sizes), alpha ** (depth / 4))
    if not support.any():
        return bounds
    floor = max(gradients.max(), eps)
    if sizes[support].min() <= floor:
        bounds[support] = floor
    else:
        crosstalk = support.sum() * coherence(X) * gradients[support].max()
        bounds[support] = np.maximum(gradients[support], max(crosstalk, eps))
    return bounds


def minimax_rate(n_samples: int, n_features: int, n_nonzero: int, *, noise: float) -> float:
    """Return Corollary 1's bound on the weights' squared error in the window, `k sigma^2 log(p) / n`."""
    check_positive(n_samples=n_samples, n_features=n_features)
    check_not_negative(n_nonzero=n_nonzero, noise=noise)
    return n_nonzero * noise**2 * math.log(n_features) / n_samples


def _has_theorems_scale(X: Any, weights: np.ndarray) -> bool:
    """Return whether the columns have mean squares near 1, and warn if not. Idle zero columns pass."""
    squares = column_lengths(X) ** 2 / np.shape(X)[0]
    is_off = (squares < 1 / _SCALE_SLACK) | (squares > _SCALE_SLACK)
    if not len(columns := np.flatnonzero(is_off & ((squares > 0) | (weights != 0)))):
        return True
    warnings.warn(
        f"The theorem is for columns with a mean square of 1, and column {columns[0]} has "
        f"{squares[columns[0]]:.3g}. Divide each column by its root mean square, and multiply w by it.",
        stacklevel=3,
    )
    return False


def _phi(smallest: float, largest: float, depth: int, eps: float) -> float:
    def reach(size: float) -> float:
        return size ** (1 - 2 / depth) / math.log(size / eps)

    return min(1 / 8, reach(largest), reach(smallest) ** 2) ** (2 / (depth - 2))


def _psi(smallest: float, depth: int) -> float:
    root = 1 / (depth - 2)
    limits = (2 - 2 ** (1 - 2 / depth)) ** root, 2 ** (3 / depth) * (2 ** (1 / depth) - 1) ** root
    return smallest ** (1 / depth) * min(limits)


def _noise_gradients(X: ArrayLike, y: ArrayLike, w: ArrayLike) -> np.ndarray:
    design, target = check_X_y(with_nan(X), with_nan(y), accept_sparse=True, y_numeric=True)
    noise = target - design @ _checked_weights(w, design.shape[1])
    return np.abs(design.T @ noise) / len(target)


def _signal_sizes(weights: np.ndarray) -> np.ndarray:
    return np.abs(weights[weights != 0])


def _checked_weights(w: ArrayLike, n_features: int | None = None) -> np.ndarray:
    weights = np.asarray(w, float)
    if weights.ndim != 1 or not np.isfinite(weights).all():
        raise ValueError("w must be a vector of finite numbers, the true weight of each column.")
    if n_features not in (None, len(weights)):
        raise ValueError(f"X has {n_features} columns, but w has {len(weights)} weights.")
    return weights


def _check_precision(eps: float, sizes: np.ndarray) -> None:
    check_positive(eps=eps)
    if np.any(sizes <= eps):
        raise ValueError(f"eps={eps:g} must be below the smallest true weight, {sizes.min():g}.")
