"""Counts, with a log link."""

import math
from typing import Any

import numpy as np
from scipy.special import logsumexp, xlogy
from sklearn import metrics
from sklearn.utils import column_or_1d

from tacitfit._compiling import routine
from tacitfit._families.family import Family, Response, Words
from tacitfit._families.loss import Derivatives, LossData

_LARGEST_LOG_MEAN = 300.0
"""Its exponential can still be squared."""


@routine
def _evaluate(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    (target, share, offset, _), (row_loss, residual, curvature, _) = data, out
    value = 0.0
    for k in range(len(predictor)):
        for i in range(len(share)):
            log_mean = min(predictor[k, i] + offset[k, i], _LARGEST_LOG_MEAN)
            mean = math.exp(log_mean)
            residual[k, i], curvature[k, i] = share[i] * (target[k, i] - mean), share[i] * mean
            loss = share[i] * (mean - target[k, i] * log_mean + target[len(predictor) + k, i])
            row_loss[i] = row_loss[i] + loss if k else loss
            value += loss
    return value


class Poisson(Family):
    words = Words("mean Poisson deviance", "the log of the count", "rate ratio")
    evaluate = staticmethod(_evaluate)
    loss_factor = 2.0
    exact_fit = 1e-11
    has_free_scale = True

    def check(self, y: Any, rows: int) -> np.ndarray:
        counts = super().check(y, rows)
        if counts.min() < 0:
            row = int(np.argmin(counts.reshape(rows, -1).min(axis=1)))
            raise ValueError(
                f'family="poisson" needs counts, but y is negative in row {row}: {counts.min():g}.'
            )
        return column_or_1d(counts, warn=True) if counts.shape[1:] == (1,) else counts

    def response(self, y: Any, weights: np.ndarray, **arguments: Any) -> Response:
        response = super().response(y, weights, **arguments)
        if not (response.target @ weights).all():
            raise ValueError('family="poisson" needs a count above zero, but a target is 0 in every row.')
        return response

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(predictor)

    def scores(self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> dict[str, float]:
        explained = metrics.d2_tweedie_score(y, predicted, sample_weight=weights, power=1)
        return {"deviance_explained": explained} | super().scores(y, predicted, weights)

    def guess_intercepts(self, response: Response) -> np.ndarray:
        return np.log(response.target @ response.weights) - logsumexp(
            response.offset, axis=1, b=response.weights
        )

    def loss_data(self, response: Response, rows: np.ndarray, data: LossData) -> LossData:
        """The counts are followed by y log y - y, which makes a perfect fit's loss zero."""
        return data._replace(target=np.vstack([data.target, xlogy(data.target, data.target) - data.target]))
