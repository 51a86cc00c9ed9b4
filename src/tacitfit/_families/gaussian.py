"""Numbers, by least squares."""

from typing import Any

import numpy as np

from tacitfit._families.family import Family, Response, Words


class Gaussian(Family):
    words = Words("mean squared error", "the prediction")
    evaluate = "row_losses.gaussian"
    loss_factor = 2.0
    is_squared = True
    has_free_scale = True

    def response(self, y: Any, weights: np.ndarray, **arguments: Any) -> Response:
        response = super().response(y, weights, **arguments)
        errors = response.target - response.offset - response.baseline[:, None]
        return response.in_units([self.spread(response, each) or 1.0 for each in errors])

    def spread(self, response: Response, errors: np.ndarray) -> float:
        """0 if the errors could be rounding."""
        peak = np.abs(errors[response.weights > 0]).max()  # squares could overflow
        spread = peak and peak * np.sqrt(np.average((errors / peak) ** 2, weights=response.weights))
        return float(spread) if spread > 4 * response.rounding else 0.0

    def guess_intercepts(self, response: Response) -> np.ndarray:
        return np.average(response.target - response.offset, axis=1, weights=response.weights)
