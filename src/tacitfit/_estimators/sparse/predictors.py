"""How fitted sparse models predict. The estimators inherit these, and `tacitfit predict` uses them alone.

For a table they load neither scikit-learn nor numba, which would take most of that command's time.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._estimators.sparse.calibration import Calibration
from tacitfit._estimators.sparse.training_range import TrainingRange
from tacitfit._families import family_named, family_of_classes
from tacitfit._families.classes import Multinomial
from tacitfit._families.family import Family
from tacitfit._families.rows import labelled, offsets, per_row
from tacitfit._families.survival import Baselines
from tacitfit._features.curves.terms import Term
from tacitfit._features.diagnostics import Diagnostic
from tacitfit._features.encoder import Encoder
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._features.inputs import new_input
from tacitfit._features.joined import lined_up
from tacitfit._features.matrix_columns import is_in_memory
from tacitfit._features.origin import TrainingFile
from tacitfit._notes import listing


@dataclass(frozen=True)
class NewRows:
    design: Any
    """A matrix in memory or a `Design`. `dense_columns` reads either."""
    gaps: Gaps
    predictor: np.ndarray
    """The linear predictor with its offset: (rows, outputs)."""


class LinearPredictor:
    coef_: np.ndarray
    intercept_: Any
    support_: np.ndarray
    n_jobs: int | None
    _encoder: Encoder
    _curves: list[Term] | None
    """With curves, these terms alone make the predictor, and `coef_` only describes them."""
    _origin: TrainingFile | None
    _diagnostics: list[Diagnostic]
    _range: TrainingRange | None
    _facts: dict[str, Any]

    @property
    def _family(self) -> Family:
        """The one that the model was fitted with."""
        raise NotImplementedError

    def _check_fitted(self) -> None:
        """One that stands alone came from a file, and so was fitted."""

    def _new_rows(self, X: Any, offset: Any) -> NewRows:
        self._check_fitted()
        if offset is None and self._facts["offset"]:
            raise needed_again("an offset", "offset= here too (0 for none)")
        offset, coef = lined_up(X, offset, "offset"), np.atleast_2d(self.coef_)
        encoded = new_input(self._encoder, X, self.support_)
        design, products = self._products(encoded.matrix, coef.T)
        predictor = products + self.intercept_ + self._encoder.average_effects(encoded.gaps, coef)
        if not np.isfinite(predictor).all():
            raise ValueError("Input X contains NaN or infinity.")
        if self._curves is not None:
            rows, predictor = Encoded(design, encoded.gaps), np.zeros_like(predictor) + self.intercept_
            for term in self._curves:
                predictor += term.effect(rows)
        if self._range:
            self._range.note_far_rows(design, coef, predictor, self._encoder.feature_names)
        return NewRows(design, encoded.gaps, predictor + offsets(offset, len(predictor), len(coef)).T)

    def _products(self, X: Any, weights: np.ndarray) -> tuple[Any, np.ndarray]:
        if sp.issparse(X) or (is_in_memory(X) and X.dtype == float):
            with np.errstate(invalid="ignore"):
                return X, X @ weights
        from tacitfit._features.as_design import as_design
        from tacitfit._threads import Workers, worker_threads

        with worker_threads(self.n_jobs) as workers:
            products = as_design(X, workers).multiply(weights)
        return as_design(X, Workers()), products  # the threads have ended

    def _linear(self, X: Any, offset: Any) -> np.ndarray:
        return self._new_rows(X, offset).predictor


class RegressionPredictor(LinearPredictor):
    _calibration: Calibration | None

    @property
    def _family(self) -> Family:
        return family_named(self._facts["family"])

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The predicted target; with a log link, its mean."""
        predictor = self._linear(X, offset)
        return self._family.mean(predictor[:, 0] if self.coef_.ndim == 1 else predictor)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, offset: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `low, high`: cross-conformal bounds that hold a share `coverage` of new rows' targets.

        They are wider where the held-out errors were larger, and for a missing cell or an unseen level.
        """
        rows, coef = self._new_rows(X, offset), np.atleast_2d(self.coef_)
        if self._calibration is None:
            raise ValueError("Intervals need a new fit: this model was saved before they were recorded.")
        low, high = self._calibration.interval(rows, self._family, self._encoder, coef, coverage)
        return (low[:, 0], high[:, 0]) if self.coef_.ndim == 1 else (low, high)


class ClassPredictor(LinearPredictor):
    classes_: np.ndarray

    @property
    def _family(self) -> Family:
        return family_of_classes(len(self.classes_))

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The log odds of the second of two classes, or otherwise each class's linear predictor."""
        predictor = self._linear(X, offset)
        return predictor[:, 0] if predictor.shape[1] == 1 else predictor

    def _logits(self, X: Any, offset: Any) -> np.ndarray:
        predictor = self._linear(X, offset)
        return cast(Multinomial, self._family).logits(predictor)

    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        logits = self._logits(X, offset)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """Each class's probability, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X, offset))

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The likeliest label."""
        likeliest = np.argmax(self._logits(X, offset), axis=1)
        return self.classes_[likeliest]


class SurvivalPredictor(LinearPredictor):
    event_times_: np.ndarray
    strata_: np.ndarray | None
    _baselines: Baselines

    @property
    def _family(self) -> Family:
        return family_named("cox")

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The log of the relative risk. Within a stratum, higher means an earlier event."""
        return self._linear(X, offset)[:, 0]

    def predict_survival(
        self, X: Any, times: Any = None, offset: Any = None, strata: Any = None
    ) -> np.ndarray:
        """Each row's chance of no event up to each of `times`, which default to `event_times_`.

        `strata` is a label for each row, or one for all. A row's columns are taken as fixed in time.
        Past the last follow-up nothing is known, and the chance is NaN.
        """
        log_risk = self.predict(X, offset)
        stratum = self._stratum_numbers(lined_up(X, strata, "strata"), len(log_risk))
        if times is None:
            return self._baselines.survival(log_risk, stratum, self.event_times_)
        times = per_row(np.ravel(times), "times", np.size(times))
        self._baselines.note_late_times(stratum, times)
        return self._baselines.survival(log_risk, stratum, times)

    def _stratum_numbers(self, strata: Any, rows: int) -> np.ndarray:
        if self.strata_ is None:
            if strata is not None:
                raise ValueError("This model was fitted without strata, so it has one baseline for all rows.")
            return np.zeros(rows, int)
        if strata is None:
            raise ValueError(f"This model was fitted with strata, so pass strata=: {listing(self.strata_)}.")
        codes, labels = labelled(strata, "strata", rows)
        numbers = pd.Index(self.strata_).get_indexer(pd.Index(labels))
        if (numbers < 0).any():
            raise ValueError(
                f"strata holds {listing(labels[numbers < 0])}, for which the model has no baseline. "
                f"It was fitted on {listing(self.strata_)}."
            )
        return numbers[codes]


def needed_again(what: str, how: str) -> ValueError:
    return ValueError(
        f"This model was fitted with {what}, so pass {how}. "
        "tacitfit.evaluate passes it on. scikit-learn does so only with its default scoring, and after "
        "sklearn.set_config(enable_metadata_routing=True)."
    )
