"""Losses as functions of the linear predictor: value, gradient and curvature.

Arrays are (outputs, rows). Every loss is zero at a perfect fit, and the squared loss carries a half.
"""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel

SQUARED, HUBER, POISSON, BINOMIAL, MULTINOMIAL, COX = range(6)


class Loss(NamedTuple):
    kind: int
    target: np.ndarray
    """For Cox the rows are in time order, with two targets: each row's share if it is an event, and
    on the first of rows that tie, the share of events among them. For Poisson the counts are followed by
    y log y - y."""
    share: np.ndarray
    offset: np.ndarray
    threshold: float = 0.0


class Derivatives(NamedTuple):
    residual: np.ndarray
    """Minus the gradient."""
    curvature: np.ndarray
    """The diagonal of the Hessian, or for Cox an upper bound on it."""
    coupling: np.ndarray
    """What the rest of the Hessian is made from: class probabilities, or risks and their sums."""


def new_derivatives(outputs: int, rows: int) -> Derivatives:
    return Derivatives(np.empty((outputs, rows)), np.empty((outputs, rows)), np.empty((outputs + 1, rows)))


@kernel
def evaluate(loss: Loss, predictor: np.ndarray, out: Derivatives) -> float:
    """The loss at `predictor`, which leaves out the offset. Its derivatives are written to `out`."""
    if loss.kind == POISSON:
        return _poisson(loss, predictor, out)
    if loss.kind == BINOMIAL:
        return _binomial(loss, predictor, out)
    if loss.kind == MULTINOMIAL:
        return _multinomial(loss, predictor, out)
    if loss.kind == COX:
        return _cox(loss, predictor, out)
    return _huber(loss, predictor, out, loss.threshold if loss.kind == HUBER else np.inf)


@kernel
def apply_hessian(loss: Loss, at: Derivatives, vectors: np.ndarray) -> None:
    """Multiply `vectors`, in place, by the Hessian at the last evaluated point."""
    if loss.kind == MULTINOMIAL:
        _multinomial_hessian(loss.share, at.coupling, vectors)
    elif loss.kind == COX:
        _cox_hessian(loss.target[1], at, vectors[0])
    else:
        curvature = at.curvature
        for k in range(len(vectors)):
            for i in range(vectors.shape[1]):
                vectors[k, i] *= curvature[k, i]


@kernel
def apply_hessian_root(loss: Loss, at: Derivatives, stack: np.ndarray) -> None:
    """Multiply each of a stack of vectors, in place, by a root of the Hessian; for Cox, of its bound."""
    outputs, rows = at.curvature.shape
    root, mean = np.empty((outputs, rows)), np.zeros(rows)
    for k in range(outputs):
        for i in range(rows):
            root[k, i] = math.sqrt(
                loss.share[i] * at.coupling[k, i] if loss.kind == MULTINOMIAL else at.curvature[k, i]
            )
    for vectors in stack:
        if loss.kind == MULTINOMIAL:
            _class_mean(at.coupling, vectors, mean)
        for k in range(outputs):
            for i in range(rows):
                vectors[k, i] = root[k, i] * (vectors[k, i] - mean[i])


@kernel
def _huber(loss: Loss, predictor: np.ndarray, out: Derivatives, threshold: float) -> float:
    _, target, share, offset, _ = loss
    residual, curvature, _ = out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            error = target[k, i] - offset[k, i] - predictor[k, i]
            clipped = min(max(error, -threshold), threshold)
            value += share[i] * clipped * (error - clipped / 2)
            residual[k, i] = share[i] * clipped
            # The true curvature of an outlier is 0; a trace of it keeps Newton's system solvable.
            curvature[k, i] = share[i] * (1.0 if clipped == error else 0.02 * clipped / error)
    return value


@kernel
def _poisson(loss: Loss, predictor: np.ndarray, out: Derivatives) -> float:
    _, target, share, offset, _ = loss
    residual, curvature, _ = out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            log_mean = min(predictor[k, i] + offset[k, i], 300.0)
            mean = math.exp(log_mean)
            value += share[i] * (mean - target[k, i] * log_mean + target[len(predictor) + k, i])
            residual[k, i] = share[i] * (target[k, i] - mean)
            curvature[k, i] = share[i] * mean
    return value


@kernel
def _binomial(loss: Loss, predictor: np.ndarray, out: Derivatives) -> float:
    _, target, share, offset, _ = loss
    residual, curvature, _ = out
    value = 0.0
    for i in range(len(share)):
        logit = predictor[0, i] + offset[0, i]
        odds, other = math.exp(-abs(logit)), 1 - target[0, i] if logit > 0 else target[0, i]
        value += share[i] * (math.log(1 + odds) + other * abs(logit))
        residual[0, i] = share[i] * (odds / (1 + odds) - other) * (1.0 if logit > 0 else -1.0)
        curvature[0, i] = share[i] * odds / (1 + odds) ** 2
    return value


