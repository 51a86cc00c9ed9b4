"""Finding the column of a table that says whose each row is."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tacitfit._names import SUBJECT_NAME

MANY_VALUES = 13  # with fewer, a column is an ordinary category, whatever its name
_FEWEST_SUBJECTS = 6  # unless it has an id's name, and the other columns also tell its values apart
LEAST_REPEATED = 0.05  # of the rows; fewer repeats move no score and no finding
# Distances between rows, as shares of that between unrelated rows. These are correlations of 0.6 and 0.25.
_ALIKE, _UNLIKE = 0.63, 0.87
_LEAST_SHARED = 0.1  # of the outcome's variance. Groups that share less of it leak nothing
_FEWEST_PAIRS = 20  # of rows, to compare their distances with any certainty
_FEWEST_WITNESSES = 3  # columns. One or two may simply describe a category's levels
_COLUMNS, _PAIRS = 30, 300  # these many settle it, and keep the search far cheaper than a fit


class Subjects(NamedTuple):
    name: Hashable
    groups: np.ndarray
    is_predictor: bool
    """A number with no id's name may also be a measurement, such as an income, so it stays in X."""


def find_subjects(frame: pd.DataFrame, outcome: np.ndarray, kept: Collection[Hashable]) -> Subjects | None:
    """The column or index level whose values repeat, and that is named like an id or acts as one.

    Of several, it is the one whose groups most inflate the variance of the outcome's mean.
    """
    is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    positions = np.flatnonzero(is_number)[:_COLUMNS]
    numbers, outcome = frame.iloc[:, positions].to_numpy(float, na_value=np.nan), outcome - outcome.mean()
    is_whole = ~(numbers[:_PAIRS] % 1 > 0).any(axis=0)
    named: list[Subjects] = []
    unnamed: list[Subjects] = []
    for name, cells, position in _candidates(frame, is_number, positions[is_whole]):
        is_numeric, has_name = cells.dtype.kind in "iuf", bool(SUBJECT_NAME.fullmatch(str(name)))
        try:
            codes, values = pd.factorize(cells, sort=is_numeric)
        except TypeError:  # lists or records, which the encoder refuses by name
            continue
        repeats = np.count_nonzero(codes >= 0) - len(values)
        fewest = _FEWEST_SUBJECTS if has_name else MANY_VALUES
        if name in kept or len(values) < fewest or repeats < LEAST_REPEATED * len(codes):
            continue
        groups = np.where(codes < 0, len(values) + np.arange(len(codes)), codes)  # a blank id stands alone
        if (has_name and len(values) >= MANY_VALUES) or (
            repeats >= _FEWEST_PAIRS
            and _intraclass_correlation(groups, outcome) >= _LEAST_SHARED
            and _tells_rows_apart(groups, numbers[:, positions != position])
        ):
            is_predictor = position < 0 or (is_numeric and not has_name)
            (named if has_name else unnamed).append(Subjects(name, groups, is_predictor))
    return max(
        named or unnamed, key=lambda each: np.sum(np.bincount(each.groups, outcome) ** 2), default=None
    )


def _candidates(
    frame: pd.DataFrame, is_number: np.ndarray, whole: np.ndarray
) -> Iterator[tuple[Hashable, Any, int]]:
    """Each one's name, cells and position, which is -1 in the index."""
    if not isinstance(frame.index, pd.RangeIndex):
        for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
            if level.dtype.kind not in "mM":
                yield level.name or "the index", level, -1
    named = np.flatnonzero([bool(SUBJECT_NAME.fullmatch(str(name))) for name in frame.columns.tolist()])
    for position in sorted({*named[:_COLUMNS], *np.flatnonzero(~is_number)[:_COLUMNS], *whole}):
        if (cells := frame.iloc[:, position]).dtype.kind not in "mMb":
            yield frame.columns[position], cells, position


def _intraclass_correlation(groups: np.ndarray, centred: np.ndarray) -> float:
    """The mean product of two rows of one group, over the variance."""
    sizes, squares = np.bincount(groups).astype(float), centred @ centred
    products = np.sum(np.bincount(groups, centred) ** 2) - squares
    return products / (sizes @ (sizes - 1)) * len(groups) / (squares or np.inf)


def _tells_rows_apart(groups: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether most columns are alike within a group, while the next group up is no nearer than any other.

    A measurement that goes with the other columns passes the first test, and fails the second.
    """
    shuffled = np.random.default_rng(0).permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    is_same = np.diff(groups[order]) == 0
    # Each row is compared with its own group, the next group and a stranger, so that all three share a scale.
    rows = np.flatnonzero(is_same)[:: 1 + is_same.sum() // _PAIRS]
    next_group = np.searchsorted(groups[order], groups[order[rows]], "right") % len(order)
    own = numbers[order[rows]]
    within, between, unrelated = (
        np.nansum(np.abs(own - numbers[others]), axis=0)
        for others in (order[rows + 1], order[next_group], shuffled[: len(rows)])
    )
    if (varies := unrelated > 0).sum() < _FEWEST_WITNESSES:
        return False
    within, between = np.median(np.array([within, between])[:, varies] / unrelated[varies], axis=1)
    return bool(within < _ALIKE and between > _UNLIKE)
