"""A second pass for a narrow table: each hole is regressed on its row, by the filled table's covariance.

A low rank explains columns that move together. It misses a tie among a few of them, such as a total and
its parts, which is a small eigenvalue of the covariance and not a large one. It also misses ties that hold
among logarithms. The filled table shows both.
"""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.log_scale import skewed_columns
from tacitfit._lowrank.filling.low_rank import LowRankFit
from tacitfit._lowrank.predict.axes import MOST_AXES
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._lowrank.predict.normal import NormalRows, Scale
from tacitfit._selection import matrix_rules as rules
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._storage.records import storable

_LEAST_ROWS_PER_COLUMN = 4
# The filled table's covariance already holds the noise, so it needs only this share of it for a ridge.
_NOISE_SHARE = 0.05


@storable
@dataclass(frozen=True)
class SecondPass:
    """`weight` is this pass's in an average with the low rank. A logged column stays under its `ceilings`."""

    normal: NormalRows
    ceilings: np.ndarray
    weight: float

    def fill(self, table: np.ndarray) -> np.ndarray:
        scale = self.normal.scale
        return np.minimum(scale.restored(self.normal.expected(scale.standard(table))), self.ceilings)


def is_narrow(shape: tuple[int, ...]) -> bool:
    return 1 < shape[1] <= min(MOST_AXES, shape[0] / _LEAST_ROWS_PER_COLUMN)


def choose_second_pass(
    table: np.ndarray, low_rank: LowRankFit, hidden: list[np.ndarray], guesses: list[np.ndarray]
) -> tuple[SecondPass, list[np.ndarray]] | None:
    """Return the pass, if it helps, and what it makes of each fold's `guesses`, which did not see `hidden`.

    The candidates are no pass, a pass on the table as it is, and one with its skewed columns logged.
    """
    if low_rank.fit.loss < rules.NEARLY_EXACT:
        return None
    matrix, ridge = low_rank.matrix, _NOISE_SHARE * low_rank.fit.loss
    plain = Scale(np.zeros(table.shape[1], bool), matrix.centres[:-1], matrix.scales[:-1])
    scales = [plain, *([Scale.of(table, logged)] if (logged := skewed_columns(table)).any() else [])]
    units = np.where(plain.spreads > 0, plain.spreads, np.inf)
    trainings = [np.where(mask, np.nan, table) for mask in hidden]

    # A skewed column is scored on square roots. On its own scale, a few giants would decide everything.
    truth = np.where(logged, np.sqrt(np.abs(table)), table)
    if logged.any():
        units[logged] = np.nanstd(truth[:, logged], axis=0)

    def errors(fills: list[np.ndarray]) -> np.ndarray:
        parts = []
        for fill, held in zip(fills, low_rank.data.held, strict=True):
            guess = fill[held.rows, held.columns]
            guess = np.where(logged[held.columns], np.sqrt(np.maximum(guess, 0)), guess)
            parts.append((guess - truth[held.rows, held.columns]) / units[held.columns])
        return np.concatenate(parts)

    first, weights, candidates = errors(guesses), [0.0], [guesses]
    for scale in scales:
        pairs = list(zip(trainings, guesses, strict=True))
        seconds = [_among_filled(known, guess, scale, ridge, 1).fill(known) for known, guess in pairs]
        change = first - errors(seconds)
        weights.append(float(np.clip(first @ change / max(change @ change, 1e-300), 0, 1)))
        averages = (
            each + weights[-1] * (second - each) for each, second in zip(guesses, seconds, strict=True)
        )
        candidates.append(list(map(matrix.clipped, averages)))
    if not (chosen := choose_simplest([errors(each) ** 2 for each in candidates])):
        return None
    return _among_filled(table, matrix.whole(), scales[chosen - 1], ridge, weights[chosen]), candidates[
        chosen
    ]


def _among_filled(
    table: np.ndarray, guess: np.ndarray, scale: Scale, ridge: float, weight: float
) -> SecondPass:
    is_used, identity = ~np.isnan(table).all(axis=1), np.eye(table.shape[1])
    table, guess = table[is_used], guess[is_used]
    lows, highs = (
        np.where(scale.logged, f.reduce(table), end) for f, end in ((np.fmin, -np.inf), (np.fmax, np.inf))
    )
    scores = scale.standard(np.where(np.isnan(table), np.fmax(guess, lows), table))
    normal = NormalRows(scale, FoldIn.like(scores, identity, 1 / ridge))
    if scale.logged.any():  # the low rank's guesses are poor on this scale, so they are made again
        normal = NormalRows(scale, FoldIn.like(normal.expected(scale.standard(table)), identity, 1 / ridge))
    return SecondPass(normal, highs, weight)
