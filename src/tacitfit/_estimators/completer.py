"""MatrixCompleter: an imputer for tables with holes, and a recommender for lists of ratings."""

import math
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import is_list_like
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tacitfit._checks import check_count
from tacitfit._estimators.matrix_base import MatrixEstimator, check_size, check_switch
from tacitfit._estimators.matrix_entries import as_ids, check_lengths, positions, read_entries
from tacitfit._estimators.matrix_tables import HoledTable, row_fingerprints, table_ids
from tacitfit._lowrank.completion.problem import CompletionData, CompletionOptions, holdout_for
from tacitfit._lowrank.completion.symmetric_units import choose_symmetric_units
from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.completion.units import Choice, MatrixUnits, choose_bounds, choose_units
from tacitfit._lowrank.predict.completed import Completed, factors_in_units
from tacitfit._lowrank.predict.filling import Filler
from tacitfit._lowrank.predict.fold_in import stopping_time
from tacitfit._lowrank.predict.ranking import best_columns
from tacitfit._lowrank.predict.second_pass import SecondPass, choose_second_pass, is_narrow
from tacitfit._lowrank.tuning.fitting import Fit, MatrixSettings
from tacitfit._operators.entries import Block, Cells, GroupedEntries
from tacitfit._operators.pools import Handle, Pool, ThreadPool
from tacitfit._operators.torch_device import open_device
from tacitfit._tables.memory import check_fits
from tacitfit._threads import Workers, worker_threads

# A step holds about six float32 copies of the factors.
_BYTES_PER_FACTOR_CELL = 24


