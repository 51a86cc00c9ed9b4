"""Positive amounts whose spread grows with their mean, with a log link."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from tacitfit._families.family import Response, Words
from tacitfit._families.log_link import LogLink

if TYPE_CHECKING:
    from tacitfit._families.loss import LossData


class Gamma(LogLink):
    words = Words("mean gamma deviance", "the log of the mean", "mean ratio", "above 0")
    evaluate = "row_losses.gamma"

    def refuses(self, values: np.ndarray) -> np.ndarray:
        return values <= 0

    def noise(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return y / mean - 1 - np.log(y / mean)

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        """`noise` is the spread as a share of the mean."""
        return np.exp(predictor) * (random.gamma(noise**-2, noise**2, len(predictor)) if noise else 1.0)

    def guess_intercepts(self, response: Response) -> np.ndarray:
        share = response.weights / response.weights.sum()
        return logsumexp(np.log(response.target) - response.offset, axis=1, b=share)

    def rounding(self, response: Response) -> float:
        return 1e-15 * float(1 + np.abs(np.log(response.target[:, response.weights > 0])).max())

    def loss_data(self, response: Response, rows: np.ndarray, data: "LossData") -> "LossData":
        return data._replace(target=np.log(data.target))
