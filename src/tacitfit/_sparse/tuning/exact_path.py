"""The flow itself, on the data as given."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_consistent_length

from tacitfit._checks import check_count, check_positive
from tacitfit._families import family_named
from tacitfit._families.family import Response
from tacitfit._features.as_design import as_design, check_design
from tacitfit._features.frames import with_nan
from tacitfit._flow.path import Path
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.snapshots import SparseRows
from tacitfit._operators.design import Design
from tacitfit._operators.matrix_free_checks import checked_real_problem, is_operator
from tacitfit._operators.matrix_free_design import MatrixFreeDesign
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.mirror_map import clock_speed, make_mirror_map
from tacitfit._sparse.step.steppers import ErrorControlled
from tacitfit._sparse.tuning.candidate import TIME_RATIO
from tacitfit._sparse.tuning.fitted import train_losses
from tacitfit._sparse.tuning.run import joined
from tacitfit._threads import Workers, worker_threads

_DEFAULT_SPAN, _DEFAULT_COUNT = 1e3, 100


def sparse_path(
    X: Any,
    y: Any,
    *,
    depth: int = 3,
    init_scale: float = 1e-6,
    times: Sequence[float] | np.ndarray | None = None,
    positive: bool = False,
    rtol: float = 1e-3,
) -> Path:
    """Follow gradient flow on `w = u^depth - v^depth` and the mean squared error.

    There is no scaling, intercept, fold or stopping: this is the limit of `descent.sparse_descent`
    as its step shrinks, with `init_scale = alpha ** depth` and `times = step * iterations`.

    Parameters
    ----------
    X : a matrix, or a real SciPy or PyLops linear operator. Only the columns that enter are stored.
    times : increasing times to record. By default 100, from before the first entry to 1000 times that.
    positive : follow `w = u^depth` alone.
    rtol : the error allowed in one step, relative to the largest weight. A smaller one refines the grid.
    """
    check_count("depth", depth, 2)
    check_positive(init_scale=init_scale, rtol=rtol)
    if not 1e-9 <= rtol <= 0.1:
        raise ValueError(f"rtol must be between 1e-9 and 0.1; got {rtol!r}.")
    with worker_threads(None) as workers:
        design, y = _checked_problem(X, with_nan(y), workers)
        response = Response(
            family_named("gaussian"), y[None], np.ones(len(y)), np.zeros((1, len(y))), intercept=False
        )
        layout = Layout.of(design.shape[1])
        problem = SparseProblem(design, response, layout, [], standardize=False, positive=positive)
        return exact_path(problem, depth, init_scale, None if times is None else _check_times(times), rtol)


def _checked_problem(X: Any, y: Any, workers: Workers) -> tuple[Design, np.ndarray]:
    if is_operator(X):
        operator, y = checked_real_problem(X, y)
        return MatrixFreeDesign(operator, workers), y
    X, y = check_design(X), check_array(y, ensure_2d=False, dtype=float, input_name="y")
    if y.ndim != 1:
        raise ValueError(f"y must be one column; got shape {y.shape}.")
    check_consistent_length(X, y)
    return as_design(X, workers), y


def _check_times(times: Sequence[float] | np.ndarray) -> np.ndarray:
    times = np.array(times, float, ndmin=1)
    if times.ndim > 1 or not len(times) or not np.isfinite(times).all():
        raise ValueError("times must be a non-empty list of finite numbers.")
    if times[0] < 0 or np.any(np.diff(times) <= 0):
        raise ValueError("times must be non-negative and increasing.")
    return times


def exact_path(
    problem: SparseProblem, depth: int, start: float, times: np.ndarray | None, rtol: float
) -> Path:
    """The full fit's path at `times`, on the clock of descent on twice the engine's loss."""
    units = problem.units
    if not problem.has_signal:  # nothing sets a scale, but a non-negative start may still decay
        units = units._replace(gradient=max(start * units.variance, math.sqrt(units.loss * units.variance)))
    mirror_map = make_mirror_map(depth, start, units.large_weight, problem.positive)
    engine = Lockstep(problem, ErrorControlled(mirror_map, units, rtol))
    speed = clock_speed(mirror_map, depth, start)
    first = engine.first_time() / speed
    if times is None:
        times = np.geomspace(first, _DEFAULT_SPAN * first, _DEFAULT_COUNT)
    # Extra stops keep the rounds short enough to predict which columns enter in them.
    extra = first * TIME_RATIO ** np.arange(math.log(max(times[-1] / first, 1), TIME_RATIO))
    stops = np.union1d(np.append(extra, 0.0) * speed, times * speed)
    rounds = list(engine.rounds(stops[1:]))
    if engine.out_of_memory:
        raise MemoryError("More columns entered than fit in the memory budget. Ask for earlier times.")
    weights = joined(rounds, 0.0)[np.searchsorted(stops, times * speed)]
    width, outputs = problem.design.shape[1], len(problem.response.offset)
    return Path(
        times=times,
        train_loss=problem.response.reported(train_losses(engine, weights)),
        stop_reason=str(StopReason.REQUESTED_TIME),
        _points=SparseRows(engine.coefs(weights), (width,) if outputs == 1 else (outputs, width)),
        _passes=problem.design.passes,
    )
