"""The nested score: the whole fit, its tuning included, is repeated without each fold."""

from typing import Any

import numpy as np
import pandas as pd

from tacitfit._checks import check_share
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families.family import Family
from tacitfit._families.rows import labelled, per_row, row_weights
from tacitfit._families.survival import brier_score
from tacitfit._features.inputs import checked_input
from tacitfit._features.joined import lined_up
from tacitfit._flow.folds import Split, is_count, make_splits
from tacitfit._flow.progress import progress_meter
from tacitfit._inference.arguments import own_copy
from tacitfit._inference.evaluation import Evaluation
from tacitfit._inference.refitting import Refitter
from tacitfit._inference.score_intervals import Scorer, score_table
from tacitfit._inference.units import independent_units
from tacitfit._notes import gathered_notes


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    strata: Any = None,
    times: Any = None,
    cv: Any = None,
    coverage: float = 0.95,
) -> Evaluation:
    """Score a sparse estimator by nested cross-validation, on rows that neither its fit nor its tuning saw.

    Parameters
    ----------
    estimator : a `SparseRegressor`, `SparseClassifier` or `SparseCox`. It is copied, and left as it is.
    groups, times : as for `fit`, which also detects them. The inner and the outer folds follow them.
    sample_weight, offset, strata : as for `fit`. They reach every fit and every score.
    cv : the outer folds. The default is five, or the estimator's own `cv` if that is not a count.
    coverage : of the intervals, which are for the score of the fit on all these rows, on new ones.
    """
    check_share(coverage=coverage)
    estimator = own_copy(estimator, "evaluate")
    if isinstance(cv, str) and is_count(estimator.cv):
        estimator.cv = cv
    given = {"sample_weight": sample_weight, "offset": offset, "strata": strata}
    with estimator._prepared(X, y, groups=groups, times=times, **given) as prepared:
        outer = _outer_folds(prepared, estimator, cv)
        units = independent_units(prepared, np.concatenate([test for _, test in outer]))
    family = prepared.response.family
    observed = family.check(prepared.y, len(prepared.response.weights))
    refitter = _refitter(estimator, prepared, observed, **given)
    is_constant = not len(prepared.layout.kept) and not refitter.row_data and prepared.sampling.times is None
    del prepared  # with its encoded copy of X

    folds = np.full(len(observed), -1)
    for fold, (_, test) in enumerate(outer):
        if (folds[test] >= 0).any():
            raise ValueError("cv must hold each row out at most once, so that it has one prediction.")
        folds[test] = fold
    fits, baselines = _predictions(refitter, outer, is_constant)
    held, baseline = (_held_out(each, folds, family) for each in (fits, baselines))
    scores = _scores(family, refitter, observed, folds, units, [held, baseline, *fits], coverage)

    rows = np.count_nonzero(folds >= 0)
    method = f"{len(outer)} nested folds: each of {rows:,} rows was predicted by a model tuned without it"
    if refitter.sampling.times is not None:
        method += ", from earlier rows"
    elif refitter.sampling.groups is not None:
        method += " or its group"
    if family.task == "numbers" and observed.ndim > 1:
        method += ", with each figure averaged over the targets"
    predictions, survival = held.T if family.task == "survival" else (held, None)
    found = predictions, folds, observed, refitter.weights, refitter.classes, refitter.horizon, survival
    return Evaluation(family.name, method, scores, *found)


def _outer_folds(prepared: Prepared, estimator: Any, cv: Any) -> list[Split]:
    response, sampling = prepared.response, prepared.sampling
    cv = estimator.cv if cv is None and not is_count(estimator.cv) else cv
    folds = make_splits(
        cv,
        response.target[0],
        response.weights,
        strata=response.balance,
        groups=sampling.groups,
        times=sampling.times,
        random_state=estimator.random_state,
    )
    # The first fold in time has too little past for folds of its own.
    return folds[1:] if sampling.times is not None and is_count(cv) else folds


