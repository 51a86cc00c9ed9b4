"""The `cv` argument: which rows each fold trains on and holds out."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, check_cv
from sklearn.utils import check_random_state

Split = tuple[np.ndarray, np.ndarray]


def make_splits(
    cv: Any,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    strata: np.ndarray | None,
    groups: np.ndarray | None,
    random_state: Any,
) -> list[Split]:
    """Training and held-out rows for a count, a splitter or index pairs. Rows of weight 0 are in neither."""
    if cv is None or isinstance(cv, Integral):
        return _shuffled(5 if cv is None else int(cv), np.flatnonzero(weights), strata, groups, random_state)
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


def _shuffled(
    count: int, rows: np.ndarray, strata: np.ndarray | None, groups: np.ndarray | None, random_state: Any
) -> list[Split]:
    if count < 2:
        raise ValueError(f"cv must be at least 2 folds; got {count}.")
    if len(rows) < count:
        raise ValueError(
            f"Too few rows for the folds: cv={count} needs at least {count}, but n_samples={len(rows)}."
        )
    if groups is not None:
        labels = np.unique(groups[rows], return_inverse=True)[1]
        if labels.max() + 1 < count:
            raise ValueError(f"Too few groups for the folds: cv={count}, but there are {labels.max() + 1}.")
        splitter = GroupKFold if strata is None else StratifiedGroupKFold
        pairs = splitter(count, shuffle=True, random_state=random_state).split(
            rows, None if strata is None else strata[rows], labels
        )
    elif strata is None:
        pairs = KFold(count, shuffle=True, random_state=random_state).split(rows)
    else:
        # Dealt like cards, which unlike StratifiedKFold also serves classes rarer than the folds.
        shuffled = check_random_state(random_state).permutation(len(rows))
        fold_of = np.empty(len(rows), int)
        fold_of[shuffled[np.argsort(strata[rows][shuffled], kind="stable")]] = np.arange(len(rows)) % count
        pairs = ((fold_of != fold, fold_of == fold) for fold in range(count))
    return [(rows[train], rows[held]) for train, held in pairs if len(rows[held])]