@kernel
def _multinomial(loss: Loss, predictor: np.ndarray, out: Derivatives) -> float:
    _, target, share, offset, _ = loss
    residual, curvature, probability = out
    value = 0.0
    for i in range(len(share)):
        top, normalizer = -np.inf, 0.0
        for k in range(len(predictor)):
            top = max(top, predictor[k, i] + offset[k, i])
        for k in range(len(predictor)):
            logit = predictor[k, i] + offset[k, i] - top
            probability[k, i] = math.exp(logit)
            normalizer += probability[k, i]
            value -= share[i] * target[k, i] * logit
        value += share[i] * math.log(normalizer)
        for k in range(len(predictor)):
            probability[k, i] /= normalizer
            residual[k, i] = share[i] * (target[k, i] - probability[k, i])
            curvature[k, i] = share[i] * probability[k, i] * (1 - probability[k, i])
    return value


@kernel
def _class_mean(probability: np.ndarray, vectors: np.ndarray, mean: np.ndarray) -> None:
    mean[:] = 0.0
    for k in range(len(vectors)):
        for i in range(len(mean)):
            mean[i] += probability[k, i] * vectors[k, i]


@kernel
def _multinomial_hessian(share: np.ndarray, probability: np.ndarray, vectors: np.ndarray) -> None:
    mean = np.empty(len(share))
    _class_mean(probability, vectors, mean)
    for k in range(len(vectors)):
        for i in range(len(share)):
            vectors[k, i] = share[i] * probability[k, i] * (vectors[k, i] - mean[i])


@kernel
def _cox(loss: Loss, predictor: np.ndarray, out: Derivatives) -> float:
    """Breslow's partial likelihood."""
    share, offset, event, tied_events = loss.share, loss.offset, loss.target[0], loss.target[1]
    residual, curvature, risk, at_risk = out.residual, out.curvature, out.coupling[0], out.coupling[1]
    top = -np.inf
    for i in range(len(share)):
        top = max(top, predictor[0, i] + offset[0, i])
    value, later = 0.0, 1e-150  # never quite empty, so that it can be divided by twice
    for i in range(len(share) - 1, -1, -1):
        log_risk = predictor[0, i] + offset[0, i] - top
        risk[i] = share[i] * math.exp(log_risk)
        later += risk[i]
        at_risk[i] = later
        value -= event[i] * log_risk
    hazard = 0.0
    for i in range(len(share)):
        if tied_events[i] > 0:
            hazard += tied_events[i] / at_risk[i]
            value += tied_events[i] * math.log(at_risk[i] / tied_events[i])
        curvature[0, i] = risk[i] * hazard
        residual[0, i] = event[i] - curvature[0, i]
    return value


@kernel
def _cox_hessian(tied_events: np.ndarray, at: Derivatives, vector: np.ndarray) -> None:
    curvature, risk, at_risk = at.curvature[0], at.coupling[0], at.coupling[1]
    pull, later = np.empty(len(vector)), 0.0
    for i in range(len(vector) - 1, -1, -1):
        later += risk[i] * vector[i]
        pull[i] = later * (tied_events[i] / at_risk[i] ** 2)
    earlier = 0.0
    for i in range(len(vector)):
        earlier += pull[i]
        vector[i] = curvature[i] * vector[i] - risk[i] * earlier


def blended_losses(loss: Loss, last: np.ndarray, averaged: np.ndarray, blends: np.ndarray) -> np.ndarray:
    """The loss (times, blends) of each mix of two series of predictors (times, outputs, rows)."""
    values = np.empty((len(last), len(blends)))
    _blend_and_evaluate(loss, last, averaged, blends, new_derivatives(*last.shape[1:]), values)
    return values


@kernel
def _blend_and_evaluate(
    loss: Loss,
    last: np.ndarray,
    averaged: np.ndarray,
    blends: np.ndarray,
    unused: Derivatives,
    values: np.ndarray,
) -> None:
    times, outputs, rows = last.shape
    mixed = np.empty((outputs, rows))
    for t in range(times):
        for b, blend in enumerate(blends):
            for k in range(outputs):
                for i in range(rows):
                    mixed[k, i] = (1 - blend) * last[t, k, i] + blend * averaged[t, k, i]
            values[t, b] = evaluate(loss, mixed, unused)
