"""The path of a signal whose wavelet coefficients are sparse in clusters, by plug-and-play ADMM.

Each iteration fits the measurements near the last estimate, and then shrinks the signal at a threshold that
falls with time. A coefficient among large neighbours is hardly shrunk, and so moves fastest.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tacitfit._operators.matrix_free import Operator, dot, random_signs
from tacitfit._sparse.matrix_free.risk import Estimate

Shrinkage = Callable[[np.ndarray, float], object]
"""Shrinks a signal in place, given the threshold."""

TIME_RATIO, AMPLE_SAMPLING = 1.17, 0.2
"""For one iteration, given this many measurements to a value. With fewer, the iterations fill in the rest
more slowly, and the ratio's logarithm falls as the root of their number."""
FIRST_THRESHOLD = 6.0
"""Over the signal's root mean square, as the measurements show it. Next to no detail passes it."""
LEAST_COUPLING = 0.15
"""ADMM's parameter, over the mean eigenvalue of `A A*`, falls from 1 to this as the threshold's root does.
A large one keeps out strong noise, which stops the path early; a small one fills in clean data faster."""
SOLVE_TOLERANCE, MOST_SOLVE_ITERATIONS = 0.3, 30
"""A solve starts from the last one's answer, and the next corrects what it leaves."""
TIGHT_FRAME_TOLERANCE = 1e-3
"""Rows that are this near to orthogonal, with one length, are solved in one product."""
DIFFERENCE_STEP = 0.1
"""The shrinkage is differentiated over this share of its threshold, which smooths its corners."""


@dataclass
class _State:
    """The iteration on the measurements `target`, or its derivative along that change in them."""

    target: np.ndarray
    signal: np.ndarray
    removed: np.ndarray
    """What the last shrinkage took away, which is ADMM's scaled dual variable."""
    multipliers: np.ndarray
    correction: np.ndarray
    """The adjoint of the multipliers."""

    @classmethod
    def at_zero(cls, A: Operator, target: np.ndarray) -> "_State":
        signal, removed, correction = (
            np.zeros(A.shape[1], complex if A.takes_complex else float) for _ in "123"
        )
        return cls(target, signal, removed, np.zeros_like(target), correction)


class _DataStep:
    """Solves `(A A* + coupling) q = y - A v` by conjugate gradients, and moves the signal to `v + A* q`."""

    def __init__(self, A: Operator, probe: np.ndarray) -> None:
        self._A, self._eigenvalue = A, A.shape[1] / min(A.shape)
        back = A.adjoint(probe)
        miss = A.forward(back) * (len(probe) / dot(back, back)) - probe
        self._is_tight = dot(miss, miss) < TIGHT_FRAME_TOLERANCE**2 * len(probe)

    def __call__(self, state: _State, coupling: float) -> np.ndarray:
        """Return the new signal's residual."""
        A, coupling = self._A, coupling * self._eigenvalue
        residual = state.target - A.forward(state.signal)
        direction = miss = residual - coupling * state.multipliers
        size = first = dot(miss, miss)
        for _ in range(MOST_SOLVE_ITERATIONS if size else 0):
            back = A.adjoint(direction)
            length = size / (dot(back, back) + coupling * dot(direction, direction))
            image = self._eigenvalue * direction if self._is_tight else A.forward(back)
            back *= length
            state.signal += back
            state.correction += back
            state.multipliers += length * direction
            residual -= length * image
            miss = residual - coupling * state.multipliers
            size, before = dot(miss, miss), size
            if size <= SOLVE_TOLERANCE**2 * first:
                break
            direction = miss + size / before * direction
        return residual


def averaged_path(
    A: Operator, y: np.ndarray, shrinkages: Sequence[Shrinkage], random: np.random.Generator
) -> Iterator[Estimate]:
    """Yield the average of the iterates, weighted by squared time, after each turn through the shrinkages.

    The iteration's derivative along a random change in y runs beside it. That gives the degrees of freedom,
    by Hutchinson's estimate of a trace.
    """
    probe = random_signs(random, len(y), A.gives_complex)
    fit = _DataStep(A, probe)
    state, change = _State.at_zero(A, y), _State.at_zero(A, probe)
    yield Estimate(0.0, state.signal.copy(), dot(y, y) / len(y), 0.0)
    fit(state, 1.0)
    fit(change, 1.0)
    threshold = first = FIRST_THRESHOLD * math.sqrt(dot(y, y) / A.shape[1])
    ratio = TIME_RATIO ** math.sqrt(min(A.shape[0] / A.shape[1] / AMPLE_SAMPLING, 1))
    mean, mean_residual, mean_freedom, total = state.signal.copy(), np.zeros_like(y), 0.0, 0.0
    while True:
        for shrink in shrinkages:
            _shrink_both(state, change, shrink, threshold)
            coupling = max(math.sqrt(threshold / first), LEAST_COUPLING)
            residual, freedom = fit(state, coupling), 1 - dot(probe, fit(change, coupling)) / len(y)
            total += threshold**-2
            share = threshold**-2 / total
            mean = mean + share * (state.signal - mean)
            mean_residual += share * (residual - mean_residual)
            mean_freedom += share * (freedom - mean_freedom)
            threshold /= ratio
        yield Estimate(1 / threshold, mean, dot(mean_residual, mean_residual) / len(y), mean_freedom)


def _shrink_both(state: _State, change: _State, shrink: Shrinkage, threshold: float) -> None:
    """Shrink `signal + removed`, and leave the next solve's start in `signal`. It all works in place."""
    state.removed += state.signal
    change.removed += change.signal
    size = math.sqrt(dot(change.removed, change.removed) / len(change.removed))
    nudge = DIFFERENCE_STEP * threshold / (size or 1.0)
    state.signal[:] = state.removed
    change.signal[:] = state.removed + nudge * change.removed
    shrink(state.signal, threshold)
    shrink(change.signal, threshold)
    change.signal -= state.signal
    change.signal /= nudge
    for each in (state, change):
        each.removed -= each.signal
        each.signal -= each.removed
        each.signal += each.correction
