"""Implicit steps of plain gradient flow, where a weight is its dual: the large start and the null model."""

import math

import numpy as np

from tacitfit._compiling import keep_small, lean_kernel
from tacitfit._sparse.step import cholesky
from tacitfit._sparse.step.objective import Objective, hessian_product, output_stiffness, to_weights, value_at
from tacitfit._sparse.step.vectors import add_multiple, dot, plain_int

_MOST_ITERATIONS, _MOST_HALVINGS = 100, 60
_FORCING = 1e-2
"""Conjugate gradients stop once they have cut Newton's decrement to this share."""
_DAMPING = 1e-12
"""Added to the diagonal, as a share of it, so that duplicate columns can be solved for."""


def quadratic_steps(
    hessians: np.ndarray,
    pulls: np.ndarray,
    free: int,
    steps: np.ndarray,
    base: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """As `linear_steps`, in closed form for the squared loss, and for all folds at once.

    `pulls`, minus the gradient at `weights`, is (folds, columns, outputs). Steps make a second axis.
    """
    folds, count, outputs = weights.shape
    points, system = np.empty((folds, len(steps), count, outputs)), hessians.copy()
    diagonal = system.reshape(folds, -1)[:, :: count + 1]
    damped, is_moving = diagonal * (1 + _DAMPING) + 1e-300, np.arange(count) >= free
    for t, step in enumerate(steps):
        inertia = is_moving / step
        np.add(damped, inertia, out=diagonal)
        change = np.linalg.solve(system, pulls + inertia[:, None] * (base - weights))
        base = np.add(weights, change, out=points[:, t])
    return points


def linear_steps(
    objective: Objective,
    hessian: np.ndarray,
    free: int,
    steps: np.ndarray,
    base: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights and loss after each step from `base`, and the integral of the residual.

    `weights` is a first guess. `hessian`, between columns, is near that of every output. The first `free`
    columns are always at their minimum. A step ends when it could lower the loss by under `tolerance` of it.
    """
    points, losses = np.empty((len(steps), len(weights))), np.empty(len(steps))
    residual_sum, vectors = np.zeros(objective.predictor.shape), np.zeros((11, len(weights)))
    vectors[0], vectors[1] = base, weights
    space = np.empty_like(hessian), np.ones(len(hessian), bool)
    _advance(objective, hessian, free, steps, tolerance, vectors, *space, points, losses, residual_sum)
    return points, losses, residual_sum


@lean_kernel
def _advance(
    objective: Objective,
    hessian: np.ndarray,
    free: int,
    steps: np.ndarray,
    tolerance: float,
    vectors: np.ndarray,
    upper: np.ndarray,
    every: np.ndarray,
    points: np.ndarray,
    losses: np.ndarray,
    residual_sum: np.ndarray,
) -> None:
    keep_small()
    base, weights, gradient, miss, change = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    smoothed, search, image, line, pull = vectors[5], vectors[6], vectors[7], vectors[8], vectors[9]
    balance = vectors[10]
    now, outputs, count, size, zero = (
        objective.derivatives,
        len(residual_sum),
        len(hessian),
        len(base),
        plain_int(0),
    )
    loss = value_at(objective, weights)
    to_weights(objective, now.residual, every, gradient)
    for t in range(len(steps)):
        for e in range(free * outputs, size):
            pull[e] = 1 / steps[t]
        for j in range(count):
            for i in range(j + 1):
                line[i] = hessian[j, i]
            line[j] += pull[j * outputs]
            cholesky.append(upper, j, line)
        output_stiffness(objective, line)
        for e in range(size):  # fits the one factor to each output
            own = hessian[e // outputs, e // outputs] + 1e-150
            balance[e] = math.sqrt((own + pull[e]) / (own * line[e % outputs] + pull[e]))
        for iteration in range(_MOST_ITERATIONS):
            energy, decrement, previous = loss, 0.0, np.inf
            for e in range(size):
                miss[e], change[e] = gradient[e] + pull[e] * (base[e] - weights[e]), 0.0
                energy += pull[e] * (weights[e] - base[e]) * (weights[e] - base[e]) / 2
            for round_ in range(_MOST_ITERATIONS):
                for k in range(outputs):
                    for j in range(count):
                        line[j] = miss[j * outputs + k] * balance[j * outputs + k]
                    cholesky.forward(upper, zero, count, line)
                    cholesky.backward(upper, count, line)
                    for j in range(count):
                        smoothed[j * outputs + k] = line[j] * balance[j * outputs + k]
                left = dot(miss, smoothed, zero, size)
                decrement = decrement if round_ else left
                if left <= _FORCING * decrement or (iteration and decrement <= tolerance * loss):
                    break
                for e in range(size):
                    search[e] = smoothed[e] + left / previous * search[e]
                hessian_product(objective, now, search, every, image)
                for e in range(size):
                    image[e] += pull[e] * search[e]
                bend, previous = dot(search, image, zero, size), left
                if not bend > 0:
                    break
                add_multiple(change, left / bend, search, zero, size)
                add_multiple(miss, -left / bend, image, zero, size)
            if previous == np.inf:
                break
            length, reached = 1.0, np.inf
            for halving in range(_MOST_HALVINGS):
                add_multiple(weights, -length if halving else length, change, zero, size)
                reached = loss = value_at(objective, weights)
                for e in range(size):
                    reached += pull[e] * (weights[e] - base[e]) * (weights[e] - base[e]) / 2
                if reached <= energy + 1e-13 * abs(energy):
                    break
                length /= 2
            to_weights(objective, now.residual, every, gradient)
            if not reached < energy:
                break
        for e in range(size):
            base[e] = points[t, e] = weights[e]
        for k in range(outputs):
            add_multiple(residual_sum[k], steps[t], now.residual[k], zero, residual_sum.shape[1])
        losses[t] = max(loss, 0.0)
