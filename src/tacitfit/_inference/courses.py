"""Courses in time: the cycles and the trend that a target and some columns may share.

Series that follow one course are no cause of each other. So findings and effects are adjusted for these, as
the harmonics and the smooth function of time in a time series regression are.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.fft import next_fast_len, rfft
from scipy.linalg import null_space, orth
from scipy.ndimage import median_filter
from scipy.special import chdtrc

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.sampling import outcome_of
from tacitfit._families.family import Response
from tacitfit._features.sampling import timelines
from tacitfit._features.sampling.ids import MANY_VALUES
from tacitfit._features.sampling.serial import autocorrelation, centred, own_lag
from tacitfit._features.sampling.timelines import Timeline
from tacitfit._inference.likelihood import Likelihood

_HIGHEST_DEGREE, _MOST_LINES = 24, 16  # bound the cost. A day's shape in hours takes 12 lines
_DEGREES_PER_CYCLE = 4  # a polynomial needs about pi to follow one
_NEIGHBOURS = 31  # frequencies, whose median power is the noise around a line
_FALSE_LINES = 1e-3  # the chance of one in a series of noise
_OVERSAMPLING = 4  # of the frequencies, after which a changing amplitude takes up the error in a line's
_NEEDLESS_TREND = 0.05  # the chance of adjusting for a curve in time that a real column explains
_SORTED = 0.3  # rises less falls, over both. A noisy series has about 0, and rows sorted in threes 0.33
_PERIODIC = 0.01  # of a column's variance. Cycles that leave less explain it, to their frequencies' precision
_ROUNDING = 1e-9


class Courses(NamedTuple):
    """Each is orthonormal, and (courses, rows)."""

    cycles: np.ndarray
    trend: np.ndarray


class Clock(NamedTuple):
    """The times and outcomes of the rows that have weight."""

    line: Timeline
    is_dated: bool
    """If not, the times are only the rows' order, which must show more to count."""
    response: Response
    outcome: np.ndarray

    @classmethod
    def of(cls, prepared: Prepared) -> Self | None:
        """Return none where the user has said that order means nothing, or where the outcome may set it."""
        sampling, response = prepared.sampling.in_time, prepared.response
        rows, table = np.flatnonzero(response.weights), prepared.table
        outcome = outcome_of(response, rows)
        if sampling.times is not None:
            return cls(Timeline(sampling.times, sampling.series).take(rows), True, response, outcome)
        if sampling.is_given or response.family.task == "survival":  # a date may be that of the event
            return None
        for _, line in timelines.dated_timelines(table):
            return cls(line.take(rows), True, response, outcome)
        if sampling.groups is not None:  # whose own effects, listed one after another, would pass for a trend
            return None
        # Cases and their controls are often listed in turn, and amounts sorted, even if only in parts.
        signs = np.sign(np.diff(outcome))
        if len(pd.unique(outcome)) <= MANY_VALUES or abs(signs.sum()) > _SORTED * np.count_nonzero(signs):
            return None
        return cls(timelines.undated_timeline(table, sampling.rows).take(rows), False, response, outcome)

    def courses(self, columns: np.ndarray) -> Courses:
        """Return those that the outcome or these (columns, rows) follow.

        A column that is itself a course, such as the weekday, keeps its direction, so it can be tested.
        """
        times, outcome, columns = self.line.times, centred(self.outcome[None]), centred(columns)
        degree = min(int(np.sqrt(len(pd.unique(times)))), _HIGHEST_DEGREE)
        cycles = trend = outcome[:0]
        if self.is_dated or _strongest_line(outcome[0], times, degree) is not None:
            cycles = self._cycles(np.vstack([columns, outcome]), degree)
        if not (self._is_sorted_by(columns) or self._has_own_lag(columns)):
            terms = self._trend(degree)
            is_time = _share_left(columns, basis_of(terms[:1])) < _ROUNDING
            trend = _apart_from(columns[is_time], basis_of(terms[: self._degree(cycles, columns, terms)]))
        return Courses(_apart_from(columns[_share_left(columns, cycles) < _PERIODIC], cycles), trend)

    def explained(self, columns: np.ndarray) -> np.ndarray:
        """Return the columns, and the part of the outcome that they explain through the family's link."""
        if self.response.family.is_squared:
            return columns
        likelihood, rows = Likelihood(self.response, None), len(self.outcome)
        regressors = np.vstack([np.sqrt(rows) * basis_of(columns), np.ones(rows)])
        coef = likelihood.fit(regressors, np.zeros((len(regressors), likelihood.outputs))).coef
        fitted = self.outcome - outcome_of(self.response, likelihood.rows, coef.T @ regressors)
        return np.vstack([columns, fitted - fitted.mean()])

    def _is_sorted_by(self, columns: np.ndarray) -> bool:
        """Tell whether undated rows are in the order of a category, or of one of these columns."""
        steps = np.diff(columns)
        is_key = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        return not self.is_dated and (self.line.series is not None or bool(is_key.any()))

    def _has_own_lag(self, columns: np.ndarray) -> bool:
        """The outcome's past holds its trend, and fitting both biases every weight, as Hurwicz showed."""
        order = self.line.order()
        return own_lag(columns[:, order], self.outcome[order], self.line.ages()) is not None

    def _degree(self, cycles: np.ndarray, columns: np.ndarray, terms: np.ndarray) -> int:
        """Count the terms to adjust for: all if the outcome has a trend that the columns do not explain.

        Noisy followers of a course leave some of it. A real cause, such as a step, leaves none. The test
        allows for errors that follow the row before.
        """
        outcome = centred(self.outcome[None])
        alone = _deviances(outcome, cycles, terms) + np.log(outcome.shape[1]) * np.arange(len(terms) + 1)
        if degree := int(alone.argmin()):
            known = basis_of(cycles, self.explained(columns))
            given = _deviances(outcome, known, terms[:degree])
            errors = less(outcome, basis_of(known, terms[:degree]))[:, self.line.order()]
            memory = max(autocorrelation(errors)[0], 0)
            if chdtrc(degree, (given[0] - given[-1]) * (1 - memory) / (1 + memory)) < _NEEDLESS_TREND:
                return len(terms)  # the curve that predicts best leaves enough to confound
        return int(alone[1] < alone[0])

    def _cycles(self, values: np.ndarray, degree: int) -> np.ndarray:
        """Take each series' strongest line in turn, as in harmonic regression, until none stands out.

        A line's amplitude may change steadily.
        """
        times, cycles = self.line.times, values[:0]
        for series in values[:, None]:
            while len(cycles) < 4 * _MOST_LINES and _share_left(series, cycles)[0] > _PERIODIC / _MOST_LINES:
                if (frequency := _strongest_line(less(series, cycles)[0], times, degree)) is None:
                    break
                angles = 2 * np.pi * frequency * times
                waves = np.array([np.cos(angles), np.sin(angles)])
                more = basis_of(cycles, centred(waves), centred(waves * (times - times.mean())))
                if len(more) == len(cycles):
                    break
                cycles = more
        return cycles

    def _trend(self, degree: int) -> np.ndarray:
        """Return a steady drift, and then Legendre's polynomials in the times' ranks."""
        ranks, moments = pd.factorize(self.line.times, sort=True)
        bends = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(moments)), degree).T[2:, ranks]
        return centred(np.vstack([self.line.times, bends]))


