"""What the families share whose mean is the exponential of the predictor."""

from typing import Any

import numpy as np

from tacitfit._families.family import Family
from tacitfit._families.scores import number_scores, share_explained


class LogLink(Family):
    loss_factor = 2.0
    exact_fit = 1e-11
    has_free_scale = True
    least = 0.0

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Of each value, up to a constant factor."""
        raise NotImplementedError

    def check(self, y: Any, rows: int) -> np.ndarray:
        from sklearn.utils import column_or_1d

        values = super().check(y, rows)
        return column_or_1d(values, warn=True) if values.shape[1:] == (1,) else values

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(predictor)

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        null = self.deviance(y, np.average(y, axis=0, weights=weights))
        explained = share_explained(self.deviance(y, predicted), null, weights)
        return {"deviance_explained": explained} | number_scores(y, predicted, weights)
