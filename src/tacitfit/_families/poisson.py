"""Counts, with a log link."""

import math
from typing import Any

import numpy as np
from scipy.special import kl_div, logsumexp, xlogy

from tacitfit._compiling import routine
from tacitfit._families.family import Response, Words
from tacitfit._families.log_link import LARGEST_EXPONENT, LogLink
from tacitfit._families.loss import Derivatives, LossData


@routine
def _evaluate(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            log_mean = min(predictor[k, i] + offset[k, i], LARGEST_EXPONENT)
            mean = math.exp(log_mean)
            residual[k, i], curvature[k, i] = share[i] * (target[k, i] - mean), share[i] * mean
            loss = share[i] * (mean - target[k, i] * log_mean + target[len(predictor) + k, i])
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


class Poisson(LogLink):
    words = Words("mean Poisson deviance", "the log of the count", "rate ratio", "a count of 0 or more")
    evaluate = staticmethod(_evaluate)

    def noise(self, mean: np.ndarray) -> np.ndarray:
        return np.sqrt(mean)

    def response(self, y: Any, weights: np.ndarray, **arguments: Any) -> Response:
        response = super().response(y, weights, **arguments)
        if not (response.target @ weights).all():
            raise ValueError('family="poisson" needs a count above zero, but a target is 0 in every row.')
        return response

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return kl_div(y, mean)

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        return random.poisson(np.exp(predictor))

    def guess_intercepts(self, response: Response) -> np.ndarray:
        return np.log(response.target @ response.weights) - logsumexp(
            response.offset, axis=1, b=response.weights
        )

    def loss_data(self, response: Response, rows: np.ndarray, data: LossData) -> LossData:
        """The counts are followed by y log y - y, which makes a perfect fit's loss zero."""
        return data._replace(target=np.vstack([data.target, xlogy(data.target, data.target) - data.target]))
