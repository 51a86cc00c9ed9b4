"""Each column predicted from its own past. Tables are float32, standardized, and have no holes."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tacitfit._compiling import lean_kernel
from tacitfit._storage.records import storable

_FIRST_LAGS = (1, 2)
# Enough for a day and a week with their neighbours. Each lag costs a pass over the table.
_MOST_LAGS = 10
# A week of minutes. A lag must also fit three times into a series.
_LONGEST_LAG = 10_100
# The share of the unexplained variance that a further lag must remove, beyond three parameters' luck.
_LEAST_GAIN, _LUCK = 0.01, 3
# The columns share their lags, so this many can choose them.
_VOTERS = 24
# A column's coefficients start from the median column's, with the weight of this many rows.
_POOLING = 10
# Keeps a constant or exactly predictable column from getting an infinite weight.
_LEAST_VARIANCE = 1e-6


def choose_lags(table: np.ndarray, length: int) -> np.ndarray:
    """Add the lag that predicts best, and the one after it, while that pays. Days and weeks emerge so.

    The table may hold several series, of which the longest has `length` rows.
    """
    height, voters = len(table), table[:, :: -(-table.shape[1] // _VOTERS)].T.astype(float)
    longest, size = min(length // 3, _LONGEST_LAG), fft.next_fast_len(2 * height, real=True)
    covariances = fft.irfft(np.abs(fft.rfft(voters, size)) ** 2, size)[:, : longest + 2]
    correlations = covariances / np.maximum(covariances[:, :1], _LEAST_VARIANCE)
    correlations[:, 0] = 1 + _LEAST_VARIANCE
    lags, offered = np.array(_FIRST_LAGS)[: max(longest, height > 2)], np.arange(1, longest)
    while len(lags) < min(_MOST_LAGS, len(offered)):
        inverse = np.linalg.inv(correlations[:, np.abs(lags[:, None] - lags)])
        ties, known = correlations[:, np.abs(lags[:, None] - offered)], correlations[:, lags, None]
        overlaps = inverse @ ties
        left = 1 + _LEAST_VARIANCE - (known * (inverse @ known)).sum(axis=1)
        news = np.maximum(1 - (overlaps * ties).sum(axis=1), _LEAST_VARIANCE)
        gains = ((correlations[:, offered] - (overlaps * known).sum(axis=1)) ** 2 / news / left).mean(axis=0)
        gains[np.isin(offered, lags)] = 0
        if not gains.max() > _LEAST_GAIN + _LUCK / height:
            break
        lags = np.union1d(lags, offered[gains.argmax()] + np.arange(2))
    return lags


@storable
@dataclass(frozen=True)
class OwnLags:
    """A row that has only its first m lags behind it uses `filters[m]`, so the first rows need no past.

    `filters[m, k, j]` multiplies column j's value `lags[k]` rows back. `lags[0]` is 0, and the sum is the
    error of the prediction, in units of its standard deviation.
    """

    lags: np.ndarray
    filters: np.ndarray

    @classmethod
    def learn(cls, table: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> "OwnLags":
        lags, width = np.append(0, lags).astype(np.intp), table.shape[1]
        sums = np.zeros((len(lags), len(lags), len(lags), width))
        _add_products(table, lags, weights, sums)
        sums = np.cumsum(sums[::-1], axis=0)[::-1]  # a row with many lags also has the first few
        filters = np.zeros((len(lags), len(lags), width), np.float32)
        for count, lag in enumerate(lags):
            total = max(float(weights[lag:].sum()), 1)
            lower = sums[count, : count + 1, : count + 1].transpose(2, 0, 1) / total
            filters[count, : count + 1] = _whitening(lower + np.tril(lower, -1).mT, total).T
        return cls(lags, filters)

    def errors(self, table: np.ndarray) -> np.ndarray:
        return self._filtered(table, transposed=False)

    def transposed(self, errors: np.ndarray) -> np.ndarray:
        return self._filtered(errors, transposed=True)

    def _filtered(self, table: np.ndarray, transposed: bool) -> np.ndarray:
        result = np.zeros_like(table)
        _add_filtered(table, self.lags, self.filters, transposed, result)
        return result


def _whitening(moments: np.ndarray, count: float) -> np.ndarray:
    """From each column's moments of its value and its lags, make the filter whose output has variance 1."""
    past, ties, identity = moments[:, 1:, 1:], moments[:, 1:, :1], np.eye(moments.shape[1] - 1)
    own = np.linalg.solve(past + _LEAST_VARIANCE * identity, ties)
    variances = np.maximum(moments[:, 0, 0] - (own * ties).sum(axis=(1, 2)), _LEAST_VARIANCE)
    pull = (_POOLING * variances / count + _LEAST_VARIANCE)[:, None, None]
    pooled = np.linalg.solve(past + pull * identity, ties + pull * np.median(own, axis=0))[..., 0]
    return np.column_stack([np.ones(len(pooled)), -pooled]) / np.sqrt(variances)[:, None]


@lean_kernel
def _add_products(table: np.ndarray, lags: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    count = 0
    for row in range(len(table)):
        if count + 1 < len(lags) and row >= lags[count + 1]:
            count += 1
        for a in range(count + 1):
            for b in range(a + 1):
                first, second, total = table[row - lags[a]], table[row - lags[b]], sums[count, a, b]
                for column in range(len(total)):
                    total[column] += np.float64(weights[row]) * first[column] * second[column]


@lean_kernel
def _add_filtered(
    table: np.ndarray, lags: np.ndarray, filters: np.ndarray, transposed: bool, result: np.ndarray
) -> None:
    count = 0
    for row in range(len(table)):
        if count + 1 < len(lags) and row >= lags[count + 1]:
            count += 1
        for k in range(count + 1):
            source, target = (row, row - lags[k]) if transposed else (row - lags[k], row)
            values, factors, total = table[source], filters[count, k], result[target]
            for column in range(len(total)):
                total[column] += factors[column] * values[column]
