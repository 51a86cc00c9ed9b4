"""The `cv` argument: which rows each fold trains on and holds out."""

import inspect
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, TimeSeriesSplit, check_cv
from sklearn.utils import check_random_state

Split = tuple[np.ndarray, np.ndarray]

_DEFAULT_FOLDS = 5
_TURNS = 3  # a fold in time holds out one in so many of the groups that span its start


def is_count(cv: Any) -> bool:
    """Whether `cv` says only how many folds to make, and leaves their kind to the data."""
    return cv is None or isinstance(cv, Integral)


def make_splits(
    cv: Any,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    strata: np.ndarray | None,
    groups: Any,
    random_state: Any,
    times: np.ndarray | None = None,
) -> list[Split]:
    """Training and held-out rows for a count, a splitter or index pairs. Rows of weight 0 are in neither.

    A count gives folds that follow `times` or else are shuffled, and that keep `groups` whole.
    """
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape != weights.shape:
            raise ValueError(
                f"groups must be one label for each of the {len(y)} rows; got shape {groups.shape}."
            )
    if isinstance(cv, str):
        if cv != "shuffled":
            raise ValueError(
                f'cv must be a number of folds, "shuffled", a splitter or index pairs; got {cv!r}.'
            )
        cv, times = None, None
    if is_count(cv):
        count, rows = _DEFAULT_FOLDS if cv is None else int(cv), np.flatnonzero(weights)
        if count < 2:
            raise ValueError(f"cv must be at least 2 folds; got {count}.")
        if times is not None:
            return _in_time(count, rows, times, groups)
        return _shuffled(count, rows, strata, groups, random_state)
    placeholder, labels = np.empty((len(y), 0)), y if strata is None else strata
    splits = []
    for pair in check_cv(cv).split(placeholder, labels, groups):
        train, held = (_row_numbers(rows, weights) for rows in pair)
        if np.isin(held, train).any():
            raise ValueError("A fold of cv holds out rows that it also trains on.")
        if len(train) and len(held):
            splits.append((train, held))
    if not splits:
        raise ValueError("cv gives no fold with both training and held-out rows of positive weight.")
    return splits


def _row_numbers(rows: Any, weights: np.ndarray) -> np.ndarray:
    try:
        numbers = np.arange(len(weights))[np.asarray(rows)] if len(rows) else np.empty(0, int)
    except IndexError as error:
        raise ValueError(f"cv must index the {len(weights)} rows of X: {error}.") from error
    return numbers[weights[numbers] > 0]


def _in_time(count: int, rows: np.ndarray, times: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    """Each fold predicts a stretch of time from what came before.

    Of the groups with rows on both sides, some are only held out and the others only trained on.
    """
    moments, moment_of_row = np.unique(times[rows], return_inverse=True)
    if len(moments) < 3:
        raise ValueError(f"Folds need 3 different times, and these rows have {len(moments)}.")
    splits = []
    for fold, (_, later) in enumerate(TimeSeriesSplit(min(count, len(moments) - 1)).split(moments)):
        train = rows[moment_of_row < later[0]]
        held = rows[(later[0] <= moment_of_row) & (moment_of_row <= later[-1])]
        if groups is not None:
            shared = np.intersect1d(groups[train], groups[held])
            only_held = shared[fold % _TURNS :: _TURNS]
            train = train[~np.isin(groups[train], only_held)]
            held = held[~np.isin(groups[held], np.setdiff1d(shared, only_held))]
        splits += [(train, held)] if len(train) and len(held) else []
    if not splits:
        raise ValueError("Too few groups. Folds need 2 different groups, and these rows have 1.")
    return splits


def _shuffled(
    count: int, rows: np.ndarray, strata: np.ndarray | None, groups: np.ndarray | None, random_state: Any
) -> list[Split]:
    if len(rows) < count:
        raise ValueError(
            f"Too few rows for the folds: cv={count} needs at least {count}, but n_samples={len(rows)}."
        )
    if groups is not None and len(distinct := np.unique(groups[rows])) < len(rows):
        if len(distinct) < 2:
            raise ValueError("Too few groups. Folds need 2 different groups, and these rows have 1.")
        count, labels = min(count, len(distinct)), np.searchsorted(distinct, groups[rows])
        splitter = GroupKFold if strata is None else StratifiedGroupKFold
        pairs = splitter(count, shuffle=True, random_state=random_state).split(
            rows, None if strata is None else strata[rows], labels
        )
    else:
        shuffled, turns = (
            check_random_state(random_state).permutation(len(rows)),
            np.arange(len(rows)) % count,
        )
        fold_of = np.empty(len(rows), int)
        if strata is None:  # the folds of KFold
            fold_of[shuffled] = np.sort(turns)
        else:  # dealt like cards, which unlike StratifiedKFold also serves classes rarer than the folds
            fold_of[shuffled[np.argsort(strata[rows][shuffled], kind="stable")]] = turns
        pairs = ((fold_of != fold, fold_of == fold) for fold in range(count))
    return [(rows[train], rows[held]) for train, held in pairs if len(rows[held])]


def cv_to_tree(cv: Any, folds: int) -> Any:
    """`cv` for a model file. What only code could rebuild is saved as the number of folds that it gave."""
    if is_count(cv) or isinstance(cv, str):
        return cv
    if isinstance(cv, list | tuple):
        return [(np.asarray(train), np.asarray(held)) for train, held in cv]
    if getattr(model_selection, type(cv).__name__, None) is type(cv):
        names = inspect.signature(type(cv)).parameters
        arguments = {name: (vars(cv) | getattr(cv, "cvargs", {})).get(name) for name in names}
        if not hasattr(arguments.get("random_state"), "get_state"):
            return {"splitter": type(cv).__name__, "arguments": arguments}
    return max(folds, 2)


def cv_from_tree(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    splitter = getattr(model_selection, tree["splitter"], None)
    if not hasattr(splitter, "get_n_splits"):
        raise ValueError(f"The model names an unknown splitter, {tree['splitter']!r}.")
    return splitter(**tree["arguments"])  # type: ignore[misc]