class MatrixCompleter(OneToOneFeatureMixin, TransformerMixin, MatrixEstimator):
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
    clip : keep predictions within the observed range. "auto" does so at an end where values pile up.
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
    """

    _second_pass: dict[str, Any]
    _saved = (
        *MatrixEstimator._saved,
        *(
            "row_ids_",
            "column_ids_",
            "_arrays",
            "_seen",
            "_column_counts",
            "_fingerprints",
            "_second_pass",
            "_fold_in_time",
            "_rescaled",
        ),
    )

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
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, weights: Any = None) -> Self:
        """Fit a table in which NaN is a hole, or a sparse matrix in which a cell not stored is one.

        `weights` has a weight for each cell, and `y` is ignored.
        """
        settings, table = self._settings(), HoledTable.checked(self, X, reset=True)
        if self.psd and table.shape[0] != table.shape[1]:
            raise ValueError(f"psd=True needs a square matrix; got the shape {table.shape}.")
        weights, spans = table.cell_weights(weights), list(table.spans(dense=False))
        with self._threads() as workers:
            parts = workers.map(partial(table.cells, weights=weights), spans)
            whole_rows = parts if weights is None else map(table.cells, spans)
            fingerprints = np.concatenate(list(map(row_fingerprints, whole_rows, spans)))
            ids, is_sparse = table_ids(X, table.shape), sp.issparse(table.values)
            fit, units = self._fit_cells(ThreadPool(workers), parts, ids, settings, has_one_unit=is_sparse)
            # A rank, a stop or weights of the user's own describe the low-rank model alone.
            is_plain = self.max_rank is None and self.stop == "best" and weights is None
            if is_plain and is_narrow(table.shape) and not is_sparse and fit.best_index is not None:
                cells = units.reduced(Cells.joined(workers.map(table.cells, spans)))
                holdout = holdout_for(len(cells), settings.validation_fraction, settings.seed)
                if second_pass := choose_second_pass(cells, holdout, fit.rung.best_model, fit.model):
                    self._second_pass = vars(second_pass)
        self._fingerprints = fingerprints
        self._warn_if_cut_short(fit)
        return self

    def fit_entries(self, rows: Any, columns: Any = None, values: Any = None, weights: Any = None) -> Self:
        """Fit a list of entries, such as users, items and ratings. Ids are any labels.

        Pass three lists, or one DataFrame of three columns. The partitions of a Dask DataFrame stay on the
        workers of the current Client. A pair given more than once counts once, with the weighted mean of
        its values. An entry whose value is NaN, or whose weight is 0, is left out.
        """
        settings = self._settings()
        with self._threads() as workers:
            pool, parts, ids = read_entries([rows, columns, values, weights], ThreadPool(workers), self.psd)
            fit, _ = self._fit_cells(pool, parts, ids, settings, has_one_unit=True)
        self._fingerprints = np.empty(0, np.uint64)
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self._warn_if_cut_short(fit)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A dense copy of X with its holes filled and its observed cells untouched.

        A row that was fitted gets the fit's values. Any other row gets its own factor, from an
        early-stopped flow with the columns' factors held fixed. A narrow table may also get a second
        pass, which `predict_entries` does not have.
        """
        check_is_fitted(self)
        table = HoledTable.checked(self, self._with_checked_columns(X), reset=False)
        check_fits(8 * math.prod(table.shape), "The filled matrix", "Use predict_entries or recommend.")
        filled, spans = np.empty(table.shape, table.values.dtype), list(table.spans(dense=True))
        second_pass = SecondPass(**self._second_pass) if self._second_pass else None
        filler = Filler(self._matrix, self._counts()[0] > 0, self._fold_in_time, second_pass)

        def fill(span: slice) -> None:
            cells = table.cells(span)
            filled[span] = filler.rows(replace(cells, rows=cells.rows - span.start), fitted[span])

        with worker_threads(self.n_jobs) as workers:
            fingerprints = workers.map(lambda span: row_fingerprints(table.cells(span), span), spans)
            fitted = self._fitted_rows(np.concatenate(fingerprints))
            workers.map(fill, spans)
        return filled

    def predict_entries(self, rows: Any, columns: Any, return_known: bool = False) -> Any:
        """The prediction for each (row, column) pair of ids. A single id goes with each of the other list.

        An unknown id stands for the average row or column, so its prediction comes from the offsets.
        With `return_known`, also return whether both ids of each pair had entries in the fit.
        """
        check_is_fitted(self)
        row_ids, column_ids = as_ids("rows", rows), as_ids("columns", columns)
        if is_list_like(rows) and is_list_like(columns):
            check_lengths(rows=row_ids, columns=column_ids)
        rows, columns = np.broadcast_arrays(
            positions(self.row_ids_, row_ids), positions(self.column_ids_, column_ids)
        )
        predictions = self._matrix.cells(rows, columns)
        if not return_known:
            return predictions
        row_counts, column_counts = self._counts()
        return predictions, (row_counts[rows] > 0) & (column_counts[columns] > 0)

    def recommend(
        self, users: Any = None, n: int = 10, *, min_count: int = 3, popularity: float = 1.0
    ) -> pd.DataFrame:
        """Each user's `n` best items among those they have no entry for. Users are rows, items columns.

        Parameters
        ----------
        users : ids, or None for everyone. An unknown user gets the average user's list.
        min_count : only items with at least this many entries are offered, so a list can be short.
        popularity : how far to favour the items that people pick. An item's score is its prediction, less
            `popularity` times the tuning RMSE for each factor of e by which it has fewer entries than the
            commonest item. 0 ranks by the prediction alone.

        Returns
        -------
        A DataFrame with the columns user, rank (from 1), item, prediction and score.
        """
        check_is_fitted(self)
        check_count("n", n, 1)
        check_count("min_count", min_count, 1)
        if not (isinstance(popularity, Real) and math.isfinite(popularity)):
            raise ValueError(f"popularity must be a finite number; got {popularity!r}.")
        users = as_ids("users", self.row_ids_ if users is None else users)
        rows, counts = positions(self.row_ids_, users), self._counts()[1][:-1]
        if counts.max() < min_count:
            warnings.warn(f"No item has min_count={min_count} entries, so none is offered.", stacklevel=2)
        error = self._tuning_rmse or math.sqrt(self.path_.train_loss[-1])
        bonuses = popularity * error * np.log(np.maximum(counts, 1) / counts.max())
        bonuses[counts < min_count] = -np.inf
        with worker_threads(self.n_jobs) as workers:
            best = best_columns(self._matrix, rows, self._seen, bonuses, n, workers)
        owners, places = np.nonzero(best >= 0)
        items = best[owners, places]
        return pd.DataFrame(
            {
                "user": users[owners],
                "rank": places + 1,
                "item": self.column_ids_[items],
                "prediction": self._matrix.cells(rows[owners], items),
                "score": self._matrix.unclipped(rows[owners], items) + bonuses[items],
            }
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            return super().get_feature_names_out(input_features)
        return self.column_ids_.astype(object)

    @property
    def row_factors_(self) -> np.ndarray:
        return self._matrix.low_rank_part()[0]

    @property
    def column_factors_(self) -> np.ndarray:
        return self._matrix.low_rank_part()[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.psd is True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_arrays")

    @property
    def _matrix(self) -> Completed:
        return Completed(**self._arrays)

    def _settings(self) -> MatrixSettings:
        check_switch("offsets", self.offsets)
        check_switch("standardize", self.standardize, auto=True)
        check_switch("clip", self.clip, auto=True)
        if self.device is not None:
            open_device(self.device)
        return super()._settings()

    def _threads(self) -> AbstractContextManager[Workers]:
        # torch spreads its own work over the cores, and threads on top of that would oversubscribe them.
        return worker_threads(self.n_jobs if self.device is None else None)

    def _fit_cells(
        self,
        pool: Pool,
        parts: list[Handle],
        ids: list[np.ndarray],
        settings: MatrixSettings,
        has_one_unit: bool,
    ) -> tuple[Fit, MatrixUnits]:
        """`parts` is emptied, to free its memory for the fit."""
        if self.psd:
            parts[:] = pool.keep(Cells.mirrored, [(part,) for part in parts])
        shape = len(ids[0]), len(ids[1])
        width = min(settings.widest, *shape)
        check_fits(
            _BYTES_PER_FACTOR_CELL * sum(shape) * width,
            f"A {shape} matrix of rank {width}",
            "Lower max_rank.",
        )
        tally = reduce(add, pool.fetch(Tally.of, [(part, shape) for part in parts]))
        if tally.count == 0:
            raise ValueError("There are no observed entries: every value is missing or has a weight of 0.")
        check_size("the values", tally.magnitudes.max())
        offsets = self.offsets and not self.psd
        if self.psd:
            units = choose_symmetric_units(pool, parts, tally, self.standardize)
        else:
            standardize = False if self.standardize == "auto" and has_one_unit else self.standardize
            units = choose_units(tally, centre=offsets, standardize=standardize)
        shared = pool.share(units)
        parts[:] = pool.keep(MatrixUnits.reduced, [(shared, part) for part in parts])
        entries = GroupedEntries.grouped(
            pool, parts, [tally.row_counts, tally.counts][: 1 if self.psd else 2]
        )
        parts.clear()

        options = CompletionOptions(offsets=offsets, free_columns=units.by_column, device=self.device)
        data = CompletionData(entries, tally.count, options)
        fit = self._follow(data, settings, units.unit, partial(factors_in_units, units=units))
        # Clipping would make a positive semidefinite matrix indefinite.
        clip = False if self.psd and self.clip == "auto" else self.clip
        bounds = choose_bounds(tally, clip, by_column=units.by_column)
        self._arrays = vars(Completed.of(fit.model, units, bounds))
        self._fold_in_time = stopping_time(
            self.path_.train_loss[self.path_.best_index] / units.unit**2, fit.loss
        )
        self.row_ids_, self.column_ids_ = ids
        self._seen, self._rescaled = entries.pattern(shape[1]), int(np.count_nonzero(units.scales != 1))
        self._column_counts = np.concatenate([*entries.fetch(-1, Block.counts), [0]])
        self._second_pass = {}
        return fit, units

    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries of each row and of each column, each ending with the 0 of an unknown id."""
        return np.diff(self._seen.indptr), self._column_counts

    def _with_checked_columns(self, X: Any) -> Any:
        """After `fit_entries`, scikit-learn's own check knows nothing of the columns."""
        if hasattr(self, "n_features_in_"):
            return X
        is_frame, width = isinstance(X, pd.DataFrame), len(self.column_ids_)
        if np.shape(X)[1:] != (width,) or (is_frame and (X.columns != self.column_ids_).any()):
            raise ValueError(f"X must have the {width} columns of column_ids_, in that order.")
        return X.to_numpy(float, na_value=np.nan) if is_frame else X

    def _fitted_rows(self, fingerprints: np.ndarray) -> np.ndarray:
        """The position of each row among the fitted ones, or -1."""
        if np.array_equal(fingerprints, self._fingerprints):
            return np.arange(len(fingerprints))
        distinct, firsts = np.unique(self._fingerprints, return_index=True)
        return np.append(firsts, -1)[pd.Index(distinct).get_indexer(fingerprints)]

    def _sizes(self) -> dict[str, Any]:
        return {"rows": len(self.row_ids_), "columns": len(self.column_ids_), "entries": self._seen.nnz}

    def _notes(self) -> list[str]:
        rescaled = f"{self._rescaled} columns were rescaled, so sizes and errors are on their common scale."
        second_pass = (
            "transform adds a second pass, which also uses the ties among this narrow table's columns."
        )
        return [
            note
            for note, applies in ((rescaled, self._rescaled), (second_pass, self._second_pass))
            if applies
        ]
