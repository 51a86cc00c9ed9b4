"""An X that is known only by its products. A column is the product with a unit vector."""

import numpy as np

from tacitfit._operators.design import Design
from tacitfit._operators.matrix_free import Operator
from tacitfit._threads import Workers

_PROBES = 16
"""The columns' mean squares only set the engine's units, so Hutchinson's rough estimate is enough."""


class MatrixFreeDesign(Design):
    """It serves a fit with no intercept and no standardization, which needs no exact moment."""

    def __init__(self, X: Operator, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._X = X

    def columns(self, indices: np.ndarray) -> np.ndarray:
        columns = np.empty((len(indices), self.shape[0]))
        for column, index in zip(columns, indices, strict=True):
            column[:] = self._X.forward(np.eye(1, self.shape[1], index)[0])
        return columns

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        return np.column_stack([self._X.forward(each) for each in weights.T])

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError("An operator's columns are not centred.")

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        random = np.random.default_rng(0)
        probes = (np.sqrt(shares) * random.standard_normal(self.shape[0]) for _ in range(_PROBES))
        squares = sum(self._correlate(probe, None) ** 2 for probe in probes) / _PROBES
        return np.stack([self._correlate(shares, None), squares])

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        return np.array([self._X.adjoint(vector) for vector in vectors]).reshape(-1, self.shape[1])
