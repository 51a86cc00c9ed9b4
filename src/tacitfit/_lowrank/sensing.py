"""Matrix sensing as a problem for the flow: a Gauss-Newton step, solved by conjugate gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.model import Model
from tacitfit._operators.measurements import Measurements

_INNER_STEPS = 4


class Sensing:
    """The weighted mean squared error of `measurements(X)` against `values`.

    `gain` is the mean square that the measurements give for a matrix of norm one, times their number.
    """

    most_change = 1.0

    def __init__(
        self, measurements: Measurements, values: np.ndarray, weights: np.ndarray, gain: float, psd: bool
    ) -> None:
        self._measurements, self._values, self._weights, self._psd = measurements, values, weights, psd
        self._gain = gain * weights.mean()
        self.null = Model.zero(measurements.shape, np.float64)
        self.null_loss = self._loss(values)
        self.size = math.sqrt(max(self.null_loss, 1e-12) * len(values) / gain)
        self.mobilities = [np.ones(size) for size in measurements.shape[: 1 if psd else 2]]
        self.first_step = 1 / max(np.linalg.norm(self._adjoint(values), 2), 1e-12 * self._gain * self.size)
        self.clock = 1 / 4 if psd else 1 / 2
        self._known = self.null, -values

    def advance(self, model: Model, loss: float, length: float) -> tuple[Model, float]:
        """Solve `(1 / length + J.T J) move = -gradient`, the linearly implicit Euler step."""
        left, right = model.factors
        factors = np.vstack([left] if self._psd else [left, right])
        height = len(left)

        def pull(residuals: np.ndarray) -> np.ndarray:
            matrix = self._adjoint(residuals)
            return matrix @ left if self._psd else np.vstack([matrix @ right, matrix.T @ left])

        def system(move: np.ndarray) -> np.ndarray:
            change = move[:height] @ right.T + left @ move[-len(right) :].T
            return move / length + pull(self._measurements.apply(change))

        curvature = self._gain * np.einsum("iq,iq->q", factors, factors) / len(self.mobilities)
        factors -= _conjugate_gradients(system, pull(self._residuals(model)), 1 / length + curvature)
        model = model.with_factors([factors[:height], factors[-len(right) :]])
        return model, self._loss(self._residuals(model))

    def tidied(self, model: Model) -> Model:
        return model

    def _residuals(self, model: Model) -> np.ndarray:
        """Remembered for the latest model: they give its loss, its held-out errors and its gradient."""
        if self._known[0] is not model:
            self._known = model, self._measurements.apply(model.product()) - self._values
        return self._known[1]

    def _loss(self, residuals: np.ndarray) -> float:
        return float(np.average(residuals**2, weights=self._weights))

    def _adjoint(self, residuals: np.ndarray) -> np.ndarray:
        matrix = self._measurements.adjoint(self._weights * residuals)
        return (matrix + matrix.T) / 2 if self._psd else matrix


def _conjugate_gradients(
    system: Callable[[np.ndarray], np.ndarray], target: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    solution, direction = np.zeros_like(target), target / diagonal
    first = size = np.vdot(target, direction)
    for _ in range(_INNER_STEPS):
        if size <= 1e-3 * first:
            break
        image = system(direction)
        length = size / np.vdot(direction, image)
        solution, target = solution + length * direction, target - length * image
        size, last = np.vdot(target, target / diagonal), size
        direction = target / diagonal + size / last * direction
    return solution


@dataclass(frozen=True)
class SensingData:
    measurements: Measurements
    values: np.ndarray
    gain: float
    psd: bool

    def whole(self) -> Sensing:
        return Sensing(self.measurements, self.values, np.ones(len(self.values)), self.gain, self.psd)

    def split(self, fraction: float, seed: int) -> tuple[Sensing, Callable[[Model], np.ndarray]] | None:
        count = len(self.values)
        held = np.random.default_rng(seed).permutation(count)[: math.ceil(fraction * count)]
        if len(held) == count:
            return None
        weights = np.ones(count)
        weights[held] = 0

        def errors(model: Model) -> np.ndarray:
            return (self.measurements.apply(model.product()) - self.values)[held]

        return Sensing(self.measurements, self.values, weights, self.gain, self.psd), errors


def measure_gain(measurements: Measurements, psd: bool) -> float:
    """The squared length of the measurements of a typical matrix of norm one."""
    probes = np.random.default_rng(0).standard_normal((4, *measurements.shape))
    if psd:
        probes = probes + probes.mT
    return sum(np.sum(measurements.apply(probe) ** 2) for probe in probes) / np.sum(probes**2)
