"""Sparse Cox regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from tacitfit._estimators.sparse_arguments import offsets, per_row, row_weights
from tacitfit._estimators.sparse_base import SparseEstimator, Target
from tacitfit._sparse.responses import Response, Survival
from tacitfit._sparse.survival import concordance, log_baseline_hazard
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
        depth: int | str = "auto",
        init_scale: float | str = "auto",
        stop: float | str = "best",
        cv: Any = 5,
        average: float | str = "auto",
        max_features: int | None = None,
        feature_groups: Any = None,
        keep: Any = None,
        positive: bool = False,
        standardize: bool = True,
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self._take_arguments(locals())

    def _target(self, y: Any, weights: np.ndarray, offset: Any) -> Target:
        target = _times_and_events(y, len(weights))
        if not target[1] @ weights:
            raise ValueError("y has no events: every row is censored, so there is nothing to fit.")
        response = Survival(target, weights, offsets(offset, len(weights), 1), intercept=False)
        return Target(response, (), strata=target[1].astype(int))

    def _finish(self, response: Response, fitted: Fitted) -> None:
        log_risk = fitted.predictor[:, 0] + response.offset[0]
        times, events = response.target
        self.event_times_, self._log_hazard = log_baseline_hazard(times, events, log_risk, response.weights)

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
        times, events = _times_and_events(y, len(log_risk))
        return concordance(times, events, log_risk, row_weights(sample_weight, len(log_risk)))


def _times_and_events(y: Any, rows: int) -> np.ndarray:
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        # scikit-survival puts the event first.
        y = np.column_stack([y[name] for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")])
    values = per_row(y, "y", rows)
    if values.ndim != 2 or values.shape[1] != 2:
        raise ValueError(f"y must be two columns, time and event; got shape {values.shape}.")
    if not np.isin(values[:, 1], (0, 1)).all():
        raise ValueError(
            "The second column of y must be the event: 1 if it happened, 0 if the row is censored."
        )
    if values[:, 0].min() < 0:
        raise ValueError(f"The time in y is negative in row {np.argmin(values[:, 0])}.")
    return np.array(values.T, order="C")
