"""One recovery from start to end: scale the problem, follow its path, and keep the best point."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import norm

from tacitfit._flow.driver import follow
from tacitfit._flow.path import Path
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.snapshots import SparseRows
from tacitfit._operators.matrix_free import Operator, random_signs
from tacitfit._sparse.matrix_free.coefficients import averaged_flow, refit
from tacitfit._sparse.matrix_free.proximal import ProximalSolver
from tacitfit._sparse.matrix_free.risk import Estimate, Risk
from tacitfit._sparse.matrix_free.splitting import averaged_path
from tacitfit._sparse.matrix_free.wavelets import WAVELETS, WaveletShrinkage, wavelet_coefficients

MOST_POINTS = 200
"""A path that spans all the digits of a double takes about half as many."""
MOST_RECORDED = 2**14
"""A point of the path keeps this many coefficients, the largest, so that it costs far less than a picture."""
FEW_PROBES, UNEQUAL_ENERGIES, MANY_PROBES = 8, 0.75, 64
"""From the few, the logarithms of equal squared norms have a variance of 0.28. The many then measure them."""
LEAST_ENERGY = 1e-8
"""Of the mean. A weaker column is rounding error, as where a mask misses a whole basis function."""
CLEAR_GAIN = 1.5
"""Normalizing lets noise into weak columns, which the risk hardly shows. So it must gain this much."""


class Recovery(NamedTuple):
    weights: np.ndarray
    path: Path
    stop_reason: StopReason
    freedom: float
    """The degrees of freedom of `weights`, in measurements."""
    risk: float


class _Point(NamedTuple):
    time: float
    train_loss: float
    freedom_used: float
    row: sp.csr_array


@dataclass
class Problem:
    """A recovery problem, scaled so that the measurements and the columns of A have mean square 1."""

    A: Operator
    y: np.ndarray
    risk: Risk
    y_unit: float
    weight_unit: float | np.ndarray
    random: np.random.Generator

    @classmethod
    def scaled(
        cls, A: Operator, y: np.ndarray, noise: float | None, random: np.random.Generator
    ) -> "Problem":
        # A mask's rows of zeros would pass for measurements without noise.
        image = A.forward(np.random.default_rng(0).standard_normal(A.shape[1]))
        if not image.any():
            raise ValueError("A measures nothing: it gives 0 for every signal.")
        if not image.all():
            A, y = A.rows(np.flatnonzero(image)), y[image != 0]
        probe = random_signs(random, len(y), A.gives_complex)
        gain = (norm(A.adjoint(probe)) or norm(image)) / math.sqrt(A.shape[1])
        unit = norm(y) / math.sqrt(len(y)) or 1.0
        risk = Risk(len(y) * (1 + A.gives_complex), None if noise is None else noise / unit)
        return cls(A.scaled(1 / gain), y / unit, risk, unit, unit / gain, random)

    def recover_coefficients(self, positive: bool, meter: Meter) -> Recovery:
        """Recover weights that are sparse each by itself. If column norms differ, also try equal ones."""
        plain = self._flow_and_refit(positive, meter)
        energies = self.A.column_energies(FEW_PROBES, self.random)
        if np.log(energies[energies > LEAST_ENERGY]).var() < UNEQUAL_ENERGIES:
            return plain
        factors = np.maximum(self.A.column_energies(MANY_PROBES, self.random), LEAST_ENERGY) ** -0.5
        equal = replace(self, A=self.A.with_columns_times(factors), weight_unit=self.weight_unit * factors)
        normalized = equal._flow_and_refit(positive, meter)
        return normalized if CLEAR_GAIN * normalized.risk < plain.risk else plain

    def _flow_and_refit(self, positive: bool, meter: Meter) -> Recovery:
        solver = ProximalSolver(self.A, self.y, positive)
        best, path, reason = self._followed(averaged_flow(solver), lambda weights: weights, meter)
        meter("refitting")
        return self._result(self.risk.better(refit(solver, best, self.risk.noise or 0.0), best), path, reason)

    def recover_in_wavelets(self, shape: tuple[int, ...], positive: bool, meter: Meter) -> Recovery:
        """Recover a signal of this shape. The weights are the signal, and the path holds its coefficients."""
        shrinkages = [WaveletShrinkage(wavelet, shape, positive) for wavelet in WAVELETS]
        estimates = averaged_path(self.A, self.y, shrinkages, self.random)
        # Noise in what A barely measures hardly shows in the risk, and here no refit takes it out again.
        cautious = replace(self, risk=replace(self.risk, margin=1.0))
        return self._result(*cautious._followed(estimates, lambda x: wavelet_coefficients(x, shape), meter))

    def _result(self, estimate: Estimate, path: Path, reason: StopReason) -> Recovery:
        return Recovery(
            self.weight_unit * estimate.weights,
            path,
            reason,
            estimate.freedom_used * len(self.y),
            self.risk(estimate),
        )

    def _followed(
        self, estimates: Iterator[Estimate], coefficients: Callable[[np.ndarray], np.ndarray], meter: Meter
    ) -> tuple[Estimate, Path, StopReason]:
        best = next(estimates)

        def points() -> Iterator[_Point]:
            nonlocal best
            yield self._point(best, coefficients)
            for estimate in estimates:
                best = self.risk.better(best, estimate)
                yield self._point(estimate, coefficients)

        run = follow(points(), self.risk.stop_reason, max_steps=MOST_POINTS, meter=meter)
        reason = StopReason.AT_REST if run.stop_reason is StopReason.REQUESTED_TIME else run.stop_reason
        times, losses, _, rows = zip(*run.points, strict=True)
        risks = np.array([self.risk(point) for point in run.points])
        path = Path(
            times=np.array(times),
            train_loss=self.y_unit * self.y_unit * np.array(losses),
            stop_reason=str(reason),
            cv_loss=self.y_unit * self.y_unit * risks,
            cv_se=self.y_unit * self.y_unit * risks * self.risk.relative_error,
            best_index=times.index(best.time),
            _points=SparseRows(sp.vstack(rows, format="csr"), rows[0].shape[1:]),
        )
        return best, path, reason

    def _point(self, estimate: Estimate, coefficients: Callable[[np.ndarray], np.ndarray]) -> _Point:
        values = self.weight_unit * coefficients(estimate.weights)
        kept = np.flatnonzero(values)
        if len(kept) > MOST_RECORDED:
            kept = np.sort(np.argpartition(np.abs(values), -MOST_RECORDED)[-MOST_RECORDED:])
        row = sp.csr_array((values[kept], kept, [0, len(kept)]), shape=(1, len(values)))
        return _Point(estimate.time, estimate.train_loss, estimate.freedom_used, row)