def _strongest_line(values: np.ndarray, times: np.ndarray, degree: int) -> float | None:
    """Return the frequency of the highest peak of the periodogram that stands out from its neighbours.

    The slowest are left to the trend. The chance of a ratio to the median is that of exponentials.
    """
    sums = np.bincount(times - times.min(), values)
    length = 2 * _OVERSAMPLING * next_fast_len(len(sums) // 2 + 1)
    power = np.abs(rfft(sums, length)) ** 2 + _ROUNDING**2 * (sums @ sums or 1.0)
    noise = median_filter(power[::_OVERSAMPLING], _NEIGHBOURS, mode="mirror")
    around = np.pad(power, 1, "reflect")
    peaks = np.flatnonzero((power > around[:-2]) & (power >= around[2:]))
    peaks = peaks[peaks >= _OVERSAMPLING * max(degree // _DEGREES_PER_CYCLE, 1)]
    ratios, ranks = power[peaks] / noise[peaks // _OVERSAMPLING], np.arange(_NEIGHBOURS // 2, _NEIGHBOURS) + 1
    peaks = peaks[sum(np.log1p(ratios / rank) for rank in ranks) > np.log(len(sums) / _FALSE_LINES)]
    return peaks[power[peaks].argmax()] / length if len(peaks) else None


def _deviances(outcome: np.ndarray, known: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return that of least squares on an orthonormal basis, and then after each further term."""
    residual, (units, triangle) = less(outcome, known)[0], np.linalg.qr(less(terms, known).T)
    is_new = np.diag(triangle) ** 2 > _ROUNDING * np.sum(terms**2, axis=1)
    left = residual @ residual - np.cumsum(np.append(0, (is_new * (residual @ units)) ** 2))
    return len(residual) * np.log(np.maximum(left, _ROUNDING * np.sum(outcome**2) + np.finfo(float).tiny))


def _apart_from(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the part of an orthonormal basis that is orthogonal to these columns."""
    if not len(columns) or not len(basis):
        return basis
    return null_space(basis_of(columns) @ basis.T, np.sqrt(_PERIODIC)).T @ basis


def basis_of(*blocks: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of these (vectors, rows)."""
    vectors = np.vstack(blocks)
    sizes = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors / np.maximum(sizes, np.finfo(float).tiny)
    return orth(vectors.T, np.sqrt(_ROUNDING)).T if len(vectors) else vectors


def less(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - values @ basis.T @ basis


def _share_left(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.sum(less(values, basis) ** 2, axis=1) / (np.sum(values**2, axis=1) + np.finfo(float).tiny)
