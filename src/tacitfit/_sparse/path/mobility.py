"""How fast each column, or each slope along a spectrum, moves in the flow from the large start."""

from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, correlate1d, minimum_filter1d

from tacitfit._sparse.path.problem import SparseProblem

_REACH = 5
"""A derivative is that of a parabola through this many columns on each side, which evens out the noise."""
_OFFSETS = np.arange(-_REACH, _REACH + 1.0)
FEWEST_FOR_DERIVATIVES = 3 * len(_OFFSETS)
"""Of fewer columns, too many lie at an edge, where there is no derivative."""


class Basis(Enum):
    """What the flow takes for its columns."""

    COLUMNS = ""
    RAW = "unscaled columns"
    SLOPES = "first derivatives"
    BENDS = "second derivatives"


_TAPS = {Basis.SLOPES: _OFFSETS, Basis.BENDS: _OFFSETS**2 - np.mean(_OFFSETS**2)}


class Mobility(NamedTuple):
    """The flow sees X filtered along its rows by `taps`, if any, and then multiplied by `scales`."""

    scales: np.ndarray
    """(folds, 1, columns)."""
    taps: np.ndarray | None = None

    def to_flow(self, products: np.ndarray) -> np.ndarray:
        """From products with the raw columns, which may be overwritten."""
        if self.taps is not None:
            products = correlate1d(products, self.taps, mode="constant")
        products *= self.scales
        return products

    def to_columns(self, weights: np.ndarray) -> np.ndarray:
        scaled = weights * self.scales
        return scaled if self.taps is None else convolve1d(scaled, self.taps, mode="constant")

    def of_full_fit(self) -> "Mobility":
        return self._replace(scales=self.scales[-1:].copy())


def mobility(problem: SparseProblem, basis: Basis, focus: float) -> Mobility:
    """With a `focus`, speeds follow that power of each column's pull on the null model.

    Each fold measures the pulls on its own rows, so its held-out predictions stay honest.
    """
    layout, scales = problem.layout, problem.scales.copy()
    scales[:, layout.kept] = 0.0
    if basis is not Basis.COLUMNS:
        speeds = np.ones(scales.shape[1]) if problem.scaling.speeds is None else problem.scaling.speeds
        unit = np.min(scales / np.where(speeds > 0, speeds, 1), where=scales > 0, initial=1e150)
        scales = (scales > 0) * speeds * unit
    if basis in _TAPS:
        scales = minimum_filter1d(scales, len(_OFFSETS), mode="constant")
        return Mobility(scales[:, None], _TAPS[basis])
    if focus:
        speeds = (np.maximum(problem.first_radii, 0.0) / problem.units.gradient) ** focus
        scales[:, layout.members] *= np.repeat(speeds, np.diff(layout.starts), axis=1)
    return Mobility(scales[:, None])
