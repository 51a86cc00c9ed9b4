"""Rows with everything that comes with them, and how an estimator is fitted on some of them."""

import dataclasses
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit, check_cv

from tacitfit._flow.folds import Split


@dataclass(frozen=True)
class Sample:
    X: Any
    y: np.ndarray
    family: str
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    fold_groups: np.ndarray | None = None
    fold_times: np.ndarray | None = None
    strata: np.ndarray | None = None

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def is_in_place(self) -> bool:
        """Data on disk or on a cluster is never copied."""
        return isinstance(self.X, np.memmap) or hasattr(self.X, "dask")

    @property
    def fit_params(self) -> dict[str, Any]:
        given = {"sample_weight": self.weights, "offset": self.offset, "groups": self.fold_groups}
        return given if self.strata is None else given | {"strata": self.strata}

    def take(self, rows: np.ndarray) -> Self:
        """Only these rows; or if X stays in place, all rows, with no weight on the others."""
        if self.is_in_place:
            return dataclasses.replace(self, weights=np.isin(np.arange(len(self.y)), rows) * self.row_weights)
        fields = {name: value[rows] for name, value in vars(self).items() if name != "X" and np.ndim(value)}
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return dataclasses.replace(self, X=X, **fields)

    def cv(self, cv: Any) -> Any:
        """A count of folds becomes folds that follow time, or no more folds than there are groups."""
        if not isinstance(cv, Integral):
            return cv
        rows = np.flatnonzero(self.row_weights)
        if self.fold_times is not None:
            return _folds_in_time(rows, self.fold_times[rows], int(cv))
        if self.fold_groups is not None:
            return _at_most_distinct(int(cv), self.fold_groups[rows], spare=0, name="groups (--fold-group)")
        return cv

    def fit(self, estimator: Any) -> Any:
        estimator.set_params(cv=self.cv(estimator.cv))
        return estimator.fit(self.X, self.y, **self.fit_params)

    def cv_within(self, cv: Any, rows: np.ndarray) -> Any:
        """`cv` for `take(rows)`: folds that list their rows are numbered anew."""
        if self.is_in_place or not isinstance(cv, list | tuple | PredefinedSplit):
            return cv
        return [
            tuple(np.flatnonzero(np.isin(rows, np.arange(len(self.y))[side])) for side in pair)
            for pair in check_cv(cv).split()
        ]


def _folds_in_time(rows: np.ndarray, times: np.ndarray, count: int) -> list[Split]:
    """Rows with the same time stay on the same side of every split."""
    moments, moment_of_row = np.unique(times, return_inverse=True)
    splitter = TimeSeriesSplit(_at_most_distinct(count, moments, spare=1, name="times (--fold-time)"))
    return [
        (rows[np.isin(moment_of_row, before)], rows[np.isin(moment_of_row, after)])
        for before, after in splitter.split(moments)
    ]


def _at_most_distinct(count: int, values: np.ndarray, spare: int, name: str) -> int:
    distinct = len(np.unique(values))
    if distinct - spare < 2:
        raise ValueError(f"Folds need {2 + spare} different {name}, and these rows have {distinct}.")
    return min(count, distinct - spare)
