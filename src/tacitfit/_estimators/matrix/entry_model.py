"""The half of MatrixCompleter that works on entries: a list of them to fit, and ids to ask about."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.utils.validation import check_is_fitted

from tacitfit._checks import check_count, check_share
from tacitfit._estimators.matrix.base import MatrixEstimator
from tacitfit._estimators.matrix.below import Below
from tacitfit._estimators.matrix.diagnostics import outliers_text
from tacitfit._estimators.matrix.entries import as_ids, check_lengths, positions, read_entries
from tacitfit._estimators.matrix.error_table import error_table, expected_errors
from tacitfit._estimators.matrix.layout import Layout
from tacitfit._estimators.matrix.recommending import popularity_bonuses, top_lists
from tacitfit._estimators.matrix.refusals import asks_for_order, check_arguments
from tacitfit._lowrank.completion.units import Choice
from tacitfit._lowrank.filling.filler import Filler
from tacitfit._lowrank.filling.low_rank import CompletionSettings, LowRankFit
from tacitfit._lowrank.filling.table_fit import Job, fit_cells
from tacitfit._lowrank.filling.valid_values import ValidValues
from tacitfit._lowrank.predict.completed import factors_in_units
from tacitfit._notes import option
from tacitfit._operators.pools import ThreadPool
from tacitfit._threads import worker_threads


class EntryModel(MatrixEstimator):
    offsets: bool
    standardize: Choice
    clip: Choice
    robust: Choice
    n_jobs: int | None
    device: Any
    _filler: Filler
    _layout: Layout
    _below: Below | None
    _diagnostics: list[str]
    _saved = (
        *MatrixEstimator._saved,
        "row_ids_",
        "column_ids_",
        "_seen",
        "_filler",
        "_layout",
        "_below",
        "_diagnostics",
    )

    def fit_entries(self, rows: Any, columns: Any = None, values: Any = None, weights: Any = None) -> Self:
        """Fit a list of entries, such as users, items and ratings. Ids are any labels.

        Pass three lists, or one DataFrame of three columns. The partitions of a Dask DataFrame stay on the
        workers of the current Client. A pair given more than once counts once, with the weighted mean of
        its values. An entry whose value is NaN, or whose weight is 0, is left out.
        """
        with self._fitting_on_threads() as job:
            if asked := asks_for_order(self):
                raise ValueError(
                    f"{asked} needs a table with a row for each time, and not a list of entries."
                )
            cells, ids = read_entries([rows, columns, values, weights], job.pool, self.psd)
            fit = fit_cells(cells, job)
            self._keep_fit(Filler(fit.model, ValidValues.of(len(ids[1]))), fit.low_rank, ids)
            self._layout, self._below, self._diagnostics = Layout(), None, []
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        self._warn_of(fit.low_rank)
        return self

    def predict_entries(self, rows: Any, columns: Any, return_known: bool = False) -> Any:
        """Predict each (row, column) pair of ids. A single id goes with each of the other list.

        An unknown id stands for the average row or column, so its prediction comes from the offsets.
        With `return_known`, also return whether both ids of each pair had entries in the fit.
        """
        rows, columns = self._places(rows, columns)
        model = self._filler.model
        predictions = model.matrix.cells(rows, columns)
        if not return_known:
            return predictions
        return predictions, (model.row_counts[rows] > 0) & (model.column_counts[columns] > 0)

    def entry_intervals(
        self, rows: Any, columns: Any, coverage: float = 0.9
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `low` and `high` around `predict_entries`, which hold about `coverage` of new entries."""
        check_share(coverage=coverage)
        rows, columns = self._places(rows, columns)
        model = self._filler.model
        widths = model.measured_errors().entry_half_widths(model.row_counts[rows], columns, coverage)
        low, high = (
            model.matrix.clipped(model.matrix.cells(rows, columns) + side * widths, columns)
            for side in (-1, 1)
        )
        return low, high

    def recommend(
        self, users: Any = None, n: int = 10, *, min_count: int = 3, popularity: float = 1.0
    ) -> pd.DataFrame:
        """List each user's `n` best items among those they have no entry for. Users are rows.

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
        users, model = as_ids("users", self.row_ids_ if users is None else users), self._filler.model
        error = self._tuning_rmse or math.sqrt(self.path_.train_loss[-1])
        bonuses = popularity_bonuses(model, error, popularity, min_count)
        with worker_threads(self.n_jobs) as workers:
            lists = top_lists(model, positions(self.row_ids_, users), self._seen, bonuses, n, workers)
        return pd.DataFrame(lists | {"user": users[lists["user"]], "item": self.column_ids_[lists["item"]]})

    @property
    def row_factors_(self) -> np.ndarray:
        return self._filler.model.matrix.low_rank_part()[0]

    @property
    def column_factors_(self) -> np.ndarray:
        return self._filler.model.matrix.low_rank_part()[1]

    @property
    def outliers_(self) -> pd.DataFrame:
        cells, expected = self._filler.outliers()
        places = {"row": self.row_ids_[cells.rows], "column": self.column_ids_[cells.columns]}
        return pd.DataFrame(places | {"observed": cells.values, "expected": expected})

    @property
    def hole_errors_(self) -> pd.DataFrame:
        return error_table(self._filler, self.column_ids_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_filler")

    @contextmanager
    def _fitting_on_threads(self) -> Iterator[Job]:
        tuning = self._settings()
        check_arguments(self)
        settings = CompletionSettings(
            tuning, self.psd, self.offsets, self.standardize, self.clip, self.robust, self.device
        )
        # torch spreads its own work over the cores, and threads on top of that would oversubscribe them.
        with (
            self._fitting() as meter,
            worker_threads(self.n_jobs if self.device is None else None) as workers,
        ):
            yield Job(settings, ThreadPool(workers), meter)

    def _keep_fit(self, filler: Filler, low_rank: LowRankFit, ids: list[np.ndarray]) -> None:
        self._keep(low_rank.fit, low_rank.units.unit, partial(factors_in_units, units=low_rank.units))
        self.row_ids_, self.column_ids_ = ids
        self._filler, self._seen = filler, low_rank.data.entries.pattern(len(ids[1]))

    def _warn_of(self, low_rank: LowRankFit) -> None:
        """Called straight from a public method, so that a warning names the user's line."""
        self._warn_if_cut_short(low_rank.fit, stacklevel=4)
        for text in self._outlier_notes():
            warnings.warn(text, stacklevel=3)

    def _outlier_notes(self) -> list[str]:
        cells = self._filler.outliers()[0]
        if not len(cells):
            return []
        text = outliers_text(self.row_ids_[cells.rows], self.column_ids_[cells.columns], cells.values)
        return [
            f"{text} {option('outliers_ lists them, and robust=False', '--robust no')} trusts every cell."
        ]

    def _places(self, rows: Any, columns: Any) -> tuple[np.ndarray, ...]:
        check_is_fitted(self)
        row_ids, column_ids = as_ids("rows", rows), as_ids("columns", columns)
        if is_list_like(rows) and is_list_like(columns):
            check_lengths(rows=row_ids, columns=column_ids)
        return np.broadcast_arrays(positions(self.row_ids_, row_ids), positions(self.column_ids_, column_ids))

    def _sizes(self) -> dict[str, Any]:
        return {
            "rows": len(self.row_ids_),
            "columns": len(self._filler.valid.groups),
            "entries": self._seen.nnz,
        }

    def _error_facts(self) -> dict[str, float]:
        return expected_errors(self._filler) if hasattr(self, "n_features_in_") else {}

    def _notes(self) -> list[str]:
        notes = [*self._diagnostics, *self._outlier_notes()]
        if self._filler.model.second_pass:
            notes.append(
                "transform adds a second pass, which also uses the ties among this narrow table's columns."
            )
        if self._error_facts():
            notes.append("The RMSE is from held-out cells in the patterns of the holes.")
        elif np.ptp(self._filler.model.matrix.scales):
            notes.append("The columns were rescaled, so the tuning RMSE is on their common scale.")
        return notes
