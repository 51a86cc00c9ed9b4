"""Findings in a time series, by prewhitening.

One filter takes from y and from every column what its own past predicts, as in Cochrane and Orcutt's method.
It is fitted to the residuals, in turn with the leads. Other families are first linearized, as in iteratively
reweighted least squares. Short blocks of time then count as observations, for what dependence is left.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._families import family_named
from tacitfit._features.sampling import Sampling
from tacitfit._features.sampling.serial import smoothed
from tacitfit._features.sampling.timelines import Timeline
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.findings.search import Place, Problem, Search
from tacitfit._memory import check_fits
from tacitfit._operators.dense_design import DenseDesign, slices

_PASSES, _ITERATIONS = 4, 20  # of the search, and of the filter's fit before each. Most settle in half
_SETTLED = 1e-3  # of the residual's spread
_LONGEST_SEASON = 52  # weeks in a year
_LEAST_CURVATURE = 0.5  # of the mean. A row that is predicted surely, and wrongly, must not swamp the next
_LONGEST_STEP = 2.0  # in the linear predictor, beyond which a linearization means nothing
_VANISHED = 1e-12  # of a column's variance
_ROUNDING = 1e-9  # of the residual's sum of squares
_BLOCK_CELLS = 2**20


class Filter(NamedTuple):
    """A forecast of each value from the past of its series: a weighted sum of these."""

    memories: list[int]
    """The time constants of exponential moving averages. That of 1 is the row before."""
    lags: list[int]
    weights: np.ndarray


_DIFFERENCES = Filter([1], [], np.ones(1))


class Whitening:
    """Arrays are (columns, rows), with one series after another, each from first to last.

    A short panel is not filtered. Its rows are in order of time, and each time's mean is taken out.
    """

    def __init__(self, problem: Problem, sampling: Sampling) -> None:
        rows = np.flatnonzero(problem.response.weights)
        line, runs = sampling.take(rows), np.zeros(len(rows), int)
        assert line.times is not None
        self._is_short = is_short_panel(line)
        if line.series is not None:
            runs = line.times if self._is_short else line.series
        timeline = Timeline(line.times, runs)
        order = timeline.order()
        self._problem, self._rows, self._runs = problem, rows[order], runs[order]
        self._loss = problem.response.loss(self._rows)
        self._age = timeline.ages()
        self._has_past = (self._age > 0) | self._is_short
        self._units = _units(line.take(order))
        check_fits(16 * len(rows) * problem.design.shape[1], "Prewhitening a time series for findings")
        self._X = read_series(problem, np.arange(problem.design.shape[1]), self._rows)

    def untestable(self) -> np.ndarray:
        """Return the features of a panel that vary only between series, or in a short one between times."""
        layout = self._problem.layout
        left, whole = (
            np.add.reduceat(each.var(axis=1)[layout.members], layout.starts[:-1])
            for each in (_less_means(self._X, self._runs), self._X)
        )
        return np.flatnonzero(left < _VANISHED * whole)

    def _past(self, values: np.ndarray, memories: list[int], lags: list[int]) -> list[np.ndarray]:
        steps = np.arange(values.shape[1])
        averages = [smoothed(values, memory, self._age) for memory in memories]
        return averages + [values[:, steps - np.minimum(lag, self._age)] for lag in lags]

    def _within(self, values: np.ndarray) -> np.ndarray:
        """Drop each series' first row, which has no past, and take out its mean."""
        return _less_means(values[:, self._has_past], self._runs[self._has_past])

    def _filtered(self, values: np.ndarray, forecast: Filter) -> np.ndarray:
        if self._is_short:
            return self._within(values)
        past = self._past(values, forecast.memories, forecast.lags)
        return self._within(values - sum(map(np.multiply, forecast.weights, past)))

    def _filtered_columns(self, columns: np.ndarray, forecast: Filter) -> np.ndarray:
        """What rounding leaves of a column that the filter removes, such as a trend, is set to zero."""
        filtered = self._filtered(columns, forecast)
        filtered[filtered.var(axis=1) <= _VANISHED * columns.var(axis=1)] = 0
        return filtered

    def _fitted_filter(self, residual: np.ndarray, weights: np.ndarray) -> Filter:
        """Regress the residual on averages of every length, and on any single lag that clearly adds.

        A long average may only damp slow movements. Its weight is biased down, and below 0 amplifies them.
        """
        length = self._age.max() + 1
        memories = [4**power for power in range(max(int(np.log(length) / np.log(4)), 1))]
        lags, root = list(range(2, min(_LONGEST_SEASON, length // 4) + 1)), np.sqrt(weights)
        both = np.vstack([*self._past(residual, memories, lags), residual])
        both = (self._within(both) * root).reshape(len(both) // len(residual), -1)
        gram, chosen = both @ both.T, list(range(len(memories)))
        least = _ROUNDING * gram[-1, -1] + np.finfo(float).tiny
        while True:
            slopes = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], gram[chosen], rcond=_ROUNDING)[0]
            averages = [
                (weight, at)
                for weight, at in zip(slopes[:, -1], chosen, strict=True)
                if 0 < at < len(memories)
            ]
            if averages and min(averages)[0] < 0:
                chosen.remove(min(averages)[1])
                continue
            left = gram - gram[:, chosen] @ slopes
            gains = (left[-1] ** 2 / (np.abs(np.diag(left)) + least))[len(memories) : -1]
            if gains.max(initial=0) * len(root) <= 2 * np.log(len(root)) * max(left[-1, -1], least):
                break
            chosen.append(len(memories) + int(gains.argmax()))
        count, lengths = len(averages) + 1, np.array(memories + lags)[chosen].tolist()
        return Filter(lengths[:count], lengths[count:], slopes[:, -1])

    def _linearized(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the working residuals and their weights."""
        at, share = self._loss.at(predictor), self._loss.data.share
        curvature = at.curvature.mean(axis=0)
        weights = np.maximum(curvature, _LEAST_CURVATURE * curvature.sum() * share)
        return at.residual / weights, weights

    def problem(self, leads: np.ndarray, forecast: Filter | None = None) -> Problem:
        """Return the prewhitened problem, about the fit of these leads. With no filter, one is fitted.

        A trend is left in the residuals, which would otherwise hide how long they remember.
        """
        problem, has_past = self._problem, self._has_past
        response, layout = problem.response, problem.layout
        kept = layout.kept[: len(layout.kept) - problem.trend_terms]
        columns = self._X[np.append(kept, layout.columns(leads))]
        predictor, current = np.zeros((len(response.offset), len(self._rows))), forecast or _DIFFERENCES
        for _ in range(_ITERATIONS):
            residual, weights = self._linearized(predictor)
            root = np.sqrt(weights[has_past])
            regressors = np.vstack([self._filtered_columns(columns, current), np.ones(len(root))]) * root
            sizes = np.linalg.norm(regressors, axis=1, keepdims=True)
            sizes[sizes == 0] = np.inf
            coef = np.linalg.lstsq((regressors / sizes).T, (self._filtered(residual, current) * root).T)[0]
            step = (coef / sizes)[:-1].T @ columns
            step += np.average(residual - step, axis=1, weights=weights)[:, None]
            if not response.family.has_free_scale:
                step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
            predictor += step
            residual, weights = self._linearized(predictor)
            before, current = current, forecast or self._fitted_filter(residual, weights[has_past])
            if before is not _DIFFERENCES and np.std(step) <= _SETTLED * np.std(residual):
                break
        return self._whitened(predictor + residual, weights, current)

    def _whitened(self, target: np.ndarray, weights: np.ndarray, forecast: Filter) -> Problem:
        problem, has_past = self._problem, self._has_past
        X = np.empty((len(self._X), has_past.sum()))
        for part in slices(len(X), max(_BLOCK_CELLS // len(has_past), 1)):
            X[part] = self._filtered_columns(self._X[part], forecast)
        response = family_named("gaussian").response(self._filtered(target, forecast).T, weights[has_past])

        def spoiled(masks: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
            ordered = ((term, mask[self._rows]) for term, mask in masks.items())
            return {term: (mask | np.roll(mask, 1))[has_past] for term, mask in ordered}

        return replace(
            problem,
            design=DenseDesign(X.T, problem.design.workers),
            response=replace(response, unit=response.unit * problem.response.unit),
            groups=self._units[has_past],
            holes=Holes(spoiled(problem.holes.filled), spoiled(problem.holes.levelled)),
        )


def read_series(problem: Problem, terms: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return these (terms, rows), centred. Holes are interpolated, since a median would be a jump."""
    rising, positions = np.unique(terms, return_inverse=True)
    X, steps = dense_columns(problem.design, rising).T[np.ix_(positions, rows)], np.arange(len(rows))
    for values, term in zip(X, terms.tolist(), strict=True):
        if term in problem.holes.filled and not (mask := problem.holes.filled[term][rows]).all():
            values[mask] = np.interp(steps[mask], steps[~mask], values[~mask])
    X -= X.mean(axis=1, keepdims=True)
    return X


def _less_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (columns, rows) less their means over the rows of each label."""
    members = sp.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    return values - (values @ members / np.maximum(members.sum(axis=0), 1))[:, labels]


def is_short_panel(line: Sampling) -> bool:
    """Tell whether there are more series than times, so that the series are the better observations."""
    return line.series is not None and len(pd.unique(line.series)) > len(pd.unique(line.times))


def _units(line: Sampling) -> np.ndarray:
    """Number the observations: blocks of times, across all series, or else the groups or blocks of rows."""
    if line.series is not None and is_short_panel(line):
        return line.series
    if line.series is None and line.groups is not None:
        return line.groups
    steps = np.arange(line.rows) if line.series is None else pd.factorize(line.times, sort=True)[0]
    return steps // max(round((steps.max() + 1) ** (1 / 3) / 2), 1)


def search_series(whitening: Whitening) -> tuple[Search, list[Place]]:
    """Start from differences, in which unrelated random walks cannot pass for causes."""
    leads = np.empty(0, int)
    for index in range(_PASSES):
        search = Search(whitening.problem(leads, None if index else _DIFFERENCES))
        places, before = search.settle(leads), leads
        leads = np.array([place.lead for place in places], int)
        if index and set(leads) == set(before):
            break
    return search, places
