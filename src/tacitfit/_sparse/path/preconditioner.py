"""Preconditioners of the flow from the large start, which say what directions of the weights move fast."""

from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, correlate1d

from tacitfit._sparse.path.problem import SparseProblem


class Emphasis(Enum):
    """What moves fast. Each value is how `ensemble_` names it."""

    NONE = ""
    LIGHT_TAILS = "heavy-tailed columns downweighted"
    CORRELATION = "columns weighted by their correlation"
    SQUARED_CORRELATION = "columns weighted by their squared correlation"
    UNSCALED = "unscaled columns"
    SMOOTH = "smoothed columns"
    SLOPES = "first derivatives"
    BENDS = "second derivatives"


WINDOW = np.arange(-5.0, 6.0)
"""The columns about each one through which a Savitzky-Golay derivative draws its parabola."""
_SMOOTHING = 20
"""In columns, the decay of a Laplace kernel: about a peak's width. Later times resolve narrower detail."""


class Preconditioner(NamedTuple):
    """The flow sees X multiplied by `scales`, and then filtered along its rows by any `taps`."""

    scales: np.ndarray
    """(folds, 1, columns)."""
    taps: np.ndarray | None = None

    def to_flow(self, products: np.ndarray) -> np.ndarray:
        """Return products with the flow's columns from those with the raw ones, which are overwritten."""
        products *= self.scales
        return products if self.taps is None else correlate1d(products, self.taps, mode="constant")

    def to_columns(self, weights: np.ndarray) -> np.ndarray:
        """Return weights on the raw columns from those on the flow's. It is the adjoint of `to_flow`."""
        filtered = weights if self.taps is None else convolve1d(weights, self.taps, mode="constant")
        return filtered * self.scales

    def of_full_fit(self) -> "Preconditioner":
        """Return the preconditioner of the last fold, which trains on all rows."""
        return self._replace(scales=self.scales[-1:].copy())


def make_preconditioner(problem: SparseProblem, emphasis: Emphasis) -> Preconditioner:
    """Return a preconditioner that each fold measures on its own rows, so that none sees held-out ones."""
    layout, scales = problem.layout, problem.scales.copy()
    scales[:, layout.kept] = 0.0
    match emphasis:
        case Emphasis.LIGHT_TAILS:  # a spread that comes from a few rows tells little
            scales /= problem.spikiness
        case Emphasis.CORRELATION | Emphasis.SQUARED_CORRELATION:
            power = 1 if emphasis is Emphasis.CORRELATION else 2
            factors = (np.maximum(problem.first_radii, 0.0) / problem.units.gradient) ** power
            scales[:, layout.members] *= np.repeat(factors, np.diff(layout.starts), axis=1)
        case Emphasis.UNSCALED:
            scales = _in_one_unit(problem, scales)
        case Emphasis.SMOOTH:
            taps = np.exp(-np.abs(np.arange(-5 * _SMOOTHING, 5 * _SMOOTHING + 1)) / _SMOOTHING)
            return Preconditioner(scales[:, None], taps / taps.sum())
        case Emphasis.SLOPES | Emphasis.BENDS:
            taps = WINDOW if emphasis is Emphasis.SLOPES else WINDOW**2 - np.mean(WINDOW**2)
            return Preconditioner(_in_one_unit(problem, scales)[:, None], taps)
    return Preconditioner(scales[:, None])


def _in_one_unit(problem: SparseProblem, scales: np.ndarray) -> np.ndarray:
    """Return scales that standardize the widest column, and treat the others alike but for their priority."""
    priority = 1.0 if problem.scaling.priority is None else problem.scaling.priority
    unit = np.min(problem.scaling.without_priority(scales), where=scales > 0, initial=1e150)
    return (scales > 0) * priority * unit
