"""Finding the column of a table that says whose each row is."""

import re
from collections.abc import Collection, Hashable
from functools import lru_cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tacitfit._features.levels import Factor, FactorsByName
from tacitfit._names import SUBJECT_NAME

MANY_VALUES = 13  # with fewer, a column is an ordinary category, whatever its name
_FEWEST_SUBJECTS = 6  # unless it has an id's name, and the other columns also tell its values apart
# Words with so many rows each, such as cities, are levels whose effects can be learned. Ids have digits.
_ROWS_OF_A_LEVEL, _DIGIT = 20, re.compile(r"\d")
LEAST_REPEATED = 0.05  # of the rows; fewer repeats move no score and no finding
# Distances between rows, as shares of that between unrelated rows. These are correlations of 0.6 and 0.25.
_ALIKE, _UNLIKE = 0.63, 0.87
_LEAST_SHARED = 0.1  # of the outcome's variance. Groups that share less of it leak nothing
_FOLLOWS = 0.7  # a correlation that an id, even of 13 values, has with another column once in a hundred times
_FEWEST_PAIRS = 20  # of rows, to compare their distances with any certainty
_FEWEST_WITNESSES = 3  # columns. One or two may simply describe a category's levels
_COLUMNS, _PAIRS = 30, 300  # these many settle it, and keep the search far cheaper than a fit


class Subjects(NamedTuple):
    name: Hashable
    groups: np.ndarray
    is_predictor: bool
    """A number with no id's name may also be a measurement, such as an income, so it stays in X."""


def find_subjects(table: FactorsByName, outcome: np.ndarray, kept: Collection[Hashable]) -> Subjects | None:
    """The column or index level whose values repeat, and that is named like an id or acts as one.

    Of several, it is the one whose groups most inflate the variance of the outcome's mean.
    """
    kinds, names, frame = np.array(table.kinds), table.names, table.frame
    positions = np.flatnonzero((kinds == "f") | (kinds == "i") | (kinds == "u"))[:_COLUMNS]
    if frame.columns.is_unique:
        numbers = table.numbers([names[at] for at in positions]).astype(float, copy=False)
    else:
        numbers = frame.take(positions, axis=1).to_numpy(float, na_value=np.nan)
    sample = numbers[_shuffled(len(frame))[:_PAIRS]]
    columns: dict[int, Any] = {int(positions[at]): numbers[:, at] for at in _code_like(sample)}
    by_name = [at for at, name in enumerate(names) if SUBJECT_NAME.fullmatch(str(name))]
    for at in [*np.flatnonzero(kinds == "O")[:_COLUMNS].tolist(), *by_name[:_COLUMNS]]:
        columns[at] = table.at(at) if kinds[at] == "O" else table.at(at).cells
    candidates = [(names[at], columns[at], at) for at in sorted(columns) if str(kinds[at]) not in "mMb"]
    outcome = outcome - outcome.mean()
    named: list[Subjects] = []
    unnamed: list[Subjects] = []
    for name, cells, position in [*_index_levels(frame.index), *candidates]:
        has_name = bool(SUBJECT_NAME.fullmatch(str(name)))
        if name in kept or (groups := _groups(cells, has_name)) is None:
            continue
        if (has_name and groups.max() >= MANY_VALUES - 1) or (
            len(groups) - groups.max() > _FEWEST_PAIRS
            and _intraclass_correlation(groups, outcome) >= _LEAST_SHARED
            and _tells_rows_apart(groups, numbers, positions != position)
        ):
            is_predictor = position < 0 or (kinds[position] != "O" and not has_name)
            (named if has_name else unnamed).append(Subjects(name, groups, is_predictor))
    return max(
        named or unnamed, key=lambda each: float(np.sum(np.bincount(each.groups, outcome) ** 2)), default=None
    )


def _code_like(sample: np.ndarray) -> np.ndarray:
    """Return the columns of many whole numbers that follow no other column, as a measurement might."""
    is_code = ~(sample != np.rint(sample)).any(axis=0, where=~np.isnan(sample))
    if is_code.any():
        is_code &= (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0) >= _FEWEST_SUBJECTS
        with np.errstate(all="ignore"):  # a column that is constant or has holes follows none
            likeness = np.abs(np.atleast_2d(np.corrcoef(sample, rowvar=False)))
        is_code &= (likeness > _FOLLOWS).sum(axis=0) <= 1
    return np.flatnonzero(is_code)


def _index_levels(index: pd.Index) -> list[tuple[Hashable, Any, int]]:
    levels = () if isinstance(index, pd.RangeIndex) else map(index.get_level_values, range(index.nlevels))
    return [(level.name or "the index", level, -1) for level in levels if level.dtype.kind not in "mM"]


def _groups(cells: Any, has_name: bool) -> np.ndarray | None:
    """Number the rows by their value, if there are many values and they repeat. A blank stands alone."""
    try:
        if isinstance(cells, Factor):
            codes, values = cells.positions, cells.distinct
        else:
            codes, values = pd.factorize(cells, sort=cells.dtype.kind in "iuf")
    except (TypeError, ValueError):  # lists or records, which the encoder refuses by name
        return None
    if len(values) < (_FEWEST_SUBJECTS if has_name else MANY_VALUES):
        return None
    known = np.count_nonzero(is_known := codes >= 0)
    if known - len(values) < LEAST_REPEATED * len(codes):
        return None
    if not has_name and known >= _ROWS_OF_A_LEVEL * len(values) and not _DIGIT.search(str(values[0])):
        return None
    return np.where(is_known, codes, len(values) - 1 + np.cumsum(~is_known))


def _intraclass_correlation(groups: np.ndarray, centred: np.ndarray) -> float:
    """The mean product of two rows of one group, over the variance."""
    sizes, squares = np.bincount(groups).astype(float), centred @ centred
    products = np.sum(np.bincount(groups, centred) ** 2) - squares
    return products / (sizes @ (sizes - 1)) * len(groups) / (squares or np.inf)


def _tells_rows_apart(groups: np.ndarray, numbers: np.ndarray, is_other: np.ndarray) -> bool:
    """Whether most columns are alike within a group, while the next group up is no nearer than any other.

    A measurement that goes with the other columns passes the first test, and fails the second.
    """
    shuffled = _shuffled(len(groups))
    keys = groups.astype(np.min_scalar_type(groups.max()))[shuffled]  # small integers sort in linear time
    order = shuffled[np.argsort(keys, kind="stable")]
    is_same = np.diff(in_order := groups[order]) == 0
    # Each row is compared with its own group, the next group and a stranger, so that all three share a scale.
    rows = np.flatnonzero(is_same)[:: 1 + is_same.sum() // _PAIRS]
    next_group = np.searchsorted(in_order, in_order[rows], "right") % len(order)
    others = numbers[np.array([order[rows + 1], order[next_group], shuffled[: len(rows)]])]
    distances = np.fmax(np.abs(others - numbers[order[rows]]), 0).sum(axis=1)  # a hole adds nothing
    if (varies := is_other & (distances[2] > 0)).sum() < _FEWEST_WITNESSES:
        return False
    within, between = map(median, (distances[:2, varies] / distances[2, varies]).tolist())
    return within < _ALIKE and between > _UNLIKE


@lru_cache(1)
def _shuffled(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)
