"""Gradient descent on a factored matrix, from Gunasekar et al. (arXiv 1705.09280)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tacitfit._checks import check_count, check_not_negative, check_positive
from tacitfit._features.frames import with_nan
from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import Factors
from tacitfit._operators.measurements import Measurements, as_measurements
from tacitfit.descent._factorization import Factorization, clipped_exact_step
from tacitfit.descent._runs import BLOW_UP, divergence, recorded_iterations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DescentPath(Path):
    """A Path that also keeps what `nuclear_certificate` needs."""

    _psd: bool
    _residual_integral: np.ndarray  # the sum of step x residual over every iteration


def matrix_descent(
    A: Any,
    y: ArrayLike,
    *,
    shape: tuple[int, int] | None = None,
    psd: bool = False,
    depth: int = 2,
    width: int | None = None,
    alpha: float = 1e-4,
    start: Sequence[ArrayLike] | None = None,
    step: float = 0.25,
    line_search: bool = False,
    n_iter: int = 1000,
    tol: float = 0.0,
    record: int = 200,
    random_state: int | np.random.Generator | None = 0,
) -> Path:
    """Run the matrix paper's iteration: gradient descent on the factors of X, for `||A(X) - y||^2`.

    Parameters
    ----------
    A, shape : the measurements `A(X)[i] = <A[i], X>`. An array (m, rows, columns); a tuple of the rows
        and columns of observed cells; a tuple of arrays `(a, b)` for `a[i] @ X @ b[i]`; or a LinearOperator
        on `X.ravel()`. Give `shape` where A does not settle it.
    psd : write `X = U U^T`, as the paper does. U is a product of `depth / 2` factors.
    depth : the number of factors in X. Without `psd`, depth 2 is `X = U V^T`.
    width : the inner size of the factors. The default puts no limit on the rank.
    alpha : the Frobenius norm of each factor at the start. Their entries are Gaussian.
    start : the factors to start from instead, left to right: `[U]` if `psd`, else `[U, V.T]` at depth 2.
    step : the step size. The default suits `A[i]` and X of unit norm.
    line_search : take the step with the least loss, up to at most `step`.
    tol : stop once `||A(X) - y|| < tol ||y||`.
    record : the most points to keep, evenly spaced over `n_iter` iterations. The last is always kept.

    Returns
    -------
    A Path whose times are the sums of the steps taken and whose `train_loss` is `||A(X) - y||^2`.

    Raises
    ------
    FloatingPointError if the step is so large that the iteration diverges.
    """
    measurements = as_measurements(A, shape)
    target = checked_values(y, measurements)
    check_positive(alpha=alpha, step=step)
    check_not_negative(tol=tol)
    count = _count_factors(measurements.shape, psd, depth)
    if start is None:
        factors = _random_factors(measurements.shape, psd, count, width, alpha, random_state)
    elif width is not None:
        raise ValueError("Pass start or width, not both: the factors in start have a width of their own.")
    else:
        factors = _checked_factors(start, measurements.shape, psd, count)
    iterations = recorded_iterations(n_iter, record)
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported once, as an error
        return _descend(measurements, target, Factorization(factors, psd), step, line_search, iterations, tol)


def checked_values(y: ArrayLike, measurements: Measurements) -> np.ndarray:
    if np.iscomplexobj(y):
        raise ValueError("y is complex; only real measurements are supported.")
    values = np.asarray(with_nan(y), float)
    if values.shape != (measurements.count,):
        raise ValueError(f"A holds {measurements.count} measurements, but y has the shape {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError("y contains NaN or infinity.")
    return values


def _descend(
    measurements: Measurements,
    y: np.ndarray,
    point: Factorization,
    step: float,
    line_search: bool,
    iterations: list[int],
    tol: float,
) -> Path:
    residual = measurements.apply(point.matrix()) - y
    loss, time, integral = residual @ residual, 0.0, np.zeros(len(y))
    ceiling, goal = BLOW_UP * max(loss, y @ y), tol**2 * (y @ y)
    records = [(time, loss, *point.halves)]
    reason = f"ran the {iterations[-1]} iterations asked for"
    for iteration in range(1, iterations[-1] + 1):
        gradients = point.gradients(measurements.adjoint(2 * residual))
        length = step
        if line_search:
            length = clipped_exact_step(measurements, residual, point.expansion(gradients), step)
        point, time = point.moved(gradients, length), time + length
        integral += length * residual
        residual = measurements.apply(point.matrix()) - y
        loss = residual @ residual
        if not loss <= ceiling:
            raise divergence(step, iteration)
        if loss < goal or iteration == iterations[len(records)]:
            records.append((time, loss, *point.halves))
        if loss < goal:
            reason = f"the relative residual fell below {tol:g} at iteration {iteration}"
            break
    times, losses, lefts, rights = map(list, zip(*records, strict=True))
    return DescentPath(
        times=np.array(times),
        train_loss=np.array(losses),
        stop_reason=reason,
        _points=Factors(lefts, rights),
        _passes=iteration,
        _psd=point.psd,
        _residual_integral=integral,
    )


def _count_factors(shape: tuple[int, int], psd: bool, depth: int) -> int:
    check_count("depth", depth, 2)
    if psd and shape[0] != shape[1]:
        raise ValueError(f"psd=True needs a square matrix; A measures one of shape {shape}.")
    if psd and depth % 2:
        raise ValueError(f"psd=True writes X = U U^T, so its depth must be even; got {depth}.")
    return depth // 2 if psd else depth


def _random_factors(
    shape: tuple[int, int],
    psd: bool,
    count: int,
    width: int | None,
    alpha: float,
    random_state: int | np.random.Generator | None,
) -> list[np.ndarray]:
    width = min(shape) if width is None else width
    check_count("width", width, 1)
    rng = np.random.default_rng(random_state)
    sizes = [shape[0], *[width] * (count - 1), width if psd else shape[1]]
    factors = [rng.standard_normal(size) for size in pairwise(sizes)]
    return [factor * (alpha / np.linalg.norm(factor)) for factor in factors]


def _checked_factors(
    start: Sequence[ArrayLike], shape: tuple[int, int], psd: bool, count: int
) -> list[np.ndarray]:
    factors = [np.array(factor, float) for factor in start]
    if len(factors) != count or any(factor.ndim != 2 for factor in factors):
        raise ValueError(f"start must be a list of {count} matrices, one for each factor at this depth.")
    shapes = [factor.shape for factor in factors]
    chained = all(left[1] == right[0] for left, right in pairwise(shapes))
    if not chained or shapes[0][0] != shape[0] or not (psd or shapes[-1][1] == shape[1]):
        raise ValueError(f"The factors in start, of shapes {shapes}, do not multiply to the shape {shape}.")
    if not all(np.isfinite(factor).all() for factor in factors):
        raise ValueError("start contains NaN or infinity.")
    return factors
