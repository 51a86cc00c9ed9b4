"""The compiled losses that are sums over rows, as `Loss` describes them.

They stand apart from their families, so that predicting from a saved model does not load numba.
"""

import numpy as np

from tacitfit._compiling import routine
from tacitfit._compiling.elementary import LARGEST_EXPONENT, exp, log
from tacitfit._families.loss import Derivatives, LossData

HUBER_THRESHOLD = 1.345
"""In spreads: 95% as efficient as least squares on normal noise."""
_OUTLIER_CURVATURE = 0.02
"""The true one is 0; a trace keeps Newton's system solvable."""


@routine
def gaussian(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            error = target[k, i] - offset[k, i] - predictor[k, i]
            residual[k, i], curvature[k, i] = share[i] * error, share[i]
            loss = share[i] * error * error / 2
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


@routine
def huber(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            error = target[k, i] - offset[k, i] - predictor[k, i]
            clipped = min(max(error, -HUBER_THRESHOLD), HUBER_THRESHOLD)
            residual[k, i] = share[i] * clipped
            curvature[k, i] = share[i] * (1.0 if clipped == error else _OUTLIER_CURVATURE * clipped / error)
            loss = share[i] * clipped * (error - clipped / 2)
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


@routine
def poisson(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            log_mean = min(predictor[k, i] + offset[k, i], LARGEST_EXPONENT)
            mean = exp(log_mean)
            residual[k, i], curvature[k, i] = share[i] * (target[k, i] - mean), share[i] * mean
            loss = share[i] * (mean - target[k, i] * log_mean + target[len(predictor) + k, i])
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


@routine
def gamma(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (log_target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            log_ratio = min(log_target[k, i] - predictor[k, i] - offset[k, i], LARGEST_EXPONENT)
            ratio = exp(log_ratio)
            residual[k, i], curvature[k, i] = share[i] * (ratio - 1), share[i] * ratio
            loss = share[i] * (ratio - 1 - log_ratio)
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


@routine
def binomial(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for i in range(len(share)):
        logit = predictor[0, i] + offset[0, i] if share[i] else 0.0
        odds, other = exp(-abs(logit)), 1 - target[0, i] if logit > 0 else target[0, i]
        likelier = 1 / (1 + odds)
        loss = row_loss[i] = share[i] * (log(1 + odds) + other * abs(logit))
        residual[0, i] = share[i] * (odds * likelier - other) * (1.0 if logit > 0 else -1.0)
        curvature[0, i] = share[i] * odds * likelier * likelier
        value += loss
    return value


@routine
def multinomial(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    """The coupling is each class's probability, and two rows of scratch."""
    (target, share, offset, _), (row_loss, residual, curvature, probability) = data, out
    top, normalizer, value = probability[-2], probability[-1], 0.0
    for i in range(len(share)):
        top[i], normalizer[i], row_loss[i] = -np.inf, 0.0, 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            top[i] = max(top[i], predictor[k, i] + offset[k, i])
    for k in range(len(predictor)):
        for i in range(len(share)):
            logit = predictor[k, i] + offset[k, i] - top[i]
            probability[k, i] = exp(logit if share[i] else 0.0)
            normalizer[i] += probability[k, i]
            row_loss[i] -= target[k, i] * logit
    for i in range(len(share)):
        row_loss[i] = share[i] * (row_loss[i] + log(normalizer[i]))
        value += row_loss[i]
        normalizer[i] = 1 / normalizer[i]
    for k in range(len(predictor)):
        for i in range(len(share)):
            chance = probability[k, i] = probability[k, i] * normalizer[i]
            residual[k, i], curvature[k, i] = (
                share[i] * (target[k, i] - chance),
                share[i] * chance * (1 - chance),
            )
    return value


@routine
def multinomial_hessian(data: LossData, at: Derivatives, vectors: np.ndarray) -> float:
    share, probability, mean = data.share, at.coupling, at.coupling[-1]
    for i in range(len(share)):
        mean[i] = 0.0
    for k in range(len(vectors)):
        for i in range(len(share)):
            mean[i] += probability[k, i] * vectors[k, i]
    for k in range(len(vectors)):
        for i in range(len(share)):
            vectors[k, i] = share[i] * probability[k, i] * (vectors[k, i] - mean[i])
    return 0.0
