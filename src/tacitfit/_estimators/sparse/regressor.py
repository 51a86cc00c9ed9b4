"""Sparse regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from tacitfit._estimators.sparse.base import SparseEstimator
from tacitfit._estimators.sparse.calibration import Calibration
from tacitfit._estimators.sparse.predictors import RegressionPredictor
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families import family_named, family_names
from tacitfit._families.family import Family, Response
from tacitfit._sparse.tuning.fitted import Fitted


class SparseRegressor(RegressorMixin, RegressionPredictor, SparseEstimator):
    """A sparse linear model with no penalty to tune: gradient flow from a small start, stopped early.

    Parameters
    ----------
    family : "gaussian", "huber" (resists outliers in y), or with a log link "poisson" (counts) or "gamma"
        (positive amounts). A y of several columns gives one model for each, on a shared support.
    curves : True gives each column of numbers or dates a curve, if the data bend it; or a list of columns.
    interactions : the most pairs of columns to add, found from held-out residuals; or a list of pairs.
    ensemble : average several fits into one linear model, for the best prediction.
    depth, init_scale : N in `w = u^N - v^N`, and a weight's size at the start. "auto" gives a short list of
        columns, unless `init_scale=inf`, which is dense and acts like ridge, predicts clearly better.
    stop : "best" (least held-out loss), "1se" (the earliest time within a standard error of it), or a time.
    cv : a number of folds, which keep dependent rows together; or "shuffled", a splitter, or index pairs.
    average : 0 is the flow's last point, which is unshrunk; 1 is its running average, which is shrunk.
    max_features : the most columns to use. Setting it rules out a dense model.
    feature_groups : columns that are chosen together: lists of names, or a label for each column.
    keep : names, indices or a mask of columns that are always in and never shrunk.
    feature_priority : a number for each column, or a dict by name; the default is 1. A column with 2 is
        chosen on half the evidence, and one with 0 never.
    positive : allow no negative weight, other than in `keep`.
    fit_intercept, standardize : centre the columns, and scale them, inside each fold.
    missing : "error" refuses NaN in X, and "fill" fills it from the training rows. A usual code such
        as -999, far from the rest of its column, is a missing cell too.
    numeric : columns, or True for all and y, whose numbers are never taken for such codes, ids or counters.
    n_jobs : threads; None is one and -1 is all.
    device : "cuda" or "cpu" makes the passes over X with torch, and "dask" on the current Dask cluster.
    random_state : shuffles the folds.
    verbose : show progress on stderr.

    Attributes
    ----------
    coef_, intercept_ : on the scale of the columns as given. A DataFrame's text or categorical column has a
        weight for each level but its reference, and `feature_names_in_` names them all. With curves,
        `coef_` has each one's overall slope, and `contributions` has the terms that add to `intercept_`.
    support_ : a mask of the columns that have a weight.
    selection_frequency_ : the share of folds in which each column has a weight at the chosen stop.
        It is NaN for kept columns and in a dense model, where nothing was chosen.
    depth_, init_scale_, average_, stop_time_ : what was chosen; in an ensemble, for its largest member.
    ensemble_ : a table of the fits that were averaged, and their shares.
    path_ : the `Path` of the chosen run.
    """

    _saved: ClassVar[tuple[str, ...]] = (*SparseEstimator._saved, "_calibration")

    def __init__(
        self,
        *,
        family: str = "gaussian",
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
        return family_named(self.family, "numbers")

    def _response(self, y: Any, weights: np.ndarray, **row_data: Any) -> Response:
        return self._family_for(y).response(y, weights, intercept=self.fit_intercept, **row_data)

    def _finish(self, prepared: Prepared, fitted: Fitted) -> None:
        self._calibration = Calibration.of(prepared, fitted, self._curves)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R squared."""
        predicted = self.predict(X, offset)
        y, weights = self._truth(X, y, sample_weight, len(predicted))
        return float(r2_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_bounded = self.family in family_names("numbers") and family_named(self.family).least == 0
        tags.target_tags.multi_output = not is_bounded  # that tag promises negative targets too
        tags.target_tags.positive_only = is_bounded
        return tags
