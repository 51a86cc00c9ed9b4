"""Finding rows that repeat more often than chance allows, in any kind of X."""

import numpy as np
import pandas as pd

from tacitfit._features.sampling.ids import LEAST_REPEATED, MANY_VALUES
from tacitfit._operators.design import Design

_FIRST_COLUMNS = 256  # most rows differ within so few, which saves a pass over a wide X
_DIGITS = 40  # binary. Sums over equal rows may differ in their last bits
_BEYOND_CHANCE = 4  # times the pairs of copies that unrelated parts of a row would give
_LEAST_COMPLETE = 0.8  # of pairs that agree in part. Chance gives more near copies than whole ones


def sketch(design: Design, rows: np.ndarray) -> np.ndarray:
    """A random sum of the odd columns, and one of the even, for each of `rows`."""
    weights = np.zeros((design.shape[1], 2))
    draws = np.random.default_rng(0).uniform(1, 2, len(weights))
    for count in sorted({min(_FIRST_COLUMNS, len(weights)), len(weights)}):
        weights[np.arange(count), np.arange(count) % 2] = draws[:count]
        with np.errstate(all="ignore"):  # the fit names a column that is not finite
            sums = design.multiply(weights)[rows]
        if not _often_repeats(sums[:, 0]):
            break
    return sums


def find_copies(sums: np.ndarray, outcome: np.ndarray) -> np.ndarray | None:
    """A number for each set of copies, in X or else in X and y; None if chance explains them."""
    if not _often_repeats(sums[:, 0]):
        return None
    odd, even, outcomes = (
        pd.factorize(_rounded(each), use_na_sentinel=False)[0] for each in (*sums.T, outcome)
    )
    in_x = _joined(odd, even)
    whole = _joined(in_x, outcomes)
    for copies, part, rest in ((in_x, *sorted((odd, even), key=_pairs)), (whole, outcomes, in_x)):
        if copies.max() + 1 >= MANY_VALUES and _often_repeats(copies):
            by_chance = _pairs(part) * _pairs(rest) / (len(copies) * (len(copies) - 1))
            if _pairs(copies) >= max(_BEYOND_CHANCE * by_chance, _LEAST_COMPLETE * _pairs(part)):
                return copies
    counts = np.bincount(whole)
    if len(counts) >= MANY_VALUES and np.gcd.reduce(counts) > 1:
        # The table was stacked on itself. Only its copies are dependent, and not those that chance made.
        return _joined(whole, pd.Series(whole).groupby(whole).cumcount().to_numpy() // np.gcd.reduce(counts))
    return None


def _rounded(values: np.ndarray) -> np.ndarray:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2.0**_DIGITS), exponents)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * len(first) + second)[0]


def _often_repeats(values: np.ndarray) -> bool:
    ordered = np.sort(_rounded(values))
    return int(np.count_nonzero(ordered[1:] == ordered[:-1])) >= LEAST_REPEATED * len(values)


def _pairs(codes: np.ndarray) -> float:
    """The ordered pairs of rows that share a code."""
    counts = np.bincount(codes).astype(float)
    return counts @ (counts - 1)
