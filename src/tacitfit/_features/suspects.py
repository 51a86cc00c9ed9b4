"""Finding columns that are not what they seem: counters, codes for missing, repeated ids and leaks."""

import re
from itertools import product

import numpy as np
import pandas as pd

from tacitfit._names import COUNTER_NAME

_SUBJECT_NAME = re.compile(
    r"(patient|subject|u?subj|participant|person|individual|animal|mouse|donor|family|household"
    r"|customer|user|sample)([\W_]?(id|no|nr|number|code))?|(.*[\W_]|[efipsu])?id|.*(?-i:[a-z]I[dD])|mrn",
    re.IGNORECASE,
)
_FEWEST_ROWS = 10  # in fewer, a column can count up, or follow the target, by chance
_LEAST_DENSITY = 0.5  # a counter keeps its name after some rows are dropped, but not most
_CODE_GAP = 5  # times the range of the other values; a long tail leaves smaller gaps
_MEASURED = 20  # distinct values. Among so many, an extreme seldom repeats by chance, so less of a gap tells
_MEASURED_GAP = 1
_USUAL_CODE = re.compile(r"-1|-9|-?9\.?9[9.]*")  # among measured values, these need the least gap
_USUAL_GAP = 0.15
_MOST_CODES = 2  # at either end, such as -999 for "not asked" and -998 for "refused"
_NINES = -(10.0 ** np.arange(1, 8) - 1)  # as a column's only negative value, one of these needs no gap
_SCREENED_CELLS = 250_000  # with the next two, a search of a matrix stays far cheaper than its fit
_SCREENED_ROWS = 100
_SCREENED_COLUMNS = 50
_CALLS_RANGE = 2  # of indicators, signs and genotypes, which are passed over
_FEWEST_SUBJECTS = 15  # fewer values are ordinary categories
_EVEN_SHARE = 0.8  # of a planned study's subjects have the same number of rows; ages or scores never do
_MOST_VISITS = 12  # rows for each value, on average; more is a category with an effect
_FEWEST_PAIRS = 40  # of rows, to compare their differences with any certainty
_ALIKE, _UNLIKE = 0.4, 0.75  # of the squared difference between unrelated rows; chance seldom gives both
_LEAK_SHARE_OF_CLASSES = 0.9  # one or two rows in a hundred on the wrong side cost the rest
_LEAK_SHARE = 0.97  # of the target's variation; a real predictor seldom explains as much alone
_LEAK_CELLS = 2_000_000  # a sample of rows this large settles it


def is_counter(name: str, values: np.ndarray) -> bool:
    """Whole numbers that count up the rows or, under a name that says so, count them in any order."""
    if len(values) < 3 or (values != np.round(values)).any():
        return False
    if _LEAST_DENSITY * np.ptp(values) >= len(values):
        return False
    if COUNTER_NAME.fullmatch(name):
        return len(np.unique(values)) == len(values)
    starts_low = 0 <= values[0] <= 1 + len(values) // _FEWEST_ROWS
    return bool(len(values) >= _FEWEST_ROWS and starts_low and (np.diff(values) > 0).all())


def missing_codes(values: np.ndarray) -> list[float]:
    """The extreme values that repeat, far from the rest."""
    known = values[~np.isnan(values)]
    if not len(known) or all(np.count_nonzero(known == end) == 1 for end in (known.min(), known.max())):
        return []
    distinct, counts = np.unique(known, return_counts=True)
    repeated = (range(1 + int(np.cumprod(end[:_MOST_CODES] > 1).sum())) for end in (counts, counts[::-1]))
    for n_low, n_high in sorted(product(*repeated), key=sum, reverse=True)[:-1]:
        rest = slice(n_low, max(0, len(distinct) - n_high))
        others, codes = distinct[rest], np.append(distinct[:n_low], distinct[rest.stop :])
        if len(others) < 2:
            continue
        gaps = np.maximum(others[0] - codes, codes - others[-1]) / np.ptp(others)
        if (gaps > [_least_gap(code, len(others)) for code in codes]).all():
            return codes.tolist()
    is_lone_negative = len(distinct) > 2 and distinct[0] in _NINES and counts[0] > 1 and distinct[1] >= 0
    return [float(distinct[0])] if is_lone_negative else []


def _least_gap(code: float, n_others: int) -> float:
    if n_others < _MEASURED or code == 0:  # a true zero often stands apart
        return _CODE_GAP
    return _USUAL_GAP if _USUAL_CODE.fullmatch(f"{code:g}") else _MEASURED_GAP


