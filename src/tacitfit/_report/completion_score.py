"""Scores from cells that the tuning never saw: the whole fit is repeated without a tenth of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tacitfit._estimators.matrix.error_table import shares_a_unit
from tacitfit._families.scores import number_scores
from tacitfit._lowrank.filling.dense_table import DenseTable
from tacitfit._notes import gathered_notes
from tacitfit._report.score import Score

_HIDDEN_SHARE = 0.1
_LEAST_CELLS = 20


def entries_score(
    model: Any,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    fit: Callable[[Any, np.ndarray], Any],
) -> Score:
    """`fit` fits a model without the entries that a mask hides. Outliers are not scored."""
    is_hidden, outliers = _scattered(rows, columns, model.psd, model.random_state), model.outliers_
    if len(outliers):
        is_hidden &= ~pd.MultiIndex.from_arrays([rows, columns]).isin(
            pd.MultiIndex.from_frame(outliers[["row", "column"]])
        )
    with gathered_notes():  # the second fit's are not about the user's model
        predicted = fit(clone(model), is_hidden).predict_entries(rows[is_hidden], columns[is_hidden])
    return Score(
        _method(len(predicted)),
        number_scores(values[is_hidden], predicted, None),
        values[is_hidden],
        predicted,
    )


def table_score(model: Any, frame: pd.DataFrame, below: Any) -> Score:
    with gathered_notes():
        (given, rows), valid, outliers = (
            model._read(frame, below),
            model._filler.valid,
            model._filler.outliers()[0],
        )
        truth = given.table.values.astype(float)
        truth[outliers.rows, outliers.columns] = np.nan
        is_hidden = _like_holes(
            model, DenseTable(given.table.values, valid.owners, rows.times and rows.times.timeline())
        )
        is_hidden &= ~np.isnan(truth)
        rest, limits = frame.mask(given.like_x(is_hidden, False)), rows.limits
        second = clone(model).set_params(max_gap=None).set_output(transform="pandas")
        filled = second.fit_transform(rest, below=None if limits is None else given.like_x(limits, np.nan))
        guesses = model._read(filled)[0].table.values
    numbers, is_scored = pd.DataFrame(truth), is_hidden & valid.is_number
    observed, predicted, columns = truth[is_scored], guesses[is_scored], np.nonzero(is_scored)[1]
    # Pooled over columns of different sizes, R squared would reward knowing only their means.
    mean = numbers.mask(is_scored).mean().fillna(0).to_numpy()[columns]
    spread = numbers.std(ddof=0).replace(0, np.inf).to_numpy()[columns]
    actual, guess, measures = (observed - mean) / spread, (predicted - mean) / spread, {}
    if is_scored.any():
        measures["r2_within_columns"] = (
            1 - np.sum((actual - guess) ** 2) / np.sum(actual**2) if actual.any() else np.nan
        )
    if is_scored.any() and shares_a_unit(model._filler):
        measures |= {
            name: np.sqrt(np.mean((observed - each) ** 2))
            for name, each in (("rmse", predicted), ("baseline_rmse", mean))
        }
    levels = [
        (guesses[:, each] == truth[:, each]).all(axis=1)[is_hidden[:, each.start]]
        for each in valid.groups
        if not valid.is_number[each.start]
    ]
    if n_levels := sum(map(len, levels)):
        measures["category_accuracy"] = np.concatenate(levels).mean()
    method = _method(len(observed) + n_levels) + ("" if model.psd else ", in the patterns of the holes")
    return Score(method, measures, actual, guess, unit="standard deviations from the column's mean")


def _like_holes(model: Any, table: DenseTable) -> np.ndarray:
    is_hidden, seed = np.zeros_like(table.holes), model.random_state + 1
    rows, columns = np.nonzero(~table.holes)
    is_hidden[rows, columns] = _scattered(rows, table.owners[columns], model.psd, seed)
    alike = is_hidden if model.psd else table.hidden(table.pattern_shares, _HIDDEN_SHARE, seed)[0]
    return alike if alike.any() else is_hidden


def _method(count: int) -> str:
    return f"{count:,} known cells, hidden from a second fit and its tuning"


def _scattered(rows: np.ndarray, columns: np.ndarray, is_symmetric: bool, seed: int) -> np.ndarray:
    """A cell goes with its repeats and its mirror image, which would give it away."""
    ids, labels = pd.factorize(np.concatenate([rows, columns]))
    first, second = np.sort(ids.reshape(2, -1), axis=0) if is_symmetric else ids.reshape(2, -1)
    cell, cells = pd.factorize(first * len(labels) + second)
    if len(cells) < _LEAST_CELLS:
        raise ValueError(
            f"--report needs {_LEAST_CELLS} known cells to hide some, and there are {len(cells)}."
        )
    return (np.random.default_rng(seed).permutation(len(cells)) < _HIDDEN_SHARE * len(cells))[cell]