def _refitter(
    estimator: Any, prepared: Prepared, observed: np.ndarray, sample_weight: Any, offset: Any, strata: Any
) -> Refitter:
    X, response, count = prepared.X, prepared.response, len(observed)
    weights = row_weights(lined_up(X, sample_weight, "sample_weight"), count) * (response.weights > 0)
    row_data, horizon = {}, None
    if offset is not None:
        row_data["offset"] = per_row(lined_up(X, offset, "offset"), "offset", count)
    if strata is not None:
        row_data["strata"] = labelled(lined_up(X, strata, "strata"), "strata", count)[0]
    if response.family.task == "survival":
        horizon = float(np.median(observed[(observed[:, -1] > 0) & (weights > 0), -2]))
    # A frame keeps its index, which may hold dates, and y its names, which `numeric` may refer to.
    X = X if isinstance(X, pd.DataFrame) else checked_input(X)
    y = prepared.y if isinstance(prepared.y, pd.Series | pd.DataFrame) else observed
    classes = response.extras.get("classes")
    return Refitter(estimator, X, y, weights, prepared.sampling, row_data, classes, horizon)


def _predictions(
    refitter: Refitter, outer: list[Split], is_constant: bool
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Predict all rows from each fold's fit and then from the full fit, and from each fold's baseline."""
    everything, kept_alone = np.flatnonzero(refitter.weights), np.zeros(refitter.X.shape[1])
    fits, trains = [], [train for train, _ in outer]
    # The warnings of these fits are not about the user's model, so they are gathered and dropped.
    with progress_meter(refitter.estimator.verbose, "Scoring", len(outer) + 1) as meter, gathered_notes():
        for train in [*trains, everything]:
            fits.append(refitter.predictions(train))
            meter("")
        if is_constant:  # the folds' own constants would rank rows worse than chance
            return fits, [refitter.predictions(everything, feature_priority=kept_alone)] * len(outer)
        return fits, [refitter.predictions(train, feature_priority=kept_alone) for train in trains]


def _held_out(fits: list[np.ndarray], folds: np.ndarray, family: Family) -> np.ndarray:
    held = np.full(fits[0].shape, np.nan)
    for fold in range(folds.max() + 1):
        rows = folds == fold
        held[rows] = fits[fold][rows]
        if family.ignores_level:
            held[rows, 0] -= held[rows, 0].mean()
    return held


def _scores(
    family: Family,
    refitter: Refitter,
    y: np.ndarray,
    folds: np.ndarray,
    units: np.ndarray,
    predictions: list[np.ndarray],
    coverage: float,
) -> pd.DataFrame:
    """`predictions` are the held-out ones, the baseline's, and those of each fit."""
    rows = np.flatnonzero(folds >= 0)
    y = y[rows] if refitter.classes is None else np.searchsorted(refitter.classes, y[rows])
    weights, units = refitter.weights[rows], units[rows]
    # Risks from different fits share no scale, so they are compared only within a fold.
    within = (folds + (folds.max() + 1) * refitter.row_data.get("strata", 0))[rows]

    def scorer(predicted: np.ndarray) -> Scorer:
        predicted = predicted[rows]
        if (horizon := refitter.horizon) is None:
            return lambda counts: family.scores(y, predicted, counts * weights)
        risk, survival = predicted.T

        def survival_scores(counts: np.ndarray) -> dict[str, float]:
            scores = family.scores(y, risk, counts * weights, strata=within)
            if y.shape[1] == 2:  # a row with a start has no chance of surviving from time 0
                scores["brier"] = brier_score(y, survival, counts * weights, horizon)
            return scores

        return survival_scores

    cases = len(y)
    if family.task != "numbers":
        cases = int(np.bincount(y).min() if family.task == "classes" else y[:, -1].sum())
    model, baseline, *fits = map(scorer, predictions)
    return score_table(model, baseline, fits, units, min(cases, len(np.unique(units))), coverage)
