"""What the three sparse estimators share."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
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
from tacitfit._estimators.sparse import arguments as sparse_arguments
from tacitfit._estimators.sparse.frame_doubts import doubts
from tacitfit._estimators.sparse.input import learn_input, new_input
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.separation import separation_notes
from tacitfit._estimators.sparse.summary import summarize, weights_table
from tacitfit._estimators.sparse.training_range import TrainingRange
from tacitfit._estimators.summary import Summary
from tacitfit._families.family import Family, Response
from tacitfit._families.rows import labelled, offsets, row_weights
from tacitfit._features.as_design import as_design
from tacitfit._features.joined import lined_up
from tacitfit._flow.folds import Split, cv_from_tree, cv_to_tree, make_splits
from tacitfit._flow.progress import progress_meter
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._threads import worker_threads


class SparseEstimator(ShowsSummary, Saveable, BaseEstimator):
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
    )
    # With metadata routing on, these reach the inner folds and the score with no request from the user.
    __metadata_request__fit: ClassVar = {"offset": True, "groups": True}
    __metadata_request__score: ClassVar = {"offset": True}

    penalty = "l1"
    """There is none. `SelectFromModel` reads this as "zeros are exact", and keeps every other column."""

    cv: Any
    stop: float | str
    missing: str
    positive: bool
    standardize: bool
    n_jobs: int | None
    device: Any
    random_state: Any
    verbose: bool | int

    def _take_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchecked, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    @property
    def _family(self) -> Family:
        """The one that the model was fitted with."""
        raise NotImplementedError

    def _family_for(self, y: Any) -> Family:
        """The one that a fit on y would use."""
        return self._family

    def _response(self, y: Any, weights: np.ndarray, **row_data: Any) -> Response:
        raise NotImplementedError

    def _finish(self, response: Response, fitted: Fitted) -> None:
        """An estimator's chance to record more."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None) -> Self:
        """Fit, choosing the model by held-out loss.

        `offset` is added to the linear predictor. Rows with the same label in `groups` stay in one fold.
        """
        return self._fit(X, y, sample_weight=sample_weight, offset=offset, groups=groups)

    def _fit(self, X: Any, y: Any, **row_data: Any) -> Self:
        with rolling_back(self):
            plan = sparse_arguments.plan(self)
            with self._prepared(X, y, **row_data) as prepared:
                fitted = prepared.fit(*plan)
                self._store(prepared, fitted, has_offset=row_data["offset"] is not None)
                has_own_folds = prepared.groups is not None or not isinstance(self.cv, Integral | None)
                notes = self._facts["notes"] + doubts(X, prepared, fitted, has_own_folds=has_own_folds)
            self._finish(prepared.response, fitted)
            for note in notes:
                warnings.warn(note, stacklevel=3)
            if fitted.cut_short:
                reason = fitted.path.stop_reason
                warnings.warn(f"The fit may have stopped too early: {reason}.", ConvergenceWarning, 3)
        return self

    @contextmanager
    def _prepared(self, X: Any, y: Any, **row_data: Any) -> Iterator[Prepared]:
        """Takes what `fit` takes, and sets the attributes that describe the input."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        sparse_arguments.check_switches(self)
        row_data = {name: lined_up(X, values, name) for name, values in ({"y": y} | row_data).items()}
        X, terms = learn_input(self, X)
        weights, groups = (
            row_weights(row_data.pop("sample_weight", None), X.shape[0]),
            row_data.pop("groups", None),
        )
        response = self._response(weights=weights, **row_data)
        layout = sparse_arguments.column_layout(self, terms, len(response.offset))
        priority = sparse_arguments.column_speeds(self, terms, layout)
        groups = None if groups is None else labelled(groups, "groups", len(weights))[0]
        splits = self._splits(response, groups)
        with worker_threads(self.n_jobs) as workers, progress_meter(self.verbose, "Fitting") as meter:
            design = as_design(X, workers, self.device)
            first = Prepared(
                design,
                response,
                terms,
                layout,
                priority,
                groups,
                splits,
                self.standardize,
                self.positive,
                meter,
            )
            response = response.family.refined(
                response, lambda each: replace(first, response=each).pilot().predictor.T
            )
            yield replace(first, response=response)

    def _splits(self, response: Response, groups: np.ndarray | None) -> list[Split]:
        balance = response.balance
        labels = response.target[0] if balance is None else balance
        splits = make_splits(
            self.cv, labels, response.weights, strata=balance, groups=groups, random_state=self.random_state
        )
        if self.stop == "1se" and len(splits) < 2:
            raise ValueError('stop="1se" needs at least two folds to measure a standard error.')
        return splits

    def _store(self, prepared: Prepared, fitted: Fitted, *, has_offset: bool) -> None:
        response, family = prepared.response, prepared.response.family
        path, rows = fitted.path, np.flatnonzero(response.weights)
        self.path_, self._origin = path, None
        self.coef_ = fitted.coef.reshape(*response.shape, -1)
        self.intercept_ = fitted.intercept if response.shape else float(fitted.intercept[0])
        self.support_ = fitted.coef.any(axis=0)
        self.selection_frequency_ = fitted.frequency
        self.depth_, self.init_scale_ = fitted.candidate.depth, fitted.candidate.start
        self.average_, self.stop_time_ = fitted.average, float(path.times[path.best_index])
        self._members = fitted.members
        self._range = TrainingRange.of(prepared.design, rows, fitted.coef, fitted.effects, fitted.predictor)
        self._facts: dict[str, Any] = family.facts(response) | {
            "rows": len(rows),
            "folds": fitted.folds,
            "loss": family.words.loss,
            "family": family.name,
            "kept": prepared.layout.kept,
            "offset": has_offset,
            "effects": fitted.effects,
            "tuning_loss": fitted.held_loss,
            "suggests_ensemble": fitted.could_spread,
            "notes": family.notes(response, fitted.folds) + separation_notes(prepared, fitted),
        }

    def _linear(self, X: Any, offset: Any) -> np.ndarray:
        """The linear predictor, (rows, outputs)."""
        check_is_fitted(self)
        if offset is None and self._facts["offset"]:
            raise needed_again("an offset", "offset= here too (0 for none)")
        offset, X, coef = lined_up(X, offset, "offset"), new_input(self, X), np.atleast_2d(self.coef_)
        with worker_threads(self.n_jobs) as workers:
            design = as_design(X, workers)
            predictor = design.multiply(coef.T) + self.intercept_
            if not np.isfinite(predictor).all():
                raise ValueError("Input X contains NaN or infinity.")
            if self._range:
                self._range.note_far_rows(design, coef, predictor, getattr(self, "feature_names_in_", None))
        return predictor + offsets(offset, X.shape[0], len(coef)).T

    def _truth(self, X: Any, y: Any, sample_weight: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """What `score` was given, checked as in a fit."""
        weights = row_weights(lined_up(X, sample_weight, "sample_weight"), rows)
        return self._family.check(lined_up(X, y, "y"), rows), weights

    @property
    def ensemble_(self) -> pd.DataFrame:
        """The runs that were averaged, and their shares."""
        return pd.DataFrame(self._members)

    def summary(self) -> Summary:
        """The fitted model in words, with its columns from the strongest down."""
        check_is_fitted(self)
        return summarize(self)

    def coef_table(self) -> pd.DataFrame:
        """A row for each term that has a weight: the kept ones, and then from the strongest down.

        It has the term's `column`, the `reference` level that a category is compared with, the `weight`,
        the odds, rate, mean or hazard ratio if the family has one, `kept`, and the share of `folds` that
        chose the term. Several classes or targets have a weight each.
        """
        check_is_fitted(self)
        return weights_table(self)

    def _output_names(self) -> list[str]:
        return [str(output) for output in range(len(np.atleast_2d(self.coef_)))]

    def _arguments_to_save(self) -> dict[str, Any]:
        arguments = super()._arguments_to_save()
        for name in ("feature_groups", "keep", "feature_priority"):
            if isinstance(value := arguments[name], Mapping):
                arguments[name] = dict(value)
            elif not (value is None or isinstance(value, str | Integral | list | tuple | pd.Series)):
                arguments[name] = np.asarray(list(value), object).tolist()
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


def needed_again(what: str, how: str) -> ValueError:
    return ValueError(
        f"This model was fitted with {what}, so pass {how}. "
        "tacitfit.evaluate passes it on. scikit-learn does so only with its default scoring, and after "
        "sklearn.set_config(enable_metadata_routing=True)."
    )
