"""Testing whether rows are serially dependent, in a given order."""

import copy
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import fdtrc, ndtr

from tacitfit._features.sampling.ids import MANY_VALUES
from tacitfit._features.sampling.timelines import Timeline
from tacitfit._operators.design import Design

Memory = Literal["none", "short", "long"]

_FEWEST_ROWS = 20
_STANDARD_ERRORS = 3.3  # independent rows pass for a series about once in a thousand times
_MEMORIES = (1, 4, 16, 64)  # in rows. A slow drift under much noise shows only in a long average
_SAME = 0.999  # a correlation that only rounding keeps from 1
_BASE_PRICE = 4.0  # of a lone column, in chi-squared
_SPURIOUS = 2  # times its price, which a slow column must gain over the past, as chance favours it more
_EXACT = 1e-12  # of the outcome's variance. What an exact fit leaves is rounding
# Undated rows are often in batches, or sorted, so they must show more: the product of the residuals' and the
# predictors' autocorrelations. At this size a slope's variance is 1.7 times what independent rows give.
_LEAST_PRODUCT = 0.25
# The predictors' own must be clear, and those of a random walk mislead whatever that of the residuals.
_SLOW, _WALK = 0.5, 0.9
_PREDICTOR_QUANTILE = 0.9  # a few series among independent columns are enough to mislead
_TREND_DEGREE = 3
_COLUMNS, _ROWS = 50, 2000  # these many settle it, and keep the test far cheaper than a fit


