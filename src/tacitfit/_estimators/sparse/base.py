"""What the three sparse estimators share."""

import warnings
from collections.abc import Mapping, Set
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tacitfit._estimators.notebook import ShowsSummary
from tacitfit._estimators.rollback import rolling_back
from tacitfit._estimators.saving import Saveable
from tacitfit._estimators.sparse import arguments as checking
from tacitfit._estimators.sparse.curves.hint import bending_features
from tacitfit._estimators.sparse.curves.search import fit_curves
from tacitfit._estimators.sparse.curves.tables import contributions_table, terms_table
from tacitfit._estimators.sparse.diagnosing import diagnose
from tacitfit._estimators.sparse.predictors import LinearPredictor
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.preparing import prepared_for
from tacitfit._estimators.sparse.separation import separation_notes
from tacitfit._estimators.sparse.summary import summarize, weights_table
from tacitfit._estimators.sparse.training_range import TrainingRange
from tacitfit._estimators.summary import Summary
from tacitfit._families.family import Family, Response
from tacitfit._families.rows import row_weights
from tacitfit._features.gaps import Encoded
from tacitfit._features.joined import lined_up
from tacitfit._features.targets import without_coded_rows
from tacitfit._flow.folds import cv_from_tree, cv_to_tree
from tacitfit._sparse.tuning.fitted import Fitted


