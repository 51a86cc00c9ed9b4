"""MatrixCompleter: an imputer for tables with holes, and a recommender for lists of ratings."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tacitfit._checks import check_count, check_share
from tacitfit._estimators.matrix.base import MatrixEstimator, check_switch
from tacitfit._estimators.matrix.entries import as_ids, check_lengths, positions, read_entries
from tacitfit._estimators.matrix.frames import GivenTable, numeric_features, record_for
from tacitfit._estimators.matrix.levels import LevelRule, learn_level_rules
from tacitfit._estimators.matrix.remarks import remarks_on_columns, remarks_without_order, wild_cells_warning
from tacitfit._estimators.matrix.tables import HoledTable, row_fingerprints
from tacitfit._flow.progress import Meter
from tacitfit._lowrank.completion.units import Choice
from tacitfit._lowrank.filling.hole_errors import HoleErrors
from tacitfit._lowrank.filling.low_rank import CompletionSettings
from tacitfit._lowrank.filling.shapes import Shape
from tacitfit._lowrank.filling.table_filler import ResistantFiller
from tacitfit._lowrank.filling.table_fit import DenseTable, TableFit, fit_cells, fit_table, surroundings
from tacitfit._lowrank.filling.time_order import TimeOrder
from tacitfit._lowrank.filling.wild import WildCells
from tacitfit._lowrank.predict.completed import Completed, factors_in_units
from tacitfit._lowrank.predict.ranking import best_columns
from tacitfit._lowrank.predict.rows import Filler
from tacitfit._lowrank.predict.second_pass import SecondPass
from tacitfit._memory import check_fits
from tacitfit._operators.entries import Block, CellParts, Cells
from tacitfit._operators.pools import ThreadPool
from tacitfit._operators.torch_device import open_device
from tacitfit._threads import worker_threads

# A weight on popularity that orders equal predictions, and leaves their scores as they are.
_TIE_BREAK = 1e-9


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
    clip : keep predictions within the observed range. "auto" does so at an end where values pile up,
        and keeps a column that is never negative from going below zero.
    ordered : the rows are consecutive times, so a hole is also filled from the rows around it. An index of
        dates, periods or durations gives the rows' times, in any order; "index" takes one of numbers too.
    max_gap : with `ordered`, a gap of more than this many steps is left empty.
    robust : leave wild cells out of the fit, and warn. "auto" does so for cells that are clearly wild, True
        also for doubtful ones, and False for none. They are never changed in the output.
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
    outliers_ : the wild cells, as a DataFrame of row, column, observed and expected.
    hole_errors_ : the RMSE on the held-out cells, for each column of numbers and each shape of hole.
    """

    _second_pass: dict[str, Any]
    _wild: WildCells | None
    _time_order: TimeOrder | None
    _hole_errors: HoleErrors | None
    _remarks: list[str]
    _level_rules: list[LevelRule]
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
            "_wild",
            "_time_order",
            "_hole_errors",
            "_remarks",
            "_level_rules",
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
        ordered: bool | Literal["index"] = False,
        max_gap: int | None = None,
        robust: Choice = "auto",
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
        self.max_gap = max_gap
        self.robust = robust
        self.validation_fraction = validation_fraction
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: None = None, weights: Any = None) -> Self:
        """Fit a table in which NaN is a hole, or a sparse matrix in which a cell not stored is one.

        A DataFrame's text, boolean and categorical columns are learned from too, but not its ids, dates
        and free text. `weights` has a weight for each cell, and `y` is ignored.
        """
        with self._fitting_on_threads() as (settings, pool, meter):
            self._record = record_for(X)
            given = GivenTable.read(X, self._record, self.ordered, self)
            validate_data(self, X, reset=True, skip_check_array=True)
            self._check_table(given, weights)
            table, ids = given.table, given.ids
            weights, spans = table.cell_weights(weights), table.spans(dense=False)
            cells = CellParts(pool, pool.keep(table.cells, [(span, weights) for span in spans]), table.shape)
            whole_rows = cells.parts if weights is None else map(table.cells, spans)
            self._fingerprints = np.concatenate(list(map(row_fingerprints, whole_rows, spans)))
            if table.is_sparse:
                self._keep_table_fit(fit := fit_cells(cells, settings, meter), ids)
            else:
                dense = DenseTable(table.values, given.owners, given.timeline() if self.ordered else None)
                fit = fit_table(dense, cells, settings, meter, is_weighted=weights is not None)
                self._keep_table_fit(fit, ids)
                self._remarks = remarks_on_columns(self._column_counts[:-1], ids[1])
                self._remarks += [] if self.ordered else remarks_without_order(table.values, ids[0])
                if self._record and not self.ordered:
                    self._level_rules = learn_level_rules(self._record, table.values, self._folded_in)
        self._warn_if_cut_short(fit.resistant.low_rank.fit)
        self._warn_of_wild_cells()
        return self

    def fit_entries(self, rows: Any, columns: Any = None, values: Any = None, weights: Any = None) -> Self:
        """Fit a list of entries, such as users, items and ratings. Ids are any labels.

        Pass three lists, or one DataFrame of three columns. The partitions of a Dask DataFrame stay on the
        workers of the current Client. A pair given more than once counts once, with the weighted mean of
        its values. An entry whose value is NaN, or whose weight is 0, is left out.
        """
        with self._fitting_on_threads() as (settings, pool, meter):
            if self.ordered:
                raise ValueError("ordered needs a table with a row for each time, and not a list of entries.")
            cells, ids = read_entries([rows, columns, values, weights], pool, self.psd)
            self._keep_table_fit(fit := fit_cells(cells, settings, meter), ids)
            self._fingerprints = np.empty(0, np.uint64)
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        self._warn_if_cut_short(fit.resistant.low_rank.fit)
        self._warn_of_wild_cells()
        return self

    def transform(self, X: Any) -> Any:
        """A dense copy of X with its holes filled and its observed cells untouched.

        It is an array, or a DataFrame if X has more than numbers and booleans. A row that was fitted gets
        the fit's values. Any other row gets its own factor, from an early-stopped flow with the columns'
        factors held fixed. Time order and a narrow table's second pass add what `predict_entries` lacks.
        """
        given = self._read(X)
        filled, wild = self._low_rank_fill(given)
        if self._time_order is not None:
            timeline, calm = given.timeline(self._time_order.step), given.table.values.astype(float)
            calm[wild.rows, wild.columns] = np.nan
            in_order = self._matrix.clipped(self._time_order.fill(calm, filled, timeline))
            np.copyto(filled, in_order, where=(holes := given.table.holes()))
            if self.max_gap is not None:
                filled[timeline.in_long_gaps(holes, self.max_gap)] = np.nan
        filled[wild.rows, wild.columns] = wild.values
        for rule in self._level_rules:
            rule.decide(filled)
        return given.decoded(filled)

    def transform_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """`low` and `high`, each like `transform(X)`, which hold about `coverage` of the holes' values.

        A width depends on the column, and on how much is known near the cell. An observed cell, and a
        category, is the same in both.
        """
        check_share(coverage=coverage)
        given, errors = self._read(X), self._measured_errors()
        filled, holes = self.transform(X), given.table.holes()
        timeline = None if self._time_order is None else given.timeline(self._time_order.step)
        widths = np.zeros(holes.shape)
        around = surroundings(holes, holes, errors.with_runs, timeline)
        widths[holes] = errors.half_widths(around, coverage)
        low, high = (given.shifted(filled, side * widths, self._matrix) for side in (-1, 1))
        return low, high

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
        if error == 0 or (self._matrix.lows == self._matrix.highs).all():
            warnings.warn(
                "No item's ratings differ, so taste is unknown: the lists favour the commonest items.",
                stacklevel=2,
            )
            error, popularity = 1.0, popularity or _TIE_BREAK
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

    @property
    def outliers_(self) -> pd.DataFrame:
        matrix, wild = self._matrix, self._wild or Cells.empty()
        places = {"row": self.row_ids_[wild.rows], "column": self.column_ids_[wild.columns]}
        return pd.DataFrame(
            places | {"observed": wild.values, "expected": matrix.cells(wild.rows, wild.columns)}
        )

    @property
    def hole_errors_(self) -> pd.DataFrame:
        numeric, errors = numeric_features(self._record, len(self.column_ids_)), self._hole_errors
        sizes = np.nan if errors is None else (errors.rmse * errors.spreads).T[numeric]
        return pd.DataFrame(sizes, self.column_ids_[numeric], [shape.words for shape in Shape])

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

    def _checked_settings(self) -> CompletionSettings:
        check_switch("offsets", self.offsets)
        for name in ("standardize", "clip", "robust"):
            check_switch(name, getattr(self, name), word="auto")
        check_switch("ordered", self.ordered, word="index")
        if self.device is not None:
            open_device(self.device)
        if self.max_gap is not None:
            check_count("max_gap", self.max_gap, 0)
        tuning = self._settings()
        for is_refused, message in (
            (self.max_gap is not None and not self.ordered, "max_gap needs ordered=True."),
            (self.ordered and self.psd, "ordered cannot go with psd=True, whose rows are not times."),
            (
                self.ordered and not isinstance(tuning.stop, str),
                "ordered needs held-out cells, not a time for stop.",
            ),
            (self.psd and self.robust not in ("auto", False), "robust=True cannot go with psd=True."),
        ):
            if is_refused:
                raise ValueError(message)
        return CompletionSettings(
            tuning, self.psd, self.offsets, self.standardize, self.clip, self.robust, self.device
        )

    def _check_table(self, given: GivenTable, weights: Any) -> None:
        shape, has_categories = given.table.shape, given.has_categories
        if self.psd and (shape[0] != shape[1] or has_categories):
            raise ValueError(f"psd=True needs a square matrix of numbers; got the shape {np.shape(given.X)}.")
        if weights is not None and (self.ordered or shape != np.shape(given.X)):
            raise ValueError("weights cannot go with ordered, or with a table that has text or categories.")

    @contextmanager
    def _fitting_on_threads(self) -> Iterator[tuple[CompletionSettings, ThreadPool, Meter]]:
        # torch spreads its own work over the cores, and threads on top of that would oversubscribe them.
        settings, n_jobs = self._checked_settings(), self.n_jobs if self.device is None else None
        with self._fitting() as meter, worker_threads(n_jobs) as workers:
            yield settings, ThreadPool(workers), meter

    def _measured_errors(self) -> HoleErrors:
        if self._hole_errors is None:
            raise ValueError(
                "Intervals come from held-out cells, and this model has none: it was given a time for stop "
                "or too few values, or was saved by an earlier version. Fit it again."
            )
        return self._hole_errors

    def _entry_intervals(self, rows: Any, columns: Any, coverage: float) -> list[np.ndarray]:
        """The low and the high ends around `predict_entries`."""
        rows, columns = (
            positions(self.row_ids_, as_ids("rows", rows)),
            positions(self.column_ids_, as_ids("columns", columns)),
        )
        widths = self._measured_errors().entry_half_widths(self._counts()[0][rows], columns, coverage)
        values = self._matrix.cells(rows, columns)
        return [self._matrix.clipped(values + side * widths, columns) for side in (-1, 1)]

    def _keep_table_fit(self, fit: TableFit, ids: list[np.ndarray]) -> None:
        low_rank = fit.resistant.low_rank
        units, entries = low_rank.units, low_rank.data.entries
        self._keep(low_rank.fit, units.unit, partial(factors_in_units, units=units))
        self.row_ids_, self.column_ids_ = ids
        self._arrays, self._fold_in_time = vars(low_rank.matrix), low_rank.fold_in_time
        self._seen, self._rescaled = entries.pattern(len(ids[1])), int(np.count_nonzero(units.scales != 1))
        self._column_counts = np.concatenate([*entries.fetch(-1, Block.counts), [0]])
        self._second_pass = vars(fit.second_pass) if fit.second_pass else {}
        self._wild, self._time_order, self._hole_errors = fit.resistant.to_keep(), fit.time_order, fit.errors
        self._remarks, self._level_rules = [], []

    def _warn_of_wild_cells(self) -> None:
        """Called straight from a public method, so that the warning names the user's line."""
        if self._wild and len(self._wild.rows):
            warnings.warn(self._wild_cells_remark(), stacklevel=3)

    def _wild_cells_remark(self) -> str:
        wild = self.outliers_
        remark = wild_cells_warning(*(wild[name].to_numpy() for name in ("row", "column", "observed")))
        return f"{remark} outliers_ lists them, and robust=False (or --robust no) trusts every cell."

    def _read(self, X: Any) -> GivenTable:
        check_is_fitted(self)
        X, has_names = self._with_checked_columns(X), hasattr(self, "feature_names_in_")
        if self._record is not None and not isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
            X = pd.DataFrame(X, columns=self.feature_names_in_ if has_names else None).infer_objects()
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
        given = GivenTable.read(
            X, self._record, self._time_order is not None and (self.ordered or True), self
        )
        if not isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
        check_fits(8 * math.prod(given.table.shape), "The filled matrix", "Use predict_entries or recommend.")
        return given

    def _low_rank_fill(self, given: GivenTable) -> tuple[np.ndarray, Cells]:
        """The table filled row by row, and its wild cells, which are filled too."""
        table = given.table
        filled, spans = np.empty(table.shape, table.values.dtype), table.spans(dense=True)
        with worker_threads(self.n_jobs) as workers:
            fingerprints = workers.map(lambda span: row_fingerprints(table.cells(span), span), spans)
            fitted = self._fitted_rows(np.concatenate(fingerprints))
            fill = ResistantFiller(self._filler(), self._wild, fitted).fill
            wild = Cells.joined(workers.map(lambda span: fill(table.cells(span), span, filled), spans))
        if len(new := wild.select(fitted[wild.rows] < 0)):
            warnings.warn(
                wild_cells_warning(given.ids[0][new.rows], self.column_ids_[new.columns], new.values),
                stacklevel=4,
            )
        return filled, wild

    def _filler(self) -> Filler:
        second_pass = SecondPass(**self._second_pass) if self._second_pass else None
        return Filler(self._matrix, self._counts()[0] > 0, self._fold_in_time, second_pass)

    def _folded_in(self, rows: np.ndarray) -> np.ndarray:
        """A few rows, filled as new ones."""
        filled, span = np.empty(rows.shape), slice(0, len(rows))
        fill = ResistantFiller(self._filler(), None, np.full(len(rows), -1)).fill
        fill(HoledTable(rows).cells(span), span, filled)
        return filled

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

    def _error_facts(self) -> dict[str, float]:
        if self._hole_errors is None or not hasattr(self, "n_features_in_"):
            return {}
        by_shape, overall = self._hole_errors.pooled(numeric_features(self._record, len(self.column_ids_)))
        facts = {} if overall is None else {"RMSE on the holes": overall}
        return facts | {
            f"RMSE on {shape.words}": size for shape, size in by_shape.items() if len(by_shape) > 1
        }

    def _notes(self) -> list[str]:
        notes = list(self._remarks)
        if self._wild and len(self._wild.rows):
            notes.append(self._wild_cells_remark())
        if self._rescaled:
            notes.append(
                f"{self._rescaled} columns were rescaled, so sizes and errors are on their common scale."
            )
        if self._second_pass:
            notes.append(
                "transform adds a second pass, which also uses the ties among this narrow table's columns."
            )
        if self._time_order:
            lags = ", ".join(map(str, self._time_order.dynamics.own.lags[1:]))
            notes.append(f"transform also uses the time order, with lags of {lags or 0} steps.")
        if self._error_facts():
            notes.append(
                "The RMSE on the holes is in the table's own units, from held-out cells of their shapes."
            )
        return notes
