"""The flow of coefficients that are sparse each by itself, and the refit that removes their shrinkage."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri

from tacitfit._operators.matrix_free import Operator, dot
from tacitfit._sparse.matrix_free.proximal import ProximalSolver
from tacitfit._sparse.matrix_free.risk import Estimate

TIME_RATIO = 2.0
"""The steps can be this long because they are implicit, and because the refit follows."""
STEP_TOLERANCE, REFIT_TOLERANCE = 0.004, 0.03
"""Under a blur, neighbouring spikes part slowly, and a looser step leaves them merged."""
FALSE_DISCOVERY_RATE = 0.05
"""Sets the refit's threshold: this share of the coefficients that pass it may be noise."""
UNSHRUNK_FROM = 2.0
"""In the refit, a coefficient of this many thresholds is fitted by plain least squares."""
SETTLED, MOST_REFITS = 0.1, 30
"""The refit ends when a round moves the coefficients by this share of their standard error."""


def averaged_flow(solver: ProximalSolver) -> Iterator[Estimate]:
    """Follow mirror descent from a vanishing start, and yield its average over the time so far.

    This limit of the flow on `u^2 - v^2` is the inverse scale space flow, and its implicit step is a
    Bregman iteration. The dual variable is `time * A* mean_residual`; a coefficient enters when its own
    reaches 1. Like the lasso, the average has a degree of freedom for each coefficient that is not zero.
    """
    mean, mean_residual = solver.weights, solver.y
    gradient = solver.A.adjoint(solver.y)
    largest = float(gradient.max() if solver.positive else np.abs(gradient).max())
    yield Estimate(0.0, mean, _loss(mean_residual), 0.0)
    if largest <= 0:
        return
    time = 1 / largest
    while True:
        step = (TIME_RATIO - 1) * time
        solver.solve(1 / step, mean_residual * (time / step), STEP_TOLERANCE)
        time += step
        mean = mean + step / time * (solver.weights - mean)
        mean_residual = mean_residual + step / time * (solver.residual - mean_residual)
        yield Estimate(time, mean, _loss(mean_residual), _freedom_used(solver.A, mean, 1 / time))


def refit(solver: ProximalSolver, start: Estimate, least_noise: float) -> Estimate:
    """Return the nearest minimum under the minimax concave penalty, by reweighted l1 rounds from `start`.

    Coefficients that stand clear of the noise get their least-squares values, and those within it get
    zero. The threshold is Benjamini and Hochberg's, at the noise level that the residual shows.
    """
    A, estimate = solver.A, start
    solver.weights, solver.residual = start.weights, solver.y - A.forward(start.weights)
    parts = 1 + A.takes_complex
    for _ in range(MOST_REFITS):
        before, active = solver.weights, np.count_nonzero(solver.weights)
        if not active or estimate.freedom_used >= 1:
            break
        variance = max(estimate.train_loss / (1 - estimate.freedom_used), least_noise**2)
        chance = FALSE_DISCOVERY_RATE * active / len(before)
        threshold = math.sqrt(variance / (1 + A.gives_complex) * chdtri(parts, chance))
        solver.solve(np.maximum(threshold - np.abs(before) / UNSHRUNK_FROM, 0), 0.0, REFIT_TOLERANCE)
        estimate = Estimate(
            start.time, solver.weights, _loss(solver.residual), _freedom_used(A, solver.weights, 0.0)
        )
        if np.linalg.norm(solver.weights - before) <= SETTLED * math.sqrt(active * variance):
            break
    return estimate


def _loss(residual: np.ndarray) -> float:
    return dot(residual, residual) / len(residual)


def _freedom_used(A: Operator, weights: np.ndarray, threshold: float) -> float:
    """A complex coefficient has a second degree of freedom, its phase, which the threshold damps."""
    sizes = np.abs(weights[weights != 0])
    phases = float(np.sum(sizes / (sizes + threshold))) if A.takes_complex else 0.0
    return (len(sizes) + phases) / (A.shape[0] * (1 + A.gives_complex))