def may_hold_codes(matrix: np.ndarray) -> np.ndarray:
    """The few columns with the largest round extremes, in a sample of the rows."""
    step = min(matrix.size // _SCREENED_CELLS, len(matrix) // _SCREENED_ROWS)
    sample = matrix[:: max(step, 1)]
    ends = np.array([np.fmin.reduce(sample), np.fmax.reduce(sample)], float)
    is_round = np.abs(10 * ends - np.round(10 * ends)) < 1e-4
    sizes = np.where(is_round & (np.ptp(ends, axis=0) > _CALLS_RANGE), np.abs(ends), 0).max(axis=0)
    candidates = np.flatnonzero(sizes)
    return candidates[np.argsort(-sizes[candidates], kind="stable")[:_SCREENED_COLUMNS]]


def is_repeated_id(name: str, values: np.ndarray, y: np.ndarray) -> bool:
    """Many values that repeat: under a name such as `patient`, equally often, in runs, or with one y."""
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        return False
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) < _FEWEST_SUBJECTS or len(distinct) > 0.9 * len(values):
        return False
    n_rows = np.bincount(codes)
    is_even = np.bincount(n_rows)[2:].max() >= _EVEN_SHARE * len(distinct)
    is_in_runs = (np.diff(codes) >= 0).all() and (values.dtype.kind != "f" or _is_numbering(distinct))
    if _SUBJECT_NAME.fullmatch(name) or is_even or is_in_runs:
        return True
    return n_rows.mean() <= _MOST_VISITS and _shares_y(values if values.dtype.kind == "f" else codes, y)


def _shares_y(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows with one value are alike in y, while the next value up is no nearer than any other.

    A measurement with an effect passes the first test, and fails the second.
    """
    order = np.argsort(values, kind="stable")
    ranks = pd.Series(y[order]).rank().to_numpy()
    steps, is_same = np.diff(ranks) ** 2, np.diff(values[order]) == 0
    if min(is_same.sum(), (~is_same).sum()) < _FEWEST_PAIRS:
        return False
    unrelated = 2 * ranks.var()
    return bool(steps[is_same].mean() < _ALIKE * unrelated and steps[~is_same].mean() > _UNLIKE * unrelated)


def _is_numbering(distinct: np.ndarray) -> bool:
    """Sorting by a measurement makes runs too, but they seldom go 1, 2, 3, and never at random."""
    steps = np.diff(distinct)
    return bool(steps.min() < 0 < steps.max() or (steps == 1).all())


def leaks(X: np.ndarray, y: np.ndarray, is_classes: bool) -> np.ndarray:
    """A mask of the columns of X that alone explain nearly all of y, on any rising or falling scale."""
    if len(y) < 2 * _FEWEST_ROWS:
        return np.zeros(X.shape[1], bool)
    rows = np.random.default_rng(0).permutation(len(y))[: max(200, _LEAK_CELLS // max(1, X.shape[1]))]
    X, y = X[rows], y[rows]
    ranks = pd.DataFrame(X).rank().to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        if is_classes:  # the spread of the classes' mean ranks, over what it would be if they did not overlap
            shares = pd.Series(y).value_counts(normalize=True).to_numpy()
            return _between(ranks / len(y), y) / ((1 - np.sum(shares**3)) / 12) > _LEAK_SHARE_OF_CLASSES
        linear, ordinal = _correlations(X, y), _correlations(ranks, pd.Series(y).rank().to_numpy())
    return np.fmax(linear**2, ordinal**2) > _LEAK_SHARE


def is_leaking_category(codes: np.ndarray, y: np.ndarray, is_classes: bool) -> bool:
    """Whether the mean of y at each level explains nearly all of it."""
    targets = pd.get_dummies(y).to_numpy(float) if is_classes else y[:, None]
    unexplained, n_free = targets.var(axis=0).sum() - _between(targets, codes).sum(), len(y) - len(set(codes))
    share = _LEAK_SHARE_OF_CLASSES if is_classes else _LEAK_SHARE
    limit = (1 - share) * targets.var(axis=0).sum() * n_free / len(y)
    return bool(n_free >= 2 * _FEWEST_ROWS and unexplained < limit)


def _between(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each column, the variance of its means within the groups."""
    return pd.DataFrame(values).groupby(groups).transform("mean").to_numpy().var(axis=0)


def _correlations(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (y - y.mean()) @ (X - X.mean(axis=0)) / (len(y) * X.std(axis=0) * y.std())
