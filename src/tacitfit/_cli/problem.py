"""A supervised problem in memory or on disk, and its folds."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from tacitfit._cli.targets import CLASS_FAMILIES
from tacitfit._flow.folds import make_splits

Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Problem:
    X: Any
    y: np.ndarray
    family: str
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    fold_groups: np.ndarray | None = None
    fold_times: np.ndarray | None = None
    strata: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Only these rows. Data on disk or on a cluster is not copied: its other rows get no weight."""
        if isinstance(self.X, np.memmap) or hasattr(self.X, "dask"):
            is_taken = np.isin(np.arange(len(self.y)), rows)
            return dataclasses.replace(
                self, weights=is_taken * (1.0 if self.weights is None else self.weights)
            )
        fields = {name: value[rows] for name, value in vars(self).items() if name != "X" and np.ndim(value)}
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return dataclasses.replace(self, X=X, **fields)

    def with_data(self, X: Any) -> Self:
        return dataclasses.replace(self, X=X)

    def folds(self, count: int, seed: int) -> Folds:
        """Pairs of training and test rows, among the rows that have weight."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        rows = np.flatnonzero(weights)
        if self.fold_times is not None:
            return _folds_in_time(rows, self.fold_times[rows], count)
        if self.fold_groups is not None:
            count = _at_most_distinct(count, self.fold_groups[rows], spare=0, flag="--fold-group")
        return make_splits(
            count, self.y, weights, strata=self._strata, groups=self.fold_groups, random_state=seed
        )

    @property
    def _strata(self) -> np.ndarray | None:
        if self.family in CLASS_FAMILIES:
            return np.unique(self.y, return_inverse=True)[1]
        return self.y[:, 1].astype(int) if self.family == "cox" else None

    def fit(self, estimator: Any, n_folds: int) -> Any:
        has_own_folds = self.fold_groups is not None or self.fold_times is not None
        estimator.set_params(cv=self.folds(n_folds, estimator.random_state) if has_own_folds else n_folds)
        return estimator.fit(self.X, self.y, sample_weight=self.weights, offset=self.offset)


def _folds_in_time(rows: np.ndarray, times: np.ndarray, count: int) -> Folds:
    """Rows with the same time stay on the same side of every split."""
    moments, moment_of_row = np.unique(times, return_inverse=True)
    splitter = TimeSeriesSplit(_at_most_distinct(count, moments, spare=1, flag="--fold-time"))
    return [
        (rows[np.isin(moment_of_row, before)], rows[np.isin(moment_of_row, after)])
        for before, after in splitter.split(moments)
    ]


def _at_most_distinct(count: int, values: np.ndarray, spare: int, flag: str) -> int:
    n_distinct = len(np.unique(values))
    if n_distinct - spare < 2:
        raise ValueError(
            f"{flag} leaves {n_distinct} different values to make folds from; it needs {2 + spare}."
        )
    return min(count, n_distinct - spare)
