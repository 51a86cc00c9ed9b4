"""Measurements as the flow sees them: with a known size, symmetric if X is, and with their uses counted."""

import numpy as np

from tacitfit._operators.measurements import Measurements

# The gain sets only the units of the start and of the steps, so a rough one will do.
_PROBED_VALUES, _MOST_PROBES = 200, 3


class Instrument:
    """`gain` is the squared length of the measurements of a typical matrix of norm one."""

    def __init__(self, measurements: Measurements, psd: bool) -> None:
        self._measurements, self.psd, self.shape = measurements, psd, measurements.shape
        self.products = 0
        random, repeats = (
            np.random.default_rng(0),
            min(-(-_PROBED_VALUES // measurements.count), _MOST_PROBES),
        )
        probes = random.random((repeats, *self.shape)) - 0.5
        if psd:
            probes, skew = probes + probes.mT, probes[0] - probes[0].T
        self.gain = sum(np.sum(self.apply(probe) ** 2) for probe in probes) / np.sum(probes**2)
        self._is_symmetric = psd and np.sum(self.apply(skew) ** 2) <= 1e-24 * self.gain * np.sum(skew**2)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        self.products += 1
        return self._measurements.apply(matrix)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        self.products += 1
        matrix = self._measurements.adjoint(values)
        return (matrix + matrix.T) / 2 if self.psd else matrix

    def jacobian(self, left: np.ndarray, right: np.ndarray) -> np.ndarray | None:
        """The derivatives by the factors, as (count, width, rows [+ columns]), if they are quick to find."""
        by_right = self._measurements.premultiplied(left.T, transpose=False)
        if by_right is None:
            return None
        self.products += 1
        if self._is_symmetric:
            return by_right
        self.products += 1
        by_left = self._measurements.premultiplied(right.T, transpose=True)
        return (by_left + by_right) / 2 if self.psd else np.concatenate([by_left, by_right], axis=2)
