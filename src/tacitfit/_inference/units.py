"""Which rows count as one observation in a standard error."""

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.sampling import follows_time
from tacitfit._inference.findings.series import is_short_panel

_TIME_BLOCKS = 10  # few enough to be nearly independent, at the price of intervals 15% wider


def independent_units(prepared: Prepared, rows: np.ndarray) -> np.ndarray:
    """Label every row by its group or series, by its stretch of the time that `rows` span, or by itself."""
    sampling = prepared.sampling
    if sampling.groups is not None or sampling.times is None:
        return sampling.units
    if sampling.series is not None and is_short_panel(sampling):
        return sampling.series
    if not follows_time(sampling, prepared.design, prepared.response):
        return sampling.units
    edges = np.quantile(sampling.times[rows], np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS)
    return np.searchsorted(edges, sampling.times)