def across(times: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return rows in order of time, with ties at random, and none that closely follows one of its owner's."""
    order = np.lexsort([np.random.default_rng(0).random(len(times)), times])
    gaps = pd.Series(np.arange(len(order))).groupby(owners[order]).diff()
    return order[~(gaps <= _MEMORIES[1]).to_numpy()]


def may_be_serial(sums: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether the outcome, or one of a few sums of the columns, follows the row before, and not by sorting.

    This rules out most undated tables at no cost.
    """
    last = np.vstack([sums[-_ROWS:].T, outcome[-_ROWS:]])
    both = np.vstack([last, last > np.sort(last)[:, last.shape[1] // 2, None]])  # halves, for heavy tails
    return bool((autocorrelation(centred(both)) > _by_chance(last.shape[1])).any()) and not _is_sorted(
        outcome
    )


def is_serial(design: Design, outcome: np.ndarray, rows: np.ndarray, line: Timeline) -> bool:
    """Test the residuals for serial correlation. `outcome` and `line` are for `rows` of the design."""
    return _serial_window(design, outcome, rows, line) is not None


def undated_memory(design: Design, outcome: np.ndarray, rows: np.ndarray, line: Timeline) -> Memory:
    """Tell how long the predictors remember, if both they and the residuals are serially correlated."""
    if (window := _serial_window(design, outcome, rows, line)) is None:
        return "none"
    columns, outcome, residual, series = window
    # Sorting gives a smooth trend to all that goes with its key, and batches of a class give steps.
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, len(residual)), _TREND_DEGREE + 1))[0]
    ranks = centred(_ranks(columns[_wanders(columns)]), series)
    if not _wanders(outcome)[0]:
        ranks = centred(ranks, pd.factorize(outcome[0])[0])
    both = np.vstack([residual, ranks])
    of_residual, *of_columns = autocorrelation(both - both @ trend @ trend.T)
    if (of_predictors := np.quantile(of_columns or [0.0], _PREDICTOR_QUANTILE)) >= _WALK:
        return "long"
    is_clear = min(of_predictors, of_residual) > _by_chance(len(residual)) and of_predictors >= _SLOW
    return "short" if is_clear and of_predictors * of_residual >= _LEAST_PRODUCT else "none"


def _serial_window(
    design: Design, outcome: np.ndarray, rows: np.ndarray, line: Timeline
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None] | None:
    """Return the last rows' columns, outcome, ranked residual and series, if the past predicts a residual."""
    order = line.order()[-_ROWS:]
    if len(order) < _FEWEST_ROWS:
        return None
    series = None if line.series is None else line.series[order]
    columns, outcome = _likely_columns(design, outcome, rows).take(order, axis=1), outcome[None, order]
    age = line.take(order).ages()
    residuals = _rival_residuals(centred(columns, series), centred(outcome, series)[0], age, design.shape[1])
    ranks = centred(_ranks(residuals), series)
    is_predicted = _predictability(ranks, age) > _by_chance(len(order))
    return (columns, outcome, ranks[-1], series) if is_predicted.any() else None


def _rival_residuals(columns: np.ndarray, outcome: np.ndarray, age: np.ndarray, choices: int) -> np.ndarray:
    """Return the last residual of forward selection, after any earlier one that may be the true error.

    Enough unrelated random walks fit any other. So a step counts if its past predicts it better than the
    later columns do, once each has paid the risk inflation criterion's price for one of `choices`.
    """
    count, price = len(outcome), 2 * np.log(choices) + _BASE_PRICE
    residuals = _forward_residuals(columns, outcome, own_lag(columns, outcome, age), price)
    squares = np.sum(residuals**2, axis=1)
    if squares[-1] <= _EXACT * (outcome @ outcome):
        return np.zeros((1, count))
    costs = count * np.log(squares) + _SPURIOUS * price * np.arange(len(squares))
    return residuals[costs + count * np.log1p(-(_predictability(residuals, age) ** 2)) <= costs[-1]]


def own_lag(columns: np.ndarray, outcome: np.ndarray, age: np.ndarray) -> int | None:
    """Return the column that is the outcome of the row before, and so is the past itself."""
    rows = np.flatnonzero(age)
    lagged, before = centred(columns.take(rows, axis=1)), centred(outcome[None, rows - 1])[0]
    is_lag = (lagged @ before) ** 2 > _SAME**2 * np.sum(lagged**2, axis=1) * (before @ before)
    return int(is_lag.argmax()) if is_lag.any() else None


def _forward_residuals(
    columns: np.ndarray, outcome: np.ndarray, first: int | None, price: float
) -> np.ndarray:
    """Return the residual given the `first` column, and after each further one that is worth its price."""
    path, least = [outcome], 1e-9 * np.sum(columns**2, axis=1) + np.finfo(float).tiny
    for step in range(min(len(columns), int(np.sqrt(len(outcome)) / 2))):
        sizes = np.maximum(np.sum(columns**2, axis=1), least)
        gains = (columns @ path[-1]) ** 2 / sizes
        best = first if first is not None and not step else gains.argmax()
        if best != first and gains[best] <= -np.expm1(-price / len(outcome)) * (path[-1] @ path[-1]):
            break
        unit = columns[best] / np.sqrt(sizes[best])
        columns = columns - np.outer(columns @ unit, unit)
        path.append(path[-1] - (path[-1] @ unit) * unit)
    return np.array(path[first is not None :])


def moves_together(outcome: np.ndarray, line: Timeline) -> bool:
    """Test whether a panel's series rise and fall together, by an analysis of variance between its times."""
    ranks = pd.Series(_ranks(outcome[None])[0])
    ranks -= ranks.groupby(line.series).transform("mean")
    means, between = ranks.groupby(line.times).transform("mean"), len(pd.unique(line.times)) - 1
    within = len(ranks) - between - len(pd.unique(line.series))
    ratio = np.sum(means**2) / between / (np.sum((ranks - means) ** 2) / max(within, 1) + 1e-300)
    return bool(fdtrc(between, within, ratio) < ndtr(-_STANDARD_ERRORS))


def _by_chance(rows: int) -> float:
    return _STANDARD_ERRORS / np.sqrt(rows)


def _is_sorted(outcome: np.ndarray) -> bool:
    """Whether it only rises, only falls, or takes each of a few classes in turn."""
    steps, (codes, values) = np.diff(outcome), pd.factorize(outcome)
    is_by_class = len(values) <= len(codes) / 2 and (np.diff(codes) >= 0).all()
    return bool(is_by_class or (steps >= 0).all() or (steps <= 0).all())


def _ranks(columns: np.ndarray) -> np.ndarray:
    return pd.DataFrame(columns.T).rank().to_numpy().T


def _wanders(columns: np.ndarray) -> np.ndarray:
    """Which of the (columns, rows) both rise and fall many times."""
    steps = np.diff(columns, axis=1)
    return 2 * np.minimum((steps > 0).sum(axis=1), (steps < 0).sum(axis=1)) >= MANY_VALUES


def _likely_columns(design: Design, outcome: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """All the columns of a narrow X on `rows`, or else those that go most with the outcome."""
    chosen = np.arange(design.shape[1])
    if len(chosen) > _COLUMNS:
        design = copy.copy(design)  # its first pass sets a shift, which the fit must choose for itself
        shares, deviations = np.zeros((2, 1, design.shape[0]))
        shares[0, rows], deviations[0, rows] = 1 / len(rows), outcome - outcome.mean()
        variances = design.variances(shares, True)[0]
        gains = design.correlate(deviations)[0] ** 2 / np.where(variances > 0, variances, np.inf)
        chosen = np.sort(np.argsort(-gains, kind="stable")[:_COLUMNS])
    columns = design.columns(chosen)
    return (columns.toarray() if isinstance(columns, sp.csr_array) else columns).take(rows, axis=1)


def _predictability(values: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Return the highest correlation of each of the (columns, rows) with a moving average of its past."""
    averages = np.array([smoothed(values, memory, age) for memory in _MEMORIES])
    sizes = np.sqrt(np.sum(averages**2, axis=2) * np.sum(values**2, axis=1))
    return np.max(np.sum(averages * values, axis=2) / (sizes + 1e-300), axis=0, initial=0)


def smoothed(values: np.ndarray, memory: int, age: np.ndarray) -> np.ndarray:
    """Return the exponential moving average of the `age` values before each one, with this time constant."""
    from scipy.signal import lfilter  # slow to load

    decay = 1 - 1 / memory
    sums, faded = lfilter([0, 1 - decay], [1, -decay], values), decay**age
    return (sums - faded * sums[:, np.arange(len(age)) - age]) / np.maximum(1 - faded, 1 - decay)


def centred(columns: np.ndarray, series: np.ndarray | None = None) -> np.ndarray:
    """Each of the (columns, rows) less its mean within each run of one number in `series`."""
    if series is None:
        return columns - columns.mean(axis=1, keepdims=True)
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    sizes = np.diff(starts, append=columns.shape[1])
    return columns - np.repeat(np.add.reduceat(columns, starts, axis=1) / sizes, sizes, axis=1)


def autocorrelation(values: np.ndarray) -> np.ndarray:
    return np.sum(values[:, 1:] * values[:, :-1], axis=1) / (np.sum(values**2, axis=1) + 1e-300)