class SparseEstimator(LinearPredictor, ShowsSummary, Saveable, BaseEstimator):
    _saved: ClassVar[tuple[str, ...]] = (
        "coef_",
        "intercept_",
        "support_",
        "selection_frequency_",
        "depth_",
        "init_scale_",
        "average_",
        "stop_time_",
        "_facts",
        "_members",
        "_range",
        "_encoder",
        "_diagnostics",
        "_curves",
    )
    # With metadata routing on, these reach the inner folds and the score with no request from the user.
    __metadata_request__fit: ClassVar = {"offset": True, "groups": True, "times": True}
    __metadata_request__score: ClassVar = {"offset": True}

    penalty = "l1"
    """There is none. `SelectFromModel` reads this as "zeros are exact", and keeps every other column."""

    curves: Any
    interactions: Any
    cv: Any
    stop: float | str
    missing: Any
    numeric: Any
    keep: Any
    positive: bool
    standardize: bool
    device: Any
    random_state: Any
    verbose: bool | int

    def _take_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchecked, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _family_for(self, y: Any) -> Family:
        """Return the family that a fit on y would use."""
        return self._family

    def _response(self, y: Any, weights: np.ndarray, **row_data: Any) -> Response:
        raise NotImplementedError

    def _finish(self, prepared: Prepared, fitted: Fitted) -> None:
        """Record what only this estimator needs."""

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        *,
        times: Any = None,
    ) -> Self:
        """Fit, choosing the model by held-out loss.

        `offset` is added to the linear predictor. Rows with the same label in `groups` stay in one fold, and
        with `times` every fold is predicted from earlier rows. With neither, the data are tested for both.
        """
        return self._fit(X, y, sample_weight=sample_weight, offset=offset, groups=groups, times=times)

    def _fit(self, X: Any, y: Any, **row_data: Any) -> Self:
        with rolling_back(self):
            plan = checking.plan(self)
            with self._prepared(X, y, **row_data) as prepared:
                fitted, self._curves = (
                    fit_curves(prepared, *plan) if prepared.curves else (prepared.fit(*plan), None)
                )
                self._store(prepared, fitted, has_offset=row_data["offset"] is not None)
                self._finish(prepared, fitted)
            for remark in (*self._facts["notes"], *self._diagnostics):
                warnings.warn(str(remark), stacklevel=3)
            if fitted.cut_short:
                reason = fitted.path.stop_reason
                warnings.warn(f"The fit may have stopped too early: {reason}.", ConvergenceWarning, 3)
        return self

    def _prepared(self, X: Any, y: Any, **row_data: Any) -> AbstractContextManager[Prepared]:
        return prepared_for(self, X, y, **row_data)

    def _store(self, prepared: Prepared, fitted: Fitted, *, has_offset: bool) -> None:
        response, family = prepared.response, prepared.response.family
        path, rows = fitted.path, np.flatnonzero(response.weights)
        self.path_, self._origin = path, None
        self.coef_ = fitted.coef.reshape(*response.shape, -1)
        self.intercept_ = fitted.intercept if response.shape else float(fitted.intercept[0])
        self.support_ = np.asarray(fitted.coef.any(axis=0))
        for axis in (axis for term in self._curves or () for axis in term.axes):
            self.support_[slice(*axis.features)] = True
        self.selection_frequency_ = fitted.frequency
        self.depth_, self.init_scale_ = fitted.candidate.depth, fitted.candidate.start
        self.average_, self.stop_time_ = fitted.average, float(path.times[path.best_index])
        self._members, self._diagnostics = fitted.members, diagnose(prepared, fitted)
        self._range = TrainingRange.of(prepared.design, rows, fitted.coef, fitted.effects, fitted.predictor)
        self._facts: dict[str, Any] = family.facts(response) | {
            "rows": len(rows),
            "folds": fitted.folds,
            "sampling": prepared.sampling.description,
            "loss": family.words.loss,
            "family": family.name,
            "kept": prepared.layout.kept,
            "offset": has_offset,
            "effects": fitted.effects,
            "tuning_loss": fitted.held_loss,
            "suggests_ensemble": fitted.could_spread,
            "suggests_curves": bending_features(prepared, fitted),
            "notes": family.notes(response, fitted.folds) + separation_notes(prepared, fitted),
        }

    def _truth(self, X: Any, y: Any, sample_weight: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Check the y and weights that `score` was given, as in a fit."""
        weights = row_weights(lined_up(X, sample_weight, "sample_weight"), rows)
        y, weights = without_coded_rows(X, lined_up(X, y, "y"), weights, self.missing, self.numeric)
        return self._family.check(y, rows), weights

    @property
    def ensemble_(self) -> pd.DataFrame:
        """The stacked runs, and the share of each."""
        return pd.DataFrame(self._members)

    def summary(self) -> Summary:
        """Describe the fitted model in words, with its columns from the strongest down."""
        check_is_fitted(self)
        return summarize(self)

    def coef_table(self) -> pd.DataFrame:
        """Return a row for each term that has a weight: the kept ones, and then from the strongest down.

        It has the term's `column`, the `reference` level that a category is compared with, the `weight`,
        the odds, rate, mean or hazard ratio if the family has one, `kept`, and the share of `folds` that
        chose the term. Several classes or targets have a weight each. With curves, a term is a column or a
        pair, and has its `shape` in a word and its `importance`: its standard deviation over the rows.
        """
        check_is_fitted(self)
        return weights_table(self) if self._curves is None else terms_table(self)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Return what each term adds for each row. With `intercept_` they sum to the linear predictor.

        Several classes or targets make an outer level of the columns.
        """
        rows = self._new_rows(X, 0.0)
        return contributions_table(self, X, Encoded(rows.design, rows.gaps))

    def _output_names(self) -> list[str]:
        if self._origin and len(self._origin.targets) > 1:
            return list(self._origin.targets)
        return [str(output) for output in range(len(np.atleast_2d(self.coef_)))]

    def _check_whole(self, names: Set[str]) -> None:
        if self.coef_.dtype != float or not np.array_equal(
            np.atleast_2d(self.coef_).any(axis=0), self.support_
        ):
            raise ValueError("its weights do not fit its columns")
        super()._check_whole(names)

    def _arguments_to_save(self) -> dict[str, Any]:
        arguments = super()._arguments_to_save()
        for name in ("feature_groups", "keep", "feature_priority", "numeric", "curves"):
            if isinstance(value := arguments[name], Mapping):
                arguments[name] = dict(value)
            elif not (
                value is None or isinstance(value, str | Integral | np.bool_ | list | tuple | pd.Series)
            ):
                arguments[name] = np.asarray(list(value), object).tolist()
        if pd.api.types.is_list_like(self.interactions):
            arguments["interactions"] = [tuple(pair) for pair in self.interactions]
        return arguments | {"cv": cv_to_tree(arguments["cv"], self._facts["folds"])}

    @classmethod
    def _from_saved_arguments(cls, arguments: dict[str, Any]) -> Any:
        return cls(**arguments | {"cv": cv_from_tree(arguments["cv"])})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "fill"
        tags.target_tags.required = True
        return tags
