"""Deciding the sampling structure of a fit: from the user's arguments, or else from the data."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from tacitfit._families.family import Response
from tacitfit._families.rows import labelled
from tacitfit._features.joined import Joined
from tacitfit._features.levels import FactorsByName
from tacitfit._features.sampling import Sampling, serial, timelines
from tacitfit._features.sampling.duplicates import find_copies, sketch
from tacitfit._features.sampling.ids import find_subjects
from tacitfit._flow.folds import is_count
from tacitfit._operators.design import Design

_NO_TABLE = pd.DataFrame()


def sampling_of_table(
    table: FactorsByName,
    response: Response,
    *,
    cv: Any,
    groups: Any,
    times: Any,
    kept: Collection[Hashable] = (),
) -> Sampling:
    """What the arguments say, or else an id column of the raw X. A column in `kept` is never an id."""
    count = len(response.weights)
    subjects = (
        find_subjects(table, outcome_of(response, np.arange(count)), kept) if table.frame.size else None
    )
    id_column = None if subjects is None or subjects.is_predictor else subjects.name
    if groups is None and times is None and is_count(cv):
        if subjects is None:
            return Sampling(count)
        evidence = f"The values of {subjects.name!r} repeat, like an id's"
        return Sampling(count, subjects.groups, id_column=id_column, evidence=evidence)

    if groups is not None:
        groups, labels = labelled(groups, "groups", count)
        groups = None if len(labels) == count and is_count(cv) else groups
    if (
        subjects is None
        or groups is None
        or (pd.factorize(groups)[0] != pd.factorize(subjects.groups)[0]).any()
    ):
        id_column = None
    if times is not None:
        times = _steps(times, count)
    elif isinstance(cv, TimeSeriesSplit):
        times = np.arange(count)
    series = None if times is None else timelines.stacked_series(table, times, groups)
    return Sampling(count, groups, times, series, id_column=id_column, is_given=True)


def sampling_of_design(
    sampling: Sampling, table: FactorsByName, design: Design, response: Response
) -> Sampling:
    """Search for duplicated rows and then for serial dependence, unless the user gave the structure."""
    rows = np.flatnonzero(response.weights)
    if sampling.is_given or not np.isfinite(sums := sketch(design, rows)).all():
        return sampling
    outcome = outcome_of(response, rows)
    if sampling.groups is None and (copies := find_copies(sums, outcome)) is not None:
        groups = len(rows) + np.arange(sampling.rows)
        groups[rows] = copies
        evidence = f"{len(rows) - copies.max() - 1:,} rows repeat others, which is more than chance explains"
        sampling = replace(sampling, groups=groups, evidence=evidence)

    def in_time(line: timelines.Timeline, evidence: str) -> Sampling:
        evidence = f"{sampling.evidence}, and the {evidence}" if sampling.evidence else f"The {evidence}"
        return replace(sampling, times=line.times, series=line.series, evidence=evidence)

    for name, line in timelines.dated_timelines(table):
        if follows_time(
            dated := in_time(line, f"residuals are serially correlated in the order of {name!r}"),
            design,
            response,
        ):
            return dated
    if sampling.groups is not None or not serial.may_be_serial(sums, outcome):
        return sampling
    line = timelines.undated_timeline(table, sampling.rows)
    if (memory := serial.undated_memory(design, outcome, rows, line.take(rows))) == "none":
        return sampling
    sampling = in_time(line, "predictors and the residuals are serially correlated, as in a time series")
    if memory == "long":
        return sampling
    # These may be batches and not times. Folds that see only earlier batches would stop the fit far too soon.
    stretches = np.arange(sampling.rows) // round(np.sqrt(sampling.rows))
    return replace(sampling, groups=stretches, times=None, steps=line.times)


def follows_time(sampling: Sampling, design: Design, response: Response) -> bool:
    """Tell whether the residuals depend on earlier ones of their series, or on those of the same time.

    Dependence within a group does not count, since a group is one observation anyway.
    """
    if sampling.times is None:
        return False
    rows = np.flatnonzero(response.weights)
    outcome, line = outcome_of(response, rows), timelines.Timeline(sampling.times, sampling.series).take(rows)
    if sampling.groups is None and serial.is_serial(design, outcome, rows, line):
        return True
    if sampling.series is not None:
        return serial.moves_together(outcome, line)
    if sampling.groups is None:
        return False
    order = serial.across(line.times, sampling.groups[rows])
    return serial.is_serial(design, outcome[order], rows[order], line.take(order))


def table_of(X: Any, count: int) -> FactorsByName:
    """The part of X that may hold ids and dates."""
    X = X.covariates if isinstance(X, Joined) else X
    return FactorsByName(X if isinstance(X, pd.DataFrame) and len(X) == count else _NO_TABLE)


def outcome_of(response: Response, rows: np.ndarray, predictor: Any = 0.0) -> np.ndarray:
    """One number a row, whatever the family: the residual of a predictor, by default that of no columns."""
    loss = response.loss(rows).with_share((response.weights[rows] > 0).astype(float))
    residual = loss.at(np.zeros((len(response.offset), len(rows))) + predictor).residual
    return np.sqrt(np.arange(1, len(residual) + 1)) @ residual


def _steps(times: Any, count: int) -> np.ndarray:
    codes, moments = labelled(times, "times", count)
    if not any(isinstance(moment, str) for moment in moments):
        return timelines.steps_of(pd.Index(moments))[codes]
    if (dates := timelines.as_dates(pd.Index(moments))) is None or dates.hasnans:
        text = moments[0 if dates is None else np.argmax(dates.isna())]
        raise ValueError(f"times must be numbers or dates such as 2024-01-31, but has the text {text!r}.")
    ranks, distinct = pd.factorize(dates, sort=True)
    return timelines.steps_of(distinct)[ranks[codes]]
