"""Which positive columns are better described by their logarithms."""

import numpy as np
from scipy.special import log_ndtr

from tacitfit._lowrank.predict.normal import Scale
from tacitfit._selection.one_standard_error import choose_simplest

# Expectation-maximization for one censored column settles in fewer, unless nearly all of it is censored.
_ROUNDS = 40
# Fewer distinct values are codes or too few to show a skew.
_FEWEST_DISTINCT = 10
# The shape of a column is plain from this many rows.
_MOST_ROWS = 5000


def skewed_columns(table: np.ndarray, limits: np.ndarray | None = None) -> np.ndarray:
    """Mark the positive columns whose cells are clearly likelier as lognormal than as normal.

    `limits` has a number at each hole that is known to lie below it, and NaN elsewhere.
    """
    stride = 1 + len(table) // _MOST_ROWS
    limits = np.full(table[::stride].shape, np.nan) if limits is None else limits[::stride]
    is_positive, table = np.fmin.reduce(table) > 0, table[::stride]
    distinct = 1 + np.count_nonzero(np.diff(np.sort(table, axis=0), axis=0) > 0, axis=0)
    logged = is_positive & ~(limits <= 0).any(axis=0) & (distinct >= _FEWEST_DISTINCT)
    table, limits = table[:, logged].astype(float), limits[:, logged]
    plain = _losses(table, limits)
    logs = _losses(np.log(table), np.log(limits)) + np.nan_to_num(np.log(table))  # with the Jacobian
    logged[logged.copy()] = [choose_simplest(pair) for pair in zip(plain.T, logs.T, strict=True)]
    return logged


def censored_scale(table: np.ndarray, limits: np.ndarray, logged: np.ndarray) -> Scale:
    """Fit each column's mean and standard deviation by maximum likelihood, as in a Tobit model."""
    rough = Scale.of(np.fmin(table, limits), logged)
    scores, bounds = rough.standard(table), rough.standard(limits)
    rows, columns = np.nonzero(~np.isnan(bounds) & (rough.spreads > 0))
    counts = np.maximum(np.count_nonzero(~np.isnan(np.fmin(scores, bounds)), axis=0), 1)
    sums, squares = np.nansum(scores, axis=0), np.nansum(scores**2, axis=0)
    means, spreads, bounds = np.zeros(len(logged)), np.ones(len(logged)), bounds[rows, columns]
    for _ in range(_ROUNDS if len(rows) else 0):
        shift, loss = truncation((bounds - means[columns]) / spreads[columns])
        cells, variances = means[columns] - shift * spreads[columns], (1 - loss) * spreads[columns] ** 2
        means = (sums + np.bincount(columns, cells, len(logged))) / counts
        moments = (squares + np.bincount(columns, cells**2 + variances, len(logged))) / counts
        spreads = np.sqrt(np.maximum(moments - means**2, 1e-12))
    return Scale(logged, rough.centres + rough.spreads * means, rough.spreads * spreads)


def truncation(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fall in the mean and in the variance of a standard normal that lies below these."""
    shift = np.exp(-(bounds**2) / 2 - log_ndtr(bounds)) / np.sqrt(2 * np.pi)
    return shift, np.clip(shift * (bounds + shift), 0, 1)


def _losses(table: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return each cell's negative log likelihood under its column's normal distribution."""
    scale = censored_scale(table, limits, np.zeros(table.shape[1], bool))
    seen = scale.standard(table) ** 2 / 2 + np.log(scale.spreads * np.sqrt(2 * np.pi))
    return np.nan_to_num(seen) - np.nan_to_num(log_ndtr(scale.standard(limits)))
