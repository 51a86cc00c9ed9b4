"""Finding out whether rows are a time series, in the order of their dates or as they stand."""

import copy
import datetime
import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._features.sampling.ids import MANY_VALUES
from tacitfit._operators.design import Design

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
_MOST_DATES, _MOST_CATEGORIES = 3, 30  # columns that are tried
_FEWEST_ROWS = 20
_STANDARD_ERRORS = 3.1  # independent rows pass for a series once in a thousand times
_LEAST_CORRELATION = 0.1  # of dated residuals; less moves no score and no finding
# Undated rows are often in batches, or sorted, so they must show more: the product of the residuals' and the
# predictors' autocorrelations. At this size a slope's variance is 1.7 times what independent rows give.
_LEAST_PRODUCT = 0.25
_PREDICTOR_QUANTILE = 0.9  # a few series among independent columns are enough to mislead
_TREND_DEGREE = 3
_COLUMNS, _ROWS = 50, 2000  # these many settle it, and keep the test far cheaper than a fit


class Timeline(NamedTuple):
    times: np.ndarray
    series: np.ndarray | None

    def order(self) -> np.ndarray:
        """The rows of one series after another, each from first to last."""
        return np.lexsort([self.times] if self.series is None else [self.times, self.series])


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


def stacked_series(frame: pd.DataFrame, times: np.ndarray) -> np.ndarray | None:
    """Where rows share times, the category that has each time at most once for each of its values."""
    if (count := len(pd.unique(times))) == len(times):
        return None
    fitting = (
        codes
        for codes in _categories(frame, whole_numbers=True)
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
    """A Durbin-Watson test on ranks. `outcome` and `line` are for `rows` of the design."""
    order = line.order()[-_ROWS:]
    if len(order) < _FEWEST_ROWS:
        return False
    series, by_chance = None if line.series is None else line.series[order], _by_chance(len(order))
    columns, outcome = _likely_columns(design, outcome, rows)[:, order], outcome[None, order]
    residual = _centred(_ranks(_residual(_centred(columns, series), _centred(outcome, series))), series)
    if is_dated:
        return bool(_autocorrelation(residual)[0] >= max(by_chance, _LEAST_CORRELATION))

    # Sorting gives a smooth trend to all that goes with its key, and batches of a class give steps.
    trend = np.linalg.qr(np.vander(np.linspace(-1, 1, len(order)), _TREND_DEGREE + 1))[0]
    ranks = _centred(_ranks(columns[_wanders(columns)]), series)
    if not _wanders(outcome)[0]:
        ranks = _centred(ranks, pd.factorize(outcome[0])[0])
    both = np.vstack([residual, ranks])
    of_residual, *of_columns = _autocorrelation(both - both @ trend @ trend.T)
    of_predictors = np.quantile(of_columns or [0.0], _PREDICTOR_QUANTILE)
    return bool(min(of_predictors, of_residual) > by_chance and of_predictors * of_residual >= _LEAST_PRODUCT)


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
        shares, centred = np.zeros((2, 1, design.shape[0]))
        shares[0, rows], centred[0, rows] = 1 / len(rows), outcome - outcome.mean()
        variances = design.variances(shares, True)[0]
        gains = design.correlate(centred)[0] ** 2 / np.where(variances > 0, variances, np.inf)
        chosen = np.sort(np.argsort(-gains, kind="stable")[:_COLUMNS])
    columns = design.columns(chosen)[:, rows]
    return columns.toarray() if isinstance(columns, sp.csr_array) else columns


def _residual(columns: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """What a few steps of forward selection leave. Many would fit a random walk by unrelated ones."""
    least = 1e-9 * np.sum(columns**2, axis=1) + np.finfo(float).tiny
    for _ in range(min(len(columns), int(np.sqrt(outcome.size) / 2))):
        sizes = np.maximum(np.sum(columns**2, axis=1), least)
        best = np.argmax((columns @ outcome[0]) ** 2 / sizes)
        unit = columns[best] / np.sqrt(sizes[best])
        columns, outcome = columns - np.outer(columns @ unit, unit), outcome - np.outer(outcome @ unit, unit)
    return outcome


def _centred(columns: np.ndarray, series: np.ndarray | None) -> np.ndarray:
    """Each of the (columns, rows) less its mean within each run of one number in `series`."""
    starts = np.array([0]) if series is None else np.flatnonzero(np.diff(series, prepend=-1))
    sizes = np.diff(starts, append=columns.shape[1])
    return columns - np.repeat(np.add.reduceat(columns, starts, axis=1) / sizes, sizes, axis=1)


def _autocorrelation(centred: np.ndarray) -> np.ndarray:
    return np.sum(centred[:, 1:] * centred[:, :-1], axis=1) / (np.sum(centred**2, axis=1) + 1e-300)
