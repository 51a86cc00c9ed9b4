"""What time adds to a search: courses to adjust for, and the past of columns that may act late.

Lags are screened as in Box and Jenkins's method, by the cross-correlations of prewhitened series.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tacitfit._features.sampling.serial import centred
from tacitfit._inference.courses import Clock, basis_of, less
from tacitfit._inference.findings.search import Problem
from tacitfit._inference.findings.series import read_series
from tacitfit._operators.dense_design import DenseDesign, slices
from tacitfit._operators.joined_design import JoinedDesign
from tacitfit._sparse.path.layout import Layout

_LONGEST_LAG, _ROWS_PER_LAG = 24, 8  # a day of hours, or two years of months. A lag loses as many rows
_FALSE_SCREENS = 0.05  # the chance of a needless second search, whose many lags cost the columns some power
_MOST_LATE = 5  # features, each of which is offered at every lag
_BLOCK_CELLS = 2**20


def with_timing(problem: Problem, leads: np.ndarray, clock: Clock) -> Problem | None:
    """Return the problem with kept courses and further features, or none if time adds nothing."""
    layout, rows, past = problem.layout, np.flatnonzero(problem.response.weights), _past_rows(clock)
    columns = _read(problem, np.union1d(layout.kept, layout.columns(leads)), clock)
    cycles, trend = clock.courses(columns)
    courses = np.vstack([cycles, trend])
    residual = less(centred(clock.outcome[None]), basis_of(clock.explained(columns), courses))[0]
    late = _late_features(problem, clock, residual, past)
    if not len(late) and not len(courses):
        return None

    terms, lags = layout.columns(late), np.arange(1, len(past))
    copied, delays = np.tile(terms, len(lags)), np.repeat(lags, len(terms))
    width, count = len(problem.sources), len(copied)
    added = np.zeros((count + len(courses), problem.design.shape[0]))
    added[:count, rows] = _read(problem, terms, clock)[:, past[1:]].swapaxes(0, 1).reshape(count, len(rows))
    added[count:, rows] = courses

    def with_copies(masks: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        copies = {}
        for at in np.flatnonzero(np.isin(copied, list(masks))).tolist():
            copies[width + at] = np.zeros(problem.design.shape[0], bool)
            copies[width + at][rows] = masks[copied[at]][rows[past[delays[at]]]]
        return masks | copies

    holes, blank = problem.holes, np.zeros(len(courses), int)
    return replace(
        problem,
        design=JoinedDesign(problem.design, DenseDesign(added.T, problem.design.workers), None),
        layout=Layout(
            np.append(layout.members, width + np.arange(count)),
            np.append(layout.starts, layout.starts[-1] + np.cumsum(np.tile(layout.sizes(late), len(lags)))),
            np.append(layout.kept, width + np.arange(count, len(added))),
        ),
        sources=np.concatenate([problem.sources, problem.sources[copied], blank]),
        is_excluded=np.append(problem.is_excluded, np.zeros(len(added), bool)),
        lags=np.concatenate([problem.lags, delays, blank]),
        trend_terms=len(trend),
        holes=replace(holes, filled=with_copies(holes.filled), levelled=with_copies(holes.levelled)),
    )


def _read(problem: Problem, terms: np.ndarray, clock: Clock) -> np.ndarray:
    order = clock.line.order()
    return read_series(problem, terms, np.flatnonzero(problem.response.weights)[order])[:, np.argsort(order)]


def _past_rows(clock: Clock) -> np.ndarray:
    """Return for each lag from 0 the row so much earlier, or the series' first. A time must have one row."""
    line, order, age = clock.line, clock.line.order(), clock.line.ages()
    is_series = clock.is_dated and np.diff(line.times[order])[age[1:] > 0].all()
    lags = np.arange(1 + is_series * min(_LONGEST_LAG, (age.max() + 1) // _ROWS_PER_LAG))
    past = np.empty((len(lags), len(order)), int)
    past[:, order] = order[np.arange(len(order)) - np.minimum(lags[:, None], age)]
    return past


def _late_features(problem: Problem, clock: Clock, residual: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Return those whose innovations, at some lag, go most clearly with the residual's.

    Lag 0 counts, since the residual holds the last innovation of a slow lead that acts one row late.
    """
    layout, (lags, count) = problem.layout, past.shape
    if lags == 1 or not len(layout):
        return np.empty(0, int)
    residual = _innovations(residual[None], past[1])[0]
    is_known = np.vstack([np.ones(count, bool), past[1:] != past[:-1]])
    shifted = np.array(
        [np.bincount(rows, each, count) for rows, each in zip(past, is_known * residual, strict=True)]
    )
    scores = np.concatenate(
        [
            np.abs(_innovations(_read(problem, layout.members[part], clock), past[1]) @ shifted.T).max(axis=1)
            for part in slices(len(layout.members), max(_BLOCK_CELLS // count, 1))
        ]
    )
    line = -ndtri(_FALSE_SCREENS / (2 * lags * len(scores))) / np.sqrt(count)
    scores = np.maximum.reduceat(scores * ~problem.is_excluded[layout.members], layout.starts[:-1])
    best = np.argsort(-scores, kind="stable")[:_MOST_LATE]
    return np.sort(best[scores[best] > line])


def _innovations(values: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return what the row before leaves of each of the (columns, rows), at unit length."""
    has_past, tiny = before != np.arange(len(before)), np.finfo(float).tiny
    now, then = centred(values[:, has_past]), centred(values[:, before[has_past]])
    now -= then * (np.sum(now * then, axis=1) / (np.sum(then**2, axis=1) + tiny))[:, None]
    innovations = np.zeros(values.shape)
    innovations[:, has_past] = now / (np.linalg.norm(now, axis=1, keepdims=True) + tiny)
    return innovations
