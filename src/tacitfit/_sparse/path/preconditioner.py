"""How fast each column, or each stretch of a spectrum, moves in the flow from the large start."""

from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, correlate1d, minimum_filter1d

from tacitfit._sparse.path.problem import SparseProblem

_SMOOTHING, _BENDING = 6.0, 4.0
"""Spreads of a bell curve, in columns: enough to even out each one's noise, and narrower than most peaks."""


class Basis(Enum):
    """What the flow takes for its columns."""

    COLUMNS = ""
    RAW = "unscaled columns"
    SMOOTH = "smoothed columns"
    BENDS = "second derivatives"


def _bell(spread: float) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.arange(-3 * spread, 3 * spread + 1)
    heights = np.exp(-((offsets / spread) ** 2) / 2)
    return offsets, heights / heights.sum()


def _bends(offsets: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Taps that give exactly zero on a straight baseline."""
    return heights * (offsets**2 - heights @ offsets**2)


_TAPS = {Basis.SMOOTH: _bell(_SMOOTHING)[1], Basis.BENDS: _bends(*_bell(_BENDING))}
FEWEST_FOR_SPECTRUM = max(map(len, _TAPS.values()))


class Preconditioner(NamedTuple):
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

    def of_full_fit(self) -> "Preconditioner":
        return self._replace(scales=self.scales[-1:].copy())


def mobility(problem: SparseProblem, basis: Basis, focus: float, damping: float) -> Preconditioner:
    """Speeds rise as the power `focus` of a column's pull on the null model, and fall as the power
    `damping` of its spikiness.

    Each fold measures both on its own rows, so its held-out predictions stay honest.
    """
    layout, scales = problem.layout, problem.scales.copy()
    scales[:, layout.kept] = 0.0
    if basis in (Basis.RAW, Basis.BENDS):
        priority = np.ones(scales.shape[1]) if problem.scaling.priority is None else problem.scaling.priority
        unit = np.min(problem.scaling.without_priority(scales), where=scales > 0, initial=1e150)
        scales = (scales > 0) * priority * unit
    if basis in _TAPS:
        # No tap may reach a column that must not move, and a derivative needs every one of its taps.
        edge = "constant" if basis is Basis.BENDS else "nearest"
        return Preconditioner(minimum_filter1d(scales, len(_TAPS[basis]), mode=edge)[:, None], _TAPS[basis])
    if damping:
        scales /= problem.spikiness**damping
    if focus:
        priority = (np.maximum(problem.first_radii, 0.0) / problem.units.gradient) ** focus
        scales[:, layout.members] *= np.repeat(priority, np.diff(layout.starts), axis=1)
    return Preconditioner(scales[:, None])
