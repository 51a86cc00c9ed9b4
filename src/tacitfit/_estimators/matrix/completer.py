"""MatrixCompleter: an imputer for tables with holes, and a recommender for lists of ratings."""

import math
import warnings
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from tacitfit._checks import check_count, check_share
from tacitfit._estimators.matrix.arrays import cell_weights
from tacitfit._estimators.matrix.below import Below
from tacitfit._estimators.matrix.diagnostics import diagnose, outliers_text
from tacitfit._estimators.matrix.entry_model import EntryModel
from tacitfit._estimators.matrix.layout import Given, Layout
from tacitfit._estimators.matrix.refusals import check_table, order_for
from tacitfit._lowrank.completion.units import Choice
from tacitfit._lowrank.filling.filler import Rows, fit_filler
from tacitfit._memory import check_fits
from tacitfit._threads import worker_threads


class MatrixCompleter(OneToOneFeatureMixin, TransformerMixin, EntryModel):
    """Fills in a matrix from some of its cells, with no rank and no penalty to choose.

    A cell is a row offset, plus a column offset, plus an entry of `U @ V.T`. The wide factors follow
    gradient flow from a small start, and held-out entries choose the start and the stop. The offsets are
    shrunk by empirical Bayes; the factors carry no penalty.

    Parameters
    ----------
    init_scale : "auto", or each starting singular value as a share of the matrix's norm (1e-30 to 1).
    stop : "best" averages the points of the path that do best on the held-out entries. "1se" takes the
        earliest point within a standard error of the best. A time needs a number for `init_scale`.
    max_rank : the most columns that the factors may have. None allows 128.
    psd : fit a positive semidefinite matrix `U @ U.T`, such as a kernel or a covariance, with no offsets.
        Rows and columns share their ids, and an entry also gives its mirror image.
    offsets : fit the row and column offsets.
    standardize : give each column its own centre and scale. "auto" does so for a table whose columns
        look to be in different units, and not for entries or a sparse matrix. With `psd` it scales rows and
        columns alike, as from a covariance to a correlation.
    clip : keep predictions within the observed range. "auto" does so at an end where values pile up,
        and keeps a column that is never negative from going below zero.
    ordered : also fill a hole from the rows around it in time. "auto" does so if a DataFrame has times, in
        its index or a column, and they help on held-out cells. True takes rows with no times as consecutive,
        "index" takes an index of any numbers, and False ignores all order.
    series : the column or index level, or a list of them, that tells stacked series apart. By default it is
        looked for where times repeat.
    max_gap : with `ordered`, a gap of more than this many steps is left empty.
    robust : leave outliers out of the fit, and warn. "auto" does so for clear ones, True also for doubtful
        ones, and False for none. They are never changed in the output.
    numeric : a DataFrame's columns, or True for all, that hold plain numbers: never ids, codes for missing
        such as -999, or a few codes that each fill must be one of.
    validation_fraction : the share of entries held out for tuning, up to 100,000. The final fit uses all.
    n_jobs : threads. None is one, and -1 is every core.
    device : None for the compiled kernel, or a torch device such as "cuda".
    random_state : for the held-out entries and the start.
    verbose : show progress on stderr.

    Attributes
    ----------
    singular_values_ : those of `U @ V.T`, largest first; in standard units if columns were standardized.
    rank_ : how many of them are above both 4% of the tuning error and 1e-4 of the data's spread.
    row_ids_, column_ids_ : the ids of the fitted rows and columns.
    row_factors_, column_factors_ : U and V, with a row for each id.
    init_scale_, stop_time_, path_ : the start that did best, its best time, and its run.
    outliers_ : a DataFrame of row, column, observed and expected.
    hole_errors_ : the RMSE on the held-out cells, for each column of numbers and each missingness pattern,
        and the number of those cells.
    """

    def __init__(
        self,
        *,
        init_scale: str | float = "auto",
        stop: str | float = "best",
        max_rank: int | None = None,
        psd: bool = False,
        offsets: bool = True,
        standardize: Choice = "auto",
        clip: Choice = "auto",
        ordered: bool | Literal["auto", "index"] = "auto",
        series: Any = None,
        max_gap: int | None = None,
        robust: Choice = "auto",
        numeric: Any = None,
        validation_fraction: float = 0.1,
        n_jobs: int | None = None,
        device: Any = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.init_scale = init_scale
        self.stop = stop
        self.max_rank = max_rank
        self.psd = psd
        self.offsets = offsets
        self.standardize = standardize
        self.clip = clip
        self.ordered = ordered
        self.series = series
        self.max_gap = max_gap
        self.robust = robust
        self.numeric = numeric
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, weights: Any = None, *, below: Any = None) -> Self:
        """Fit a table in which NaN is a hole, or a sparse matrix in which a cell not stored is one.

        A DataFrame's text, boolean and categorical columns are learned from too, but not its ids and free
        text. `weights` has a weight for each cell, and `y` is ignored.

        `below` holds detection limits, and broadcasts to X: a hole with a limit lies under it, and NaN is
        no limit. It may also map column names to limits, or be "min" for each column's least value.
        Later calls use the same limits unless they are given their own.
        """
        with self._fitting_on_threads() as job:
            given, valid = Layout.learn(X, order_for(self, weights), self.series, self.numeric, self.psd)
            validate_data(self, X, reset=True, skip_check_array=True)
            check_table(self, given, valid, weights, below)
            if weights is not None:
                job = job._replace(weights=cell_weights(weights, given.shape, given.table, given.sources))
            axis, limits = given.layout.axis, Below.read(below, given)
            rows = Rows(given.table, given.times, limits.at_holes(given, valid.is_number) if limits else None)
            filler, low_rank = fit_filler(
                rows, valid, job._replace(needs_order=bool(axis and axis.is_required))
            )
            self._keep_fit(filler, low_rank, given.ids)
            self._layout = given.layout if filler.uses_times else replace(given.layout, axis=None)
            self._below, self._diagnostics = limits, diagnose(given, rows, filler)
        self._warn_of(low_rank)
        return self

    def transform(self, X: Any, *, below: Any = None) -> Any:
        """Return a dense copy of X with its holes filled and its observed cells untouched.

        It is an array, or a DataFrame if X has more than numbers and booleans. A row that was fitted gets
        the fit's values. Any other row gets its own factor, from an early-stopped flow with the columns'
        factors held fixed. Time order and a narrow table's second pass add what `predict_entries` lacks.
        """
        given, rows = self._read(X, below)
        with worker_threads(self.n_jobs) as workers:
            filled, new = self._filler.fill(rows, workers)
        if len(new):
            warnings.warn(
                outliers_text(given.ids[0][new.rows], self.column_ids_[new.columns], new.values), stacklevel=3
            )
        return self._restored(given, rows, filled, self._outputs_frames())

    def transform_interval(self, X: Any, coverage: float = 0.9, *, below: Any = None) -> tuple[Any, Any]:
        """Return `low` and `high`, each like `transform(X)`, which hold about `coverage` of the holes.

        They are cross-conformal intervals, whose width depends on the column and on how much is known near
        the cell. An observed cell, and a category, is the same in both.
        """
        check_share(coverage=coverage)
        given, rows = self._read(X, below)
        with worker_threads(self.n_jobs) as workers:
            ends = self._filler.intervals(rows, coverage, workers)
        low, high = (self._restored(given, rows, end, self._outputs_frames()) for end in ends)
        if self._outputs_frames() and not isinstance(low, pd.DataFrame):
            low, high = (pd.DataFrame(end, columns=self.get_feature_names_out()) for end in (low, high))
        return low, high

    def sample(self, X: Any, n: int = 10, *, below: Any = None, random_state: Any = None) -> list[Any]:
        """Return `n` completed tables for multiple imputation: DataFrames if X is one, and else arrays.

        Each draws the holes anew, with the uncertainty of the model as well as of the cell. Analyse each
        table, and join the results with `tacitfit.pool`. `random_state` defaults to the estimator's.
        """
        check_count("n", n, 1)
        if self.psd:
            raise ValueError("sample cannot go with psd=True: a kernel's rows are not independent cases.")
        given, rows = self._read(X, below, copies=n)
        seed = check_random_state(self.random_state if random_state is None else random_state).randint(2**31)
        with worker_threads(None):
            tables = islice(self._filler.draws(rows, np.random.default_rng(seed)), n)
            return [self._restored(given, rows, table, wants_frame=True) for table in tables]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            return super().get_feature_names_out(input_features)
        return self.column_ids_.astype(object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.psd is True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _read(self, X: Any, below: Any = None, copies: int = 1) -> tuple[Given, Rows]:
        check_is_fitted(self)
        if not hasattr(
            self, "n_features_in_"
        ):  # after `fit_entries`, scikit-learn knows nothing of the columns
            width = len(self.column_ids_)
            if np.shape(X)[1:] != (width,) or (
                isinstance(X, pd.DataFrame) and (X.columns != self.column_ids_).any()
            ):
                raise ValueError(f"X must have the {width} columns of column_ids_, in that order.")
        elif isinstance(X, pd.DataFrame) or not self._layout.takes_arrays:
            validate_data(self, X, reset=False, skip_check_array=True)
        given = self._layout.read(X)
        if hasattr(self, "n_features_in_") and given.frame is None:
            validate_data(self, X, reset=False, skip_check_array=True)
        check_fits(
            8 * copies * math.prod(given.table.shape),
            "The filled matrix",
            "Use predict_entries or recommend.",
        )
        limits = Below.read(below, given, self._below)
        return given, Rows(
            given.table, given.times, limits.at_holes(given, self._filler.valid.is_number) if limits else None
        )

    def _restored(self, given: Given, rows: Rows, filled: np.ndarray, wants_frame: bool) -> Any:
        if self.max_gap is not None and rows.times is not None:
            is_left = rows.times.timeline(self._filler.step).in_long_gaps(rows.plain_holes(), self.max_gap)
            filled[is_left] = np.nan
        # Rounding could lift a fill over its limit.
        return given.restored(filled, self._filler.valid.keeps_integers and rows.limits is None, wants_frame)

    def _outputs_frames(self) -> bool:
        """scikit-learn would make the frame from an array, and so lose the columns' types."""
        chosen = getattr(self, "_sklearn_output_config", {})
        return chosen.get("transform", get_config()["transform_output"]) == "pandas"
