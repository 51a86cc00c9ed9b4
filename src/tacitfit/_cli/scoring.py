"""Scores from cells that the tuning never saw."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone

from tacitfit._cli.holes import Holes, TableHoles
from tacitfit._families.scores import number_scores
from tacitfit._report.score import Score

_HIDDEN_SHARE = 0.1
_LEAST_CELLS = 20


def hidden_cells_score(estimator: Any, holes: Holes, client: Any) -> Score:
    """Repeat the whole fit, its tuning included, without a tenth of the known cells, and predict those."""
    rows, columns, values = holes.known()
    is_hidden = _cells_to_hide(rows, columns, estimator.psd, estimator.random_state)
    rest = holes.hiding(is_hidden)
    predicted = rest.predict(rest.fit(clone(estimator), client), rows[is_hidden], columns[is_hidden])
    observed = values[is_hidden]
    method = f"{len(observed):,} known cells, hidden from a second fit and its tuning"
    if not (isinstance(holes, TableHoles) and isinstance(rest, TableHoles)):
        return Score(method, number_scores(observed, predicted, None), observed, predicted)
    # Pooled over columns of different sizes, R squared would reward knowing only their means.
    mean = rest.numbers.mean().fillna(0).to_numpy()[columns[is_hidden]]
    spread = holes.numbers.std(ddof=0).replace(0, np.inf).to_numpy()[columns[is_hidden]]
    truth, guess = (observed - mean) / spread, (predicted - mean) / spread
    measures = {
        "r2_within_columns": 1 - np.sum((truth - guess) ** 2) / np.sum(truth**2) if truth.any() else np.nan,
        "rmse": metrics.root_mean_squared_error(observed, predicted),
        "baseline_rmse": metrics.root_mean_squared_error(observed, mean),
    }
    return Score(method, measures, truth, guess, unit="standard deviations from the column's mean")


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
