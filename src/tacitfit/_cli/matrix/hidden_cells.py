"""Scores from cells that the tuning never saw: the whole fit is repeated without a tenth of them."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tacitfit._cli.matrix.holes import EntryHoles, Holes, TableHoles
from tacitfit._families.scores import number_scores
from tacitfit._lowrank.filling.shapes import cells_like, has_runs, shape_shares
from tacitfit._notes import gathered_notes
from tacitfit._report.score import Score

_HIDDEN_SHARE = 0.1
_LEAST_CELLS = 20


def hidden_cells_score(model: Any, holes: Holes, client: Any) -> Score:
    """The fitted `model`'s wild cells are not scored, since they are nobody's truth."""
    with gathered_notes():  # the second fit's are not about the user's model
        if isinstance(holes, TableHoles):
            return _table_score(model, holes)
        return _entries_score(model, holes, client)


def _entries_score(model: Any, holes: EntryHoles, client: Any) -> Score:
    known, wild = holes.known(), model.outliers_
    is_hidden = _cells_to_hide(known.rows, known.columns, model.psd, model.random_state)
    if len(wild):
        is_hidden &= ~pd.MultiIndex.from_arrays([known.rows, known.columns]).isin(
            pd.MultiIndex.from_frame(wild[["row", "column"]])
        )
    second, hidden = holes.hiding(is_hidden).fit(clone(model), client), known.take(is_hidden)
    predicted = second.predict_entries(hidden.rows, hidden.columns)
    measures = number_scores(hidden.values, predicted, None)
    return Score(_method(len(predicted)), measures, hidden.values, predicted)


def _table_score(model: Any, holes: TableHoles) -> Score:
    is_hidden, is_numeric = _hidden_like_holes(model, holes), holes.is_numeric
    is_calm = ~holes.wild_cells(model)
    is_hidden &= is_calm
    rest = dataclasses.replace(holes, frame=holes.frame.mask(is_hidden))
    filled = rest.filled(rest.fit(clone(model).set_params(max_gap=None), None))
    numbers, is_scored = holes.frame.where(is_calm).loc[:, is_numeric], is_hidden[:, is_numeric]
    observed, predicted = numbers.to_numpy()[is_scored], filled.loc[:, is_numeric].to_numpy(float)[is_scored]
    # Pooled over columns of different sizes, R squared would reward knowing only their means.
    columns = np.nonzero(is_scored)[1]
    mean = numbers.mask(is_scored).mean().fillna(0).to_numpy()[columns]
    spread = numbers.std(ddof=0).replace(0, np.inf).to_numpy()[columns]
    truth, guess = (observed - mean) / spread, (predicted - mean) / spread
    measures = {}
    if is_scored.any():
        unexplained = np.sum((truth - guess) ** 2) / np.sum(truth**2) if truth.any() else np.nan
        measures = {
            "r2_within_columns": 1 - unexplained,
            "rmse": np.sqrt(np.mean((observed - predicted) ** 2)),
            "baseline_rmse": np.sqrt(np.mean((observed - mean) ** 2)),
        }
    if (is_level := is_hidden & ~is_numeric).any():
        is_right = filled.to_numpy(object)[is_level] == holes.frame.to_numpy(object)[is_level]
        measures["category_accuracy"] = is_right.mean()
    method = _method(is_hidden.sum()) + ("" if model.psd else ", in the shapes of the holes")
    return Score(method, measures, truth, guess, unit="standard deviations from the column's mean")


def _hidden_like_holes(model: Any, holes: TableHoles) -> np.ndarray:
    is_hole = holes.frame.isna().to_numpy()
    is_hidden, seed = np.zeros_like(is_hole), model.random_state + 1
    rows, columns = np.nonzero(~is_hole)
    is_hidden[rows, columns] = _cells_to_hide(rows, columns, model.psd, seed)
    if model.psd:
        return is_hidden
    order = np.argsort(holes.frame.index, kind="stable") if holes.time else np.arange(len(is_hole))
    shares = shape_shares(is_hole[order], bool(model.ordered) or has_runs(is_hole))
    alike = cells_like(is_hole[order], _HIDDEN_SHARE * shares, seed)[np.argsort(order)]
    return alike if alike.any() else is_hidden


def _method(count: int) -> str:
    return f"{count:,} known cells, hidden from a second fit and its tuning"


def _cells_to_hide(rows: np.ndarray, columns: np.ndarray, is_symmetric: bool, seed: int) -> np.ndarray:
    """A cell goes with its repeats and its mirror image, which would give it away."""
    ids, labels = pd.factorize(np.concatenate([rows, columns]))
    first, second = np.sort(ids.reshape(2, -1), axis=0) if is_symmetric else ids.reshape(2, -1)
    cell, cells = pd.factorize(first * len(labels) + second)
    if len(cells) < _LEAST_CELLS:
        raise ValueError(
            f"--report needs {_LEAST_CELLS} known cells to hide some, and there are {len(cells)}."
        )
    return (np.random.default_rng(seed).permutation(len(cells)) < _HIDDEN_SHARE * len(cells))[cell]
