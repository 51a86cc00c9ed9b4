"""Least squares with a weighted l1 term, by accelerated proximal gradient descent."""

import numpy as np

from tacitfit._operators.matrix_free import Operator, dot

CURVATURE_FALL, CURVATURE_RISE = 1.1, 1.3
"""Few columns are active, and the curvature along them is far below that of A, so the step is searched."""
MOST_ITERATIONS = 1000
"""Even under constant acceleration, iteration k makes 2/k of the move, so every tolerance is met sooner."""
ROUNDING = 1e-14
"""A move this small beside the weights says nothing of the curvature, or of convergence."""


class ProximalSolver:
    """Runs FISTA with backtracking and adaptive restarts. Each solve starts where the last one ended."""

    def __init__(self, A: Operator, y: np.ndarray, positive: bool) -> None:
        self.A, self.y, self.positive = A, y, positive
        self.weights, self.residual = np.zeros(A.shape[1], complex if A.takes_complex else float), y
        self._curvature = 1.0

    def solve(self, thresholds: np.ndarray | float, shift: np.ndarray | float, tolerance: float) -> None:
        """Minimize `|y + shift - A w|^2 / 2 + sum(thresholds * |w|)`.

        It ends when an iteration moves the weights by `tolerance` times the whole move so far.
        """
        start, streak = self.weights, 0
        ahead, residual_ahead = self.weights, self.residual
        for _ in range(MOST_ITERATIONS):
            weights, residual = self._step(ahead, residual_ahead, thresholds, shift)
            move = weights - self.weights
            streak = 0 if dot(weights - ahead, move) < 0 else streak + 1
            momentum = streak / (streak + 3)
            ahead, residual_ahead = (
                weights + momentum * move,
                residual + momentum * (residual - self.residual),
            )
            self.weights, self.residual = weights, residual
            if np.linalg.norm(move) <= tolerance * np.linalg.norm(weights - start) + self._rounding():
                return

    def _rounding(self) -> float:
        return ROUNDING * float(np.linalg.norm(self.weights))

    def _step(
        self,
        start: np.ndarray,
        residual: np.ndarray,
        thresholds: np.ndarray | float,
        shift: np.ndarray | float,
    ) -> tuple[np.ndarray, np.ndarray]:
        gradient = self.A.adjoint(residual + shift)
        self._curvature /= CURVATURE_FALL
        while True:
            weights = self._shrunk(start + gradient / self._curvature, thresholds / self._curvature)
            new_residual = self.y - self.A.forward(weights)
            length = float(np.linalg.norm(weights - start))
            if length <= self._rounding():
                return weights, new_residual
            curvature = float(np.linalg.norm(new_residual - residual) / length) ** 2
            if curvature <= self._curvature:
                return weights, new_residual
            self._curvature = max(CURVATURE_RISE * self._curvature, curvature)

    def _shrunk(self, values: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
        if self.positive:
            return np.maximum(values - thresholds, 0)
        return np.sign(values) * np.maximum(np.abs(values) - thresholds, 0)
