"""Sparse Cox regression."""

from typing import Any, ClassVar, Self

import numpy as np

from tacitfit._estimators.sparse.base import SparseEstimator
from tacitfit._estimators.sparse.predictors import SurvivalPredictor, needed_again
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families.family import Response
from tacitfit._families.survival import Baselines
from tacitfit._features.joined import lined_up
from tacitfit._sparse.tuning.fitted import Fitted


class SparseCox(SurvivalPredictor, SparseEstimator):
    """A sparse proportional hazards model, with no penalty to tune.

    `y` is two columns, time and event (1, or 0 if censored), or scikit-survival's structured array.
    For late entry, or columns that change with time, it is three: start, stop and event. A row is then
    at risk after its start, up to and including its stop. The arguments and attributes are those of
    `SparseRegressor`, without `family` and `fit_intercept`, and with these.

    Parameters
    ----------
    ties : "breslow" or "efron", which is the better where many events share a time.

    Attributes
    ----------
    event_times_ : the distinct times of the events that the model was fitted on.
    strata_ : the labels of the strata, sorted; None if there were none.
    """

    _saved: ClassVar[tuple[str, ...]] = (*SparseEstimator._saved, "event_times_", "strata_", "_baselines")
    __metadata_request__fit: ClassVar = {"strata": True}
    __metadata_request__score: ClassVar = {"strata": True}

    def __init__(
        self,
        *,
        ties: str = "breslow",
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
        standardize: bool = True,
        missing: str = "error",
        numeric: Any = None,
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self._take_arguments(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        strata: Any = None,
        *,
        times: Any = None,
    ) -> Self:
        """Fit, choosing the model by held-out loss.

        Each label in `strata` has a baseline hazard of its own. `offset` is added to the log risk. Rows with
        the same label in `groups`, such as those of one subject, stay in one fold. `times` are calendar times
        for the folds to follow, and not the times to the event.
        """
        _refuse_name(strata)
        return self._fit(
            X, y, sample_weight=sample_weight, offset=offset, groups=groups, strata=strata, times=times
        )

    def _response(self, y: Any, weights: np.ndarray, **row_data: Any) -> Response:
        return self._family.response(y, weights, ties=self.ties, **row_data)

    def _finish(self, prepared: Prepared, fitted: Fitted) -> None:
        response = prepared.response
        self.strata_ = response.extras["strata"]
        self._baselines = Baselines.of(response, fitted.predictor[:, 0])
        self.event_times_ = np.unique(self._baselines.times)[1:]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> float:
        """Harrell's concordance: the share of comparable pairs that the risks put in the right order.

        An event is compared with the rows of its stratum that were then at risk.
        """
        log_risk = self.predict(X, offset)
        if self.strata_ is None or not isinstance(strata, str) or strata not in self.strata_:
            _refuse_name(strata)
        if strata is None and self.strata_ is not None:
            raise needed_again("strata", "strata= here too (0 to compare all rows)")
        y, weights = self._truth(X, y, sample_weight, len(log_risk))
        score = self._family.scores(y, log_risk, weights, strata=lined_up(X, strata, "strata"))["concordance"]
        if np.isnan(score):
            raise ValueError("Concordance needs an event that some other row outlasts, and y has none.")
        return score


def _refuse_name(strata: Any) -> None:
    """Other libraries take a column's name, which here would put every row in one stratum."""
    if isinstance(strata, str):
        raise ValueError(f"strata takes a label for each row, not a name. Pass X.pop({strata!r}).")
