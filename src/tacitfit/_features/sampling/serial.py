"""Finding out whether rows are a time series, in the order of their dates or as they stand."""

import copy
import datetime
import re
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import fdtrc, ndtr

from tacitfit._features.sampling.ids import MANY_VALUES
from tacitfit._operators.design import Design

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
_MOST_DATES, _MOST_CATEGORIES = 3, 30  # columns that are tried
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
_WALK = 0.8  # predictors with so much memory mislead at any serial correlation of the residuals
_PREDICTOR_QUANTILE = 0.9  # a few series among independent columns are enough to mislead
_TREND_DEGREE = 3
_COLUMNS, _ROWS = 50, 2000  # these many settle it, and keep the test far cheaper than a fit


class Timeline(NamedTuple):
    times: np.ndarray
    series: np.ndarray | None

    def order(self) -> np.ndarray:
        """The rows of one series after another, each from first to last."""
        return np.lexsort([self.times] if self.series is None else [self.times, self.series])

    def take(self, rows: np.ndarray) -> "Timeline":
        return Timeline(self.times[rows], None if self.series is None else self.series[rows])


def across(times: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return rows in order of time, with ties at random, and none that closely follows one of its owner's."""
    order = np.lexsort([np.random.default_rng(0).random(len(times)), times])
    gaps = pd.Series(np.arange(len(order))).groupby(owners[order]).diff()
    return order[~(gaps <= _MEMORIES[1]).to_numpy()]


def as_dates(cells: Any) -> pd.Index | None:
    """Dates of any type, or written as ISO text; None for anything else."""
    cells = pd.Index(cells)
    if isinstance(cells, pd.DatetimeIndex | pd.PeriodIndex) or cells.dtype.kind == "M":
        return cells
    if cells.dtype.kind != "O" or not len(known := cells[:_ROWS].dropna()):
        return None
    if isinstance(known[0], datetime.date) or _ISO_DATE.fullmatch(str(known[0])):
        return pd.to_datetime(cells.astype(object), format="ISO8601", errors="coerce", utc=True)
    return None


def dated_timelines(frame: pd.DataFrame) -> Iterator[tuple[Hashable, Timeline]]:
    """One for each column or index level of dates. A row with no date counts as the earliest."""
    found = ((name, dates) for name, cells in _labels(frame) if (dates := as_dates(cells)) is not None)
    for _, (name, dates) in zip(range(_MOST_DATES), found, strict=False):
        times, moments = pd.factorize(dates, sort=True)
        if len(moments) >= MANY_VALUES and np.mean(times < 0) < 0.5:
            yield name, Timeline(times + 1, stacked_series(frame, times))


def stacked_series(
    frame: pd.DataFrame, times: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray | None:
    """Where rows share times, the groups or category that have each time at most once for each value."""
    if (count := len(pd.unique(times))) == len(times):
        return None
    fitting = (
        codes
        for codes in chain([] if groups is None else [groups], _categories(frame, whole_numbers=True))
        if (codes.max() + 1) * count <= 2 * len(times) and pd.Index(codes * len(times) + times).is_unique
    )
    return next(fitting, None)


def undated_timeline(frame: pd.DataFrame) -> Timeline:
    """The order of the rows. It starts again with each value of a category by which they are sorted."""
    runs = [codes for codes in _categories(frame, whole_numbers=False) if (np.diff(codes) >= 0).all()]
    if not runs:
        return Timeline(np.arange(len(frame)), None)
    series = max(runs, key=np.max)
    return Timeline(np.arange(len(frame)) - np.searchsorted(series, series), series)


def _labels(frame: pd.DataFrame, whole_numbers: bool = False) -> Iterator[tuple[Hashable, Any]]:
    if not isinstance(frame.index, pd.RangeIndex):
        for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
            yield level.name or "the index", level
    kinds = "OMiu" if whole_numbers else "OM"
    for position in np.flatnonzero([dtype.kind in kinds for dtype in frame.dtypes])[:_MOST_CATEGORIES]:
        yield frame.columns[position], frame.iloc[:, position]


def _categories(frame: pd.DataFrame, whole_numbers: bool) -> Iterator[np.ndarray]:
    for _, cells in _labels(frame, whole_numbers):
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        if 1 < len(values) <= len(codes) / 2:
            yield codes


def may_be_serial(sums: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether the outcome, or one of a few sums of the columns, follows the row before, and not by sorting.

    This rules out most undated tables at no cost.
    """
    if _is_sorted(outcome):
        return False
    last = np.c_[sums, outcome][-_ROWS:].T
    is_high = (last > np.sort(last)[:, last.shape[1] // 2, None]).astype(float)  # for heavy tails
    return bool(
        (_autocorrelation(_centred(np.vstack([last, is_high]), None)) > _by_chance(last.shape[1])).any()
    )


def is_serial(
    design: Design, outcome: np.ndarray, rows: np.ndarray, line: Timeline, *, is_dated: bool
) -> bool:
    """Test the residuals for serial correlation. `outcome` and `line` are for `rows` of the design."""
    order = line.order()[-_ROWS:]
    if len(order) < _FEWEST_ROWS:
        return False
    series, by_chance = None if line.series is None else line.series[order], _by_chance(len(order))
    columns, outcome = _likely_columns(design, outcome, rows)[:, order], outcome[None, order]
    residual = _serial_residual(
        _centred(columns, series), _centred(outcome, series)[0], series, design.shape[1]
    )
    if residual is None or is_dated:
        return residual is not None

    # Sorting gives a smooth trend to all that goes with its key, and batches of a class give steps.
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, len(order)), _TREND_DEGREE + 1))[0]
    ranks = _centred(_ranks(columns[_wanders(columns)]), series)
    if not _wanders(outcome)[0]:
        ranks = _centred(ranks, pd.factorize(outcome[0])[0])
    both = np.vstack([residual, ranks])
    of_residual, *of_columns = _autocorrelation(both - both @ trend @ trend.T)
    of_predictors = np.quantile(of_columns or [0.0], _PREDICTOR_QUANTILE)
    is_strong = min(of_predictors, of_residual) > by_chance and of_predictors * of_residual >= _LEAST_PRODUCT
    return bool(is_strong or of_predictors >= _WALK)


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
    columns = design.columns(chosen)[:, rows]
    return columns.toarray() if isinstance(columns, sp.csr_array) else columns


def _serial_residual(
    columns: np.ndarray, outcome: np.ndarray, series: np.ndarray | None, choices: int
) -> np.ndarray | None:
    """Return the ranks of a residual of forward selection that its own past predicts, if there is one.

    Enough unrelated random walks fit any other. So a step counts too if its past predicts it better than the
    later columns do, once each has paid the risk inflation criterion's price for one of `choices`.
    """
    count, price = len(outcome), 2 * np.log(choices) + _BASE_PRICE
    age = np.arange(count) - (0 if series is None else np.searchsorted(series, series))
    residuals = _forward_residuals(columns, outcome, _own_lag(columns, outcome, age), price)
    squares = np.sum(residuals**2, axis=1)
    if squares[-1] <= _EXACT * (outcome @ outcome):
        return None
    costs = count * np.log(squares) + _SPURIOUS * price * np.arange(len(squares))
    with_past = costs + count * np.log1p(-(_predictability(residuals, age) ** 2))
    ranks = _centred(_ranks(residuals[with_past <= costs[-1]]), series)
    ranks = ranks[_predictability(ranks, age) > _by_chance(count)]
    return ranks[:1] if len(ranks) else None


def _own_lag(columns: np.ndarray, outcome: np.ndarray, age: np.ndarray) -> int | None:
    """Return the column that is the outcome of the row before, and so is the past itself."""
    rows = np.flatnonzero(age)
    lagged, before = _centred(columns[:, rows], None), _centred(outcome[None, rows - 1], None)[0]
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


def _centred(columns: np.ndarray, series: np.ndarray | None) -> np.ndarray:
    """Each of the (columns, rows) less its mean within each run of one number in `series`."""
    starts = np.array([0]) if series is None else np.flatnonzero(np.diff(series, prepend=-1))
    sizes = np.diff(starts, append=columns.shape[1])
    return columns - np.repeat(np.add.reduceat(columns, starts, axis=1) / sizes, sizes, axis=1)


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    return np.sum(values[:, 1:] * values[:, :-1], axis=1) / (np.sum(values**2, axis=1) + 1e-300)
