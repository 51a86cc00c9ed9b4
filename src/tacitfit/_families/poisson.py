"""Counts, with a log link."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import kl_div, logsumexp, xlogy

from tacitfit._families.family import Response, Words
from tacitfit._families.log_link import LogLink

if TYPE_CHECKING:
    from tacitfit._families.loss import LossData


class Poisson(LogLink):
    words = Words("mean Poisson deviance", "the log of the count", "rate ratio", "a count of 0 or more")
    evaluate = "row_losses.poisson"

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

    def loss_data(self, response: Response, rows: np.ndarray, data: "LossData") -> "LossData":
        """The counts are followed by y log y - y, which makes a perfect fit's loss zero."""
        return data._replace(target=np.vstack([data.target, xlogy(data.target, data.target) - data.target]))
