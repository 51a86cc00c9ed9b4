"""Fitting a copy of an estimator on some of the rows, and predicting for all of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, check_cv

from tacitfit._features.sampling import Sampling


@dataclass(frozen=True)
class Refitter:
    estimator: Any
    X: Any
    y: Any
    weights: np.ndarray
    sampling: Sampling
    row_data: dict[str, np.ndarray]
    """The offset and the strata, where they were given."""
    classes: np.ndarray | None
    horizon: float | None

    def predictions(self, train: np.ndarray, **changes: Any) -> np.ndarray:
        """Fit on these rows, and return each row's mean, its chances, or its log risk and its survival."""
        try:
            model = self._fit(clone(self.estimator).set_params(verbose=False, **changes), train)
        except ValueError as error:
            raise ValueError(f"Scoring must fit again with a fold left out, and cannot: {error}") from error
        offset = self.row_data.get("offset")
        if self.classes is not None:
            chances = np.zeros((len(self.weights), len(self.classes)))
            chances[:, np.isin(self.classes, model.classes_)] = model.predict_proba(self.X, offset)
            return chances
        predicted = model.predict(self.X, offset)
        return predicted if self.horizon is None else np.column_stack([predicted, self._survival(model)])

    def _fit(self, model: Any, rows: np.ndarray) -> Any:
        numbers = np.arange(len(self.weights))
        if isinstance(self.X, np.memmap) or hasattr(self.X, "dask"):  # data that is elsewhere is never copied
            weights = np.isin(numbers, rows) * self.weights
            return model.fit(self.X, self.y, weights, **self.sampling.fit_params, **self.row_data)
        if isinstance(model.cv, list | tuple | PredefinedSplit):  # folds that list their rows
            pairs = check_cv(model.cv).split()
            model.cv = [
                tuple(np.flatnonzero(np.isin(rows, numbers[side])) for side in pair) for pair in pairs
            ]
        X, y = (getattr(each, "iloc", each)[rows] for each in (self.X, self.y))
        row_data = {name: values[rows] for name, values in self.row_data.items()}
        return model.fit(X, y, self.weights[rows], **self.sampling.take(rows).fit_params, **row_data)

    def _survival(self, model: Any) -> np.ndarray:
        """NaN in a stratum that the fit never saw."""
        strata, is_known = self.row_data.get("strata"), np.ones(len(self.weights), bool)
        if strata is not None:
            is_known = pd.Index(strata).isin(model.strata_)
            strata = np.where(is_known, strata, model.strata_[0])
        chances = model.predict_survival(self.X, [self.horizon], self.row_data.get("offset"), strata)
        return np.where(is_known, chances[:, 0], np.nan)
