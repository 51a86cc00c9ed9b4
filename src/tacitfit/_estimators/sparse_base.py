"""What the three sparse estimators share."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tacitfit._estimators import sparse_arguments
from tacitfit._estimators.notebook import ShowsSummary
from tacitfit._estimators.saving import Saveable
from tacitfit._estimators.sparse_summary import summarize
from tacitfit._estimators.summary import Summary
from tacitfit._families.family import Response
from tacitfit._families.rows import offsets, row_weights
from tacitfit._flow.folds import cv_from_tree, cv_to_tree, make_splits
from tacitfit._flow.progress import progress_meter
from tacitfit._operators.as_design import as_design, check_design
from tacitfit._operators.torch_device import to_numpy
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.ladder import Ladder, fit_problem
from tacitfit._sparse.tuning.run import Settings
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
    )

    cv: Any
    stop: float | str
    positive: bool
    standardize: bool
    n_jobs: int | None
    device: Any
    random_state: Any
    verbose: bool | int

    def _take_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchecked, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _response(self, y: Any, weights: np.ndarray, offset: Any) -> Response:
        raise NotImplementedError

    def _finish(self, response: Response, fitted: Fitted) -> None:
        """A family's chance to record more."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None) -> Self:
        """Fit, choosing the model by held-out loss.

        `offset` is added to the linear predictor. Rows with the same label in `groups` stay in one fold.
        """
        before = dict(self.__dict__)
        try:
            self._fit(X, y, sample_weight, offset, groups)
        except BaseException:  # a refused or interrupted fit leaves the last model whole
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any) -> None:
        ladder, settings = sparse_arguments.plan(self)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        self.__dict__.pop("_table", None)
        response = self._response(to_numpy(y), row_weights(sample_weight, X.shape[0]), offset)
        layout = sparse_arguments.column_layout(self, len(response.offset))
        speeds, balance = sparse_arguments.column_speeds(self, layout), response.balance
        labels = response.target[0] if balance is None else balance
        splits = make_splits(
            self.cv, labels, response.weights, strata=balance, groups=groups, random_state=self.random_state
        )
        if self.stop == "1se" and len(splits) < 2:
            raise ValueError('stop="1se" needs at least two folds to measure a standard error.')
        with worker_threads(self.n_jobs) as workers, progress_meter(self.verbose, "Fitting") as meter:
            design = as_design(X, workers, self.device)

            def fit(response: Response, ladder: Ladder, settings: Settings) -> Fitted:
                problem = SparseProblem(
                    design,
                    response,
                    layout,
                    splits,
                    standardize=self.standardize,
                    positive=self.positive,
                    speeds=speeds,
                )
                return fit_problem(problem, ladder, settings, meter)

            quick = Ladder(3, None, may_be_dense=False), Settings(np.array([0.0, 1.0]), "best", None)
            response = response.family.refined(response, lambda response: fit(response, *quick).predictor.T)
            fitted = fit(response, ladder, settings)
        self._store(fitted, response.shape)
        self._facts: dict[str, Any] = {
            "rows": int(np.count_nonzero(response.weights)),
            "folds": fitted.folds,
            "loss": response.family.words.loss,
            "family": response.family.name,
            "kept": layout.kept,
            "offset": offset is not None,
            "effects": fitted.effects,
        } | response.family.facts(response)
        self._finish(response, fitted)

    def _store(self, fitted: Fitted, shape: tuple[int, ...]) -> None:
        path = self.path_ = fitted.path
        self.coef_ = fitted.coef.reshape(*shape, -1)
        self.intercept_ = fitted.intercept if shape else float(fitted.intercept[0])
        self.support_ = fitted.coef.any(axis=0)
        self.selection_frequency_ = fitted.frequency
        self.depth_, self.init_scale_ = fitted.rung.depth, fitted.rung.start
        self.average_, self.stop_time_ = fitted.blend, float(path.times[path.best_index])
        if fitted.cut_short:
            warnings.warn(f"The fit may have stopped too early: {path.stop_reason}.", ConvergenceWarning, 4)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A fit's first pass over X looks for NaN, so only new rows are searched here."""
        if hasattr(X, "columns"):  # a wrong name explains more than what is under it
            validate_data(self, X, reset=reset, skip_check_array=True)
            return check_design(X, finite=not reset)
        return validate_data(self, check_design(X, finite=not reset), reset=reset, skip_check_array=True)

    def _linear(self, X: Any, offset: Any) -> np.ndarray:
        """The linear predictor, (rows, outputs)."""
        check_is_fitted(self)
        X, coef = self._checked(X, reset=False), np.atleast_2d(self.coef_)
        if offset is None and self._facts["offset"]:
            raise ValueError("This model was fitted with an offset, so pass offset= here too (0 for none).")
        with worker_threads(self.n_jobs) as workers:
            predictor = as_design(X, workers).multiply(coef.T) + self.intercept_
        if not np.isfinite(predictor).all():
            raise ValueError("Input X contains NaN or infinity.")
        return predictor + offsets(offset, X.shape[0], len(coef)).T

    def summary(self) -> Summary:
        """The fitted model in words, with its columns from the strongest down."""
        check_is_fitted(self)
        return summarize(self)

    def _output_names(self) -> list[str]:
        return [str(output) for output in range(len(np.atleast_2d(self.coef_)))]

    def _arguments_to_save(self) -> dict[str, Any]:
        arguments = super()._arguments_to_save()
        for name in ("feature_groups", "keep"):
            if not (arguments[name] is None or isinstance(arguments[name], str | Integral | list | tuple)):
                arguments[name] = np.asarray(list(arguments[name]), object).tolist()
        return arguments | {"cv": cv_to_tree(arguments["cv"], self._facts["folds"])}

    @classmethod
    def _from_saved_arguments(cls, arguments: dict[str, Any]) -> Any:
        return cls(**arguments | {"cv": cv_from_tree(arguments["cv"])})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
