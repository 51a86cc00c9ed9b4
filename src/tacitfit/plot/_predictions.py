"""Predictions against what was observed."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tacitfit.plot._axes import given_or_new

_MOST_VECTOR_DOTS = 1000


def predicted(observed: ArrayLike, predictions: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A dot for each value, with one colour for each target, and the line of perfect predictions."""
    x, y = np.asarray(observed, dtype=float), np.asarray(predictions, dtype=float)
    if x.shape != y.shape or x.ndim not in (1, 2) or not x.size:
        raise ValueError(
            f"observed and predictions need the same one or two axes; got {x.shape} and {y.shape}."
        )
    ax = given_or_new(ax)
    opacity = float(np.clip(20 / np.sqrt(x.size), 0.05, 0.7))
    ax.plot(x, y, "o", markersize=4, markeredgewidth=0, alpha=opacity, rasterized=x.size > _MOST_VECTOR_DOTS)
    middle = float(np.nanmean(x))
    ax.axline((middle, middle), slope=1, color="0.3", linewidth=1)
    ax.set(xlabel="observed", ylabel="predicted")
    return ax
