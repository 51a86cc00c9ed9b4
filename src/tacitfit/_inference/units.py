"""Which rows count as one observation in a standard error."""

import numpy as np

from tacitfit._features.sampling import Sampling

_TIME_BLOCKS = 10  # few enough to be nearly independent, at the price of intervals 15% wider


def independent_units(sampling: Sampling, rows: np.ndarray) -> np.ndarray:
    """Label every row by its group, by its stretch of the time that `rows` span, or by its own number."""
    if sampling.times is None or sampling.groups is not None:
        return sampling.units
    edges = np.quantile(sampling.times[rows], np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS)
    return np.searchsorted(edges, sampling.times)
