"""Sparse Cox regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from tacitfit._estimators.sparse_base import SparseEstimator
from tacitfit._families import family_named
from tacitfit._families.family import Response
from tacitfit._families.rows import row_weights
from tacitfit._families.survival import Baselines
from tacitfit._sparse.tuning.fitted import Fitted


class SparseCox(SparseEstimator):
    """A sparse proportional hazards model for right-censored times, with no penalty to tune.

    `y` is two columns, time and event (1, or 0 if censored), or scikit-survival's structured array.
    Tied times are treated by Breslow's method. The arguments and attributes are those of
    `SparseRegressor`, without `family` and `fit_intercept`, and with this one.

    Attributes
    ----------
    event_times_ : the distinct times of the events that the model was fitted on.
    """

    _saved: ClassVar[tuple[str, ...]] = (*SparseEstimator._saved, "event_times_", "_log_hazard")

    def __init__(
        self,
        *,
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
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self._take_arguments(locals())

    def _response(self, y: Any, weights: np.ndarray, offset: Any) -> Response:
        return family_named("cox").response(y, weights, offset=offset)

    def _finish(self, response: Response, fitted: Fitted) -> None:
        baselines = Baselines.of(response, fitted.predictor[:, 0])
        self.event_times_, self._log_hazard = baselines.times[1:], baselines.log_hazard[1:]

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The log of the relative risk, `X @ coef_`. Higher means an earlier event."""
        return self._linear(X, offset)[:, 0]

    def predict_survival(self, X: Any, times: Any = None, offset: Any = None) -> np.ndarray:
        """Each row's chance of no event up to each of `times`, which default to `event_times_`."""
        log_risk = self.predict(X, offset)
        times = self.event_times_ if times is None else np.ravel(times)
        passed = np.searchsorted(
            self.event_times_, check_array(times, ensure_2d=False, input_name="times"), "right"
        )
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_risk[:, None] + np.append(-np.inf, self._log_hazard)[passed]))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Harrell's concordance: the share of comparable pairs that the risks put in the right order."""
        log_risk = self.predict(X, offset)
        cox, weights = family_named("cox"), row_weights(sample_weight, len(log_risk))
        return cox.scores(cox.check(y, len(log_risk)), log_risk, weights)["concordance"]
