"""Sparse logistic and multinomial regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import compute_class_weight

from tacitfit._estimators.sparse.base import SparseEstimator
from tacitfit._estimators.sparse.predictors import ClassPredictor
from tacitfit._families import family_of_classes
from tacitfit._families.family import Family, Response


class SparseClassifier(ClassifierMixin, ClassPredictor, SparseEstimator):
    """Sparse logistic regression with no penalty to tune; multinomial for more than two classes.

    The arguments and attributes are those of `SparseRegressor`, without `family`, and with these.

    Parameters
    ----------
    class_weight : None, "balanced", or a weight for each label.

    Attributes
    ----------
    classes_ : the labels, sorted.
    coef_ : one row for two classes, which is for the second; otherwise one row for each class.
    """

    _saved: ClassVar[tuple[str, ...]] = (*SparseEstimator._saved, "classes_")

    def __init__(
        self,
        *,
        class_weight: Any = None,
        curves: Any = False,
        interactions: Any = 0,
        ensemble: bool = False,
        depth: int | str = "auto",
        init_scale: float | str = "auto",
        stop: float | str = "best",
        cv: Any = 5,
        average: float | str = "auto",
        max_features: int | None = None,
        feature_groups: Any = None,
        keep: Any = None,
        feature_priority: Any = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        missing: str = "error",
        numeric: Any = None,
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self._take_arguments(locals())

    def _family_for(self, y: Any) -> Family:
        return family_of_classes(len(np.unique(self._labels(y, len(y)))))

    def _labels(self, y: Any, rows: int) -> np.ndarray:
        return family_of_classes(2).check(y, rows)  # either family checks them alike

    def _response(self, y: Any, weights: np.ndarray, **row_data: Any) -> Response:
        y = self._labels(y, len(weights))
        weights = weights * self._class_weights(y, weights)
        self.classes_ = np.unique(y[weights > 0])
        return self._family.response(y, weights, intercept=self.fit_intercept, **row_data)

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
        if self.class_weight is None:
            return 1.0
        used = weights > 0
        labels, codes = np.unique(y[used], return_inverse=True)
        by_class = compute_class_weight(
            self.class_weight, classes=labels, y=y[used], sample_weight=weights[used]
        )
        if not (np.isfinite(by_class).all() and by_class.min() >= 0):
            raise ValueError(f"class_weight must be finite and not negative; got {self.class_weight!r}.")
        by_row = np.zeros(len(y))
        by_row[used] = by_class[codes]
        return by_row

    def _output_names(self) -> list[str]:
        return list(map(str, self.classes_))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Accuracy."""
        predicted = self.predict(X, offset)
        y, weights = self._truth(X, y, sample_weight, len(predicted))
        return float(accuracy_score(y, predicted, sample_weight=weights))
