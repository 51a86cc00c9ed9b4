"""The nested score: the whole fit, its tuning included, is repeated without each fold."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from tacitfit._checks import check_share
from tacitfit._families import family_named
from tacitfit._families.family import Family
from tacitfit._families.rows import labelled, per_row, row_weights
from tacitfit._features.as_design import check_design
from tacitfit._features.joined import is_wide, lined_up
from tacitfit._flow.folds import Split, make_splits
from tacitfit._flow.progress import progress_meter
from tacitfit._inference.arguments import own_copy
from tacitfit._inference.bootstrap import Scorer, score_table
from tacitfit._inference.evaluation import Evaluation
from tacitfit._inference.sample import Sample
from tacitfit._notes import gathered_notes
from tacitfit._operators.torch_device import to_numpy

_OUTER_FOLDS = 5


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
    """Score a sparse estimator on rows that neither its fit nor its tuning saw.

    Parameters
    ----------
    estimator : a `SparseRegressor`, `SparseClassifier` or `SparseCox`. It is copied, and left as it is.
    groups : rows with one label stay in one fold, inner and outer, and are resampled together.
    sample_weight, offset, strata : as for `fit`. They reach every fit and every score.
    times : a number or date for each row. Every fold is then predicted from earlier rows only.
    cv : the outer folds. The default is five, or the estimator's own `cv` if that is not a count.
    coverage : of the bootstrap intervals.
    """
    check_share(coverage=coverage)
    estimator = own_copy(estimator, "evaluate")
    X = X if is_wide(X) or hasattr(X, "columns") else check_design(X)
    rows = X.shape[0]

    def read(values: Any, name: str, reader: Any) -> Any:
        return None if values is None else reader(lined_up(X, values, name), name, rows)

    y = to_numpy(lined_up(X, y, "y"))
    family = estimator._family_for(y)
    sample = Sample(
        X,
        family.check(y, rows),
        family.name,
        weights=read(sample_weight, "sample_weight", lambda values, _, rows: row_weights(values, rows)),
        offset=read(offset, "offset", per_row),
        fold_groups=read(groups, "groups", _codes),
        fold_times=read(times, "times", _moments),
        strata=read(strata, "strata", _codes),
    )
    return evaluate_sample(estimator, sample, cv, coverage)


def _codes(values: Any, name: str, rows: int) -> np.ndarray:
    return labelled(values, name, rows)[0]


def _moments(values: Any, name: str, rows: int) -> np.ndarray:
    codes, moments = labelled(values, name, rows)
    if isinstance(moments[0], str):
        raise ValueError(f"{name} must be numbers or dates, but has the text {moments[0]!r}.")
    return codes


def evaluate_sample(estimator: Any, sample: Sample, cv: Any = None, coverage: float = 0.95) -> Evaluation:
    family, weights = family_named(sample.family), sample.row_weights
    outer = _outer_folds(estimator, family, sample, cv)
    folds = np.full(len(sample.y), -1)
    for fold, (_, test) in enumerate(outer):
        if (folds[test] >= 0).any():
            raise ValueError("cv must hold each row out at most once, so that it has one prediction.")
        folds[test] = fold
    classes = np.unique(sample.y[weights > 0]) if family.task == "classes" else None
    horizon = _median_event_time(sample) if family.task == "survival" else None

    shape = (
        sample.y.shape[: 1 if horizon is not None else None]
        if classes is None
        else (len(folds), len(classes))
    )
    predictions, baseline = np.full((2, *shape), np.nan)
    survival = np.full(len(folds), np.nan)
    # The warnings of these fits are not about the user's model, so they are gathered and dropped.
    with progress_meter(estimator.verbose, "Scoring", len(outer)) as meter, gathered_notes():
        for train, test in outer:
            model, kept_alone = _fits(estimator, sample, train)
            predictions[test], baseline[test] = (
                _predict(each, sample, test, classes) for each in (model, kept_alone)
            )
            if horizon is not None:
                survival[test] = _survival(model, sample, test, horizon)
            meter("")

    rows = np.flatnonzero(folds >= 0)
    if not len(model._facts["kept"]) and sample.offset is None and sample.fold_times is None:
        baseline[rows] = baseline[rows].mean(
            axis=0
        )  # the folds' own constants would rank rows worse than chance
    observed = sample.y[rows] if classes is None else np.searchsorted(classes, sample.y[rows])
    # Risks from different fits share no scale, so they are compared only within a fold.
    within = (
        folds if sample.strata is None else folds + len(outer) * _codes(sample.strata, "strata", len(folds))
    )

    def scorer(predicted: np.ndarray) -> Scorer:
        predicted = predicted[rows]
        return lambda counts: family.scores(observed, predicted, counts * weights[rows], strata=within[rows])

    units = rows if sample.fold_groups is None else sample.fold_groups[rows]
    scores = score_table(scorer(predictions), scorer(baseline), units, coverage)
    method = (
        f"{len(outer)} nested folds: each of {len(rows):,} rows was predicted by a model tuned without it"
    )
    if family.task == "numbers" and observed.ndim > 1:
        method += ", with each figure averaged over the targets"
    found = predictions, folds, sample.y, weights, classes, horizon, None if horizon is None else survival
    return Evaluation(family.name, method, scores, *found)


def _outer_folds(estimator: Any, family: Family, sample: Sample, cv: Any) -> list[Split]:
    if cv is None:
        cv = _OUTER_FOLDS if estimator.cv is None or isinstance(estimator.cv, Integral) else estimator.cv
    response = family.response(sample.y, sample.row_weights, strata=sample.strata)
    folds = make_splits(
        sample.cv(cv),
        response.target[0],
        response.weights,
        strata=response.balance,
        groups=sample.fold_groups,
        random_state=estimator.random_state,
    )
    return (
        folds if sample.fold_times is None else folds[1:]
    )  # the first has too little past for its own folds


def _fits(estimator: Any, sample: Sample, train: np.ndarray) -> Iterator[Any]:
    """The estimator, and the same with only its kept columns, fitted on these rows."""
    part, quiet = sample.take(train), {"cv": sample.cv_within(estimator.cv, train), "verbose": False}
    for changes in ({}, {"feature_priority": np.zeros(sample.X.shape[1])}):
        try:
            yield part.fit(clone(estimator).set_params(**quiet, **changes))
        except ValueError as error:
            raise ValueError(f"Scoring must fit again with a fold left out, and cannot: {error}") from error


def _predict(model: Any, sample: Sample, rows: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    part, among = sample.take(rows), rows if sample.is_in_place else slice(None)
    if classes is not None:
        chances = np.zeros((len(rows), len(classes)))
        chances[:, np.isin(classes, model.classes_)] = model.predict_proba(part.X, offset=part.offset)[among]
        return chances
    predicted = model.predict(part.X, offset=part.offset)[among]
    return predicted - predicted.mean() if model._family.ignores_level else predicted


def _median_event_time(sample: Sample) -> float:
    return float(np.median(sample.y[(sample.y[:, -1] > 0) & (sample.row_weights > 0), -2]))


def _survival(model: Any, sample: Sample, rows: np.ndarray, horizon: float) -> np.ndarray:
    """NaN in a stratum that the fit never saw."""
    part, among = sample.take(rows), rows if sample.is_in_place else slice(None)
    strata, is_known = part.strata, np.ones(len(part.y), bool)
    if strata is not None:
        is_known = np.isin(strata, model.strata_)
        strata = np.where(is_known, strata, model.strata_[0])
    chances = model.predict_survival(part.X, [horizon], offset=part.offset, strata=strata)[:, 0]
    return np.where(is_known, chances, np.nan)[among]
