"""The least and the greatest prediction for each column."""

import numpy as np
from scipy.special import ndtr

from tacitfit._lowrank.completion.tally import Extreme, Tally
from tacitfit._lowrank.completion.units import Choice

# Values pile up at a bound, such as five stars or a black pixel, if this many and this share are on it.
_PILE, _PILE_SHARE = 5, 0.005
# A column whose least value is within this many standard deviations of zero could be filled below it.
_NEAR_ZERO = 2
# Fewer values than this can all be positive by chance.
_FEWEST_POSITIVE = 8
# Among columns that share a unit and do go below zero, one is held up only if this many of its values should.
_MISSED_NEGATIVES = 5


def choose_bounds(tally: Tally, clip: Choice, by_column: bool) -> tuple[np.ndarray, np.ndarray]:
    """With "auto", use an end where values pile up, and keep a column that is never negative so."""

    def bound(extreme: Extreme) -> np.ndarray:
        extreme, counts = (extreme, tally.counts) if by_column else (extreme.overall(), tally.count)
        least_ties = np.maximum(_PILE, _PILE_SHARE * counts) if clip == "auto" else 1 if clip else np.inf
        return np.where(extreme.ties >= least_ties, extreme.values, np.full(len(tally.counts), -np.inf))

    lows = bound(tally.bottom)
    if clip == "auto":
        least = tally.bottom.values if by_column else tally.bottom.values.min()
        floors = np.where(
            (least > 0) & np.isfinite(least), least / 2, 0
        )  # a positive amount keeps its logarithm
        lows = np.where(_stays_positive(tally, by_column), np.maximum(lows, floors), lows)
    return lows, -bound(tally.top)


def _stays_positive(tally: Tally, by_column: bool) -> np.ndarray:
    least, spreads = tally.bottom.values, tally.spreads
    is_near = (least >= 0) & (least <= _NEAR_ZERO * spreads) & (tally.counts >= _FEWEST_POSITIVE)
    if least.min() >= 0 and (is_near.any() or not by_column):
        return np.full(len(least), tally.count >= _FEWEST_POSITIVE)
    if by_column:
        return is_near
    expected = tally.counts * ndtr(-tally.means / np.where(spreads > 0, spreads, np.inf))
    return is_near & (expected >= _MISSED_NEGATIVES)
