"""Sparse regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from tacitfit._estimators.sparse_base import SparseEstimator
from tacitfit._families import family_named
from tacitfit._families.family import Response


class SparseRegressor(RegressorMixin, SparseEstimator):
    """A sparse linear model with no penalty to tune: gradient flow from a small start, stopped early.

    Parameters
    ----------
    family : "gaussian", "poisson" (counts, with a log link) or "huber" (resists outliers in y).
        A y of several columns gives one model for each, on a shared support.
    depth, init_scale : N in `w = u^N - v^N`, and a weight's size at the start. "auto" climbs a ladder
        from the sparsest choice to `init_scale=inf`, which is dense and acts like ridge.
    stop : "best" (least held-out loss), "1se" (the earliest time within a standard error of it), or a time.
    cv : a number of folds, a splitter, or (train, test) index pairs.
    average : 0 is the flow's last point, which is unshrunk; 1 is its running average, which is shrunk.
    max_features : the most columns to use. Setting it rules out a dense model.
    feature_groups : a label for each column. Columns with one label wake together.
    keep : names, indices or a mask of columns that are always in and never shrunk.
    positive : allow no negative weight, other than in `keep`.
    fit_intercept, standardize : centre the columns, and scale them, inside each fold.
    n_jobs : threads; None is one and -1 is all.
    device : "cuda" or "cpu" makes the passes over X with torch.
    random_state : shuffles the folds.
    verbose : show progress on stderr.

    Attributes
    ----------
    coef_, intercept_ : on the scale of the columns as given.
    support_ : a mask of the columns that have a weight.
    selection_frequency_ : the share of folds in which each column has a weight at the chosen stop.
    depth_, init_scale_, average_, stop_time_ : what was chosen.
    path_ : the `Path` of the chosen run.
    """

    def __init__(
        self,
        *,
        family: str = "gaussian",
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
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self._take_arguments(locals())

    def _response(self, y: Any, weights: np.ndarray, offset: Any) -> Response:
        family = family_named(self.family, "numbers")
        return family.response(y, weights, intercept=self.fit_intercept, offset=offset)

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The predicted target; for counts, their mean."""
        predictor = self._linear(X, offset)
        predictor = family_named(self._facts["family"]).mean(predictor)
        return predictor[:, 0] if self.coef_.ndim == 1 else predictor

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared."""
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.family != "poisson"  # that tag promises negative targets too
        tags.target_tags.positive_only = self.family == "poisson"
        return tags
