"""Scores from rows, or cells, that the tuning never saw."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn import metrics
from sklearn.base import clone

from tacitfit._cli.holes import Holes, TableHoles
from tacitfit._cli.problem import Problem
from tacitfit._cli.targets import CLASS_FAMILIES
from tacitfit._families.survival import concordance
from tacitfit._flow.progress import progress_meter
from tacitfit._notes import gathered_notes
from tacitfit._report.score import Score

_OUTER_FOLDS = 5
_HIDDEN_SHARE = 0.1
_LEAST_CELLS = 20
_LEAST_CHANCE = 1e-15


def nested_score(estimator: Any, problem: Problem, n_folds: int) -> Score:
    """Repeat the whole fit, its tuning included, without each fold, and predict that fold."""
    outer = problem.folds(_OUTER_FOLDS, estimator.random_state)
    if problem.fold_times is not None:
        outer = outer[1:]  # the first has too little past to make folds from
    predictions = []
    # The warnings of these fits are not about the user's model, so they are gathered and dropped.
    with progress_meter(estimator.verbose, "Scoring", len(outer)) as meter, gathered_notes():
        for train, test in outer:
            try:
                model = problem.take(train).fit(clone(estimator).set_params(verbose=False), n_folds)
            except ValueError as error:
                raise ValueError(
                    f"--report must fit again with a fold left out, and cannot: {error}"
                ) from error
            predictions.append(_predict(model, problem)[test])
            meter("")
    rows = np.concatenate([test for _, test in outer])
    observed, predicted = problem.y[rows], np.concatenate(predictions)
    weights = None if problem.weights is None else problem.weights[rows]
    if problem.family == "cox":
        measures = {"concordance": _mean_concordance(problem, [test for _, test in outer], predictions)}
    elif problem.family in CLASS_FAMILIES:
        measures = _class_measures(observed[:, None] == np.unique(problem.y), predicted, weights)
    else:
        measures = _number_measures(observed, predicted, weights, problem.family)
    method = (
        f"{len(outer)} nested folds: each of {len(rows):,} rows was predicted by a model tuned without it"
    )
    if problem.family != "cox" and observed.ndim > 1:
        method += ", with each figure averaged over the targets"
    classes = np.unique(problem.y) if problem.family in CLASS_FAMILIES else None
    return Score(method, measures, observed, predicted, classes, is_survival=problem.family == "cox")


def hidden_cells_score(estimator: Any, holes: Holes, client: Any) -> Score:
    """Repeat the whole fit, its tuning included, without a tenth of the known cells, and predict those."""
    rows, columns, values = holes.known()
    is_hidden = _cells_to_hide(rows, columns, estimator.psd, estimator.random_state)
    rest = holes.hiding(is_hidden)
    predicted = rest.predict(rest.fit(clone(estimator), client), rows[is_hidden], columns[is_hidden])
    observed = values[is_hidden]
    method = f"{len(observed):,} known cells, hidden from a second fit and its tuning"
    if not (isinstance(holes, TableHoles) and isinstance(rest, TableHoles)):
        return Score(method, _number_measures(observed, predicted, None, "gaussian"), observed, predicted)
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


def _predict(model: Any, problem: Problem) -> np.ndarray:
    if problem.family in CLASS_FAMILIES:
        classes = np.unique(problem.y)
        chances = np.zeros((len(problem.y), len(classes)))
        chances[:, np.isin(classes, model.classes_)] = model.predict_proba(problem.X, offset=problem.offset)
        return chances
    predicted = model.predict(problem.X, offset=problem.offset)
    return predicted - predicted.mean() if problem.family == "cox" else predicted


def _number_measures(
    observed: np.ndarray, predicted: np.ndarray, weights: Any, family: str
) -> dict[str, float]:
    measures = {
        "r2": metrics.r2_score(observed, predicted, sample_weight=weights),
        "rmse": metrics.root_mean_squared_error(observed, predicted, sample_weight=weights),
        "mae": metrics.mean_absolute_error(observed, predicted, sample_weight=weights),
    }
    if family == "poisson":
        deviance_explained = metrics.d2_tweedie_score(observed, predicted, sample_weight=weights, power=1)
        return {"deviance_explained": deviance_explained} | measures
    return measures


def _class_measures(is_class: np.ndarray, chances: np.ndarray, weights: Any) -> dict[str, float]:
    is_right = is_class.argmax(axis=1) == chances.argmax(axis=1)
    log_likelihood = xlogy(is_class, np.maximum(chances, _LEAST_CHANCE)).sum(axis=1)
    measures = {
        "accuracy": np.average(is_right, weights=weights),
        "baseline_accuracy": np.average(is_class, axis=0, weights=weights).max(),
        "log_loss": -np.average(log_likelihood, weights=weights),
    }
    if is_class.shape[1] == 2:
        measures["auc"] = metrics.roc_auc_score(is_class[:, 1], chances[:, 1], sample_weight=weights)
    return measures


def _mean_concordance(problem: Problem, folds: list[np.ndarray], risks: list[np.ndarray]) -> float:
    """Within each fold, since risks from different models share no scale. Folds count by their events."""
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    scores, sizes = [], []
    for rows, risk in zip(folds, risks, strict=True):
        times, events = problem.y[rows].T
        with suppress(ValueError):  # a fold with no pair to compare
            scores.append(concordance(times, events, risk, weights[rows]))
            sizes.append(events @ weights[rows])
    return float(np.average(scores, weights=sizes)) if scores else np.nan
