"""Numbers with outliers, by Huber's loss."""

from dataclasses import replace
from typing import Any

import numpy as np

from tacitfit._families.family import Pilot, Response, Words
from tacitfit._families.gaussian import Gaussian

_LEAST_SPREAD = 1e-6
"""Of the target's. If a pilot fit is exact its errors are rounding, and every row would be an outlier."""
_SETTLED = 0.3
"""Outliers move a fit by a small part of its threshold. A spread that falls less far is the noise's."""
_MOST_PILOTS = 8
_CLEAR_OUTLIER = 4.0
"""In spreads. Such rows are left out of the spread, which they would widen by their number alone."""


class Huber(Gaussian):
    words = Words("Huber loss", "the prediction")
    evaluate = "row_losses.huber"
    loss_factor = 1.0
    is_squared = False
    has_free_scale = False

    def spread(self, response: Response, errors: np.ndarray) -> float:
        """From the median error, unless most rows have none."""
        spread = 1.4826 * _weighted_median(np.abs(errors), response.weights)
        return spread if spread > 4 * response.rounding else super().spread(response, errors)

    def guess_intercepts(self, response: Response) -> np.ndarray:
        return np.array(
            [_weighted_median(row, response.weights) for row in response.target - response.offset]
        )

    def rounding(self, response: Response) -> float:
        return 4e-16 * float(np.abs(self.guess_intercepts(response)).max())

    def refined(self, response: Response, pilot: Pilot) -> Response:
        """The spread of y includes the signal, so outliers are judged by the residuals of quick fits.

        Outliers on one side pull each fit by a share of its threshold, so the fits go on until that settles.
        """
        least = _LEAST_SPREAD * response.unit
        for _ in range(_MOST_PILOTS):
            errors = response.target - response.offset - pilot(response) / response.unit[:, None]
            spreads = np.maximum(
                [self._noise_spread(response, each) for each in errors], least / response.unit
            )
            response = response.in_units(spreads.tolist())
            if spreads.min() > _SETTLED:
                break
        return response

    def _noise_spread(self, response: Response, errors: np.ndarray) -> float:
        """About the errors' own median, and then again without the clear outliers."""
        for _ in range(2):
            errors = errors - _weighted_median(errors, response.weights)
            spread = self.spread(response, errors)
            response = replace(
                response, weights=response.weights * (np.abs(errors) <= _CLEAR_OUTLIER * spread)
            )
        return spread

    def facts(self, response: Response) -> dict[str, Any]:
        from tacitfit._families.row_losses import HUBER_THRESHOLD

        return {"threshold": (HUBER_THRESHOLD * response.unit).tolist()}


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
