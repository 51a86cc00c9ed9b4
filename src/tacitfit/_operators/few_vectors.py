"""Products of a C-ordered matrix with a few vectors, for which BLAS spends longer on packing than on sums.

Six vectors go at a time: the default folds and the full fit. Their sums stay in the processor's registers.
"""

import numpy as np

from tacitfit._compiling import lean_kernel
from tacitfit._compiling.lanes import LINE_BYTES, aligned, load, prefetch, spread_double, store, total

_LANES, _TOGETHER = LINE_BYTES // 8, 6
_PANEL_ROWS, _PANEL_COLUMNS = 24, 512
"""What is read again and again must stay in the first-level cache."""
_AHEAD = 8 * _LANES


def column_sums(
    matrix: np.ndarray, strip: slice, vectors: np.ndarray, shift: np.ndarray | None, highest: int = 1
) -> np.ndarray:
    """vectors @ (matrix - shift)[:, strip] ** power, stacked for each power from 1 to `highest`."""
    count, width = len(vectors), strip.stop - strip.start
    whole, centres = width - width % _LANES, np.zeros(width) if shift is None else shift[strip]
    factors = np.zeros((len(matrix), count + -count % _TOGETHER))
    factors[:, :count] = vectors.T
    sums = aligned(highest * factors.shape[1], width + -width % _LANES, float)
    sums.fill(0.0)
    _add_column_sums(matrix, strip.start, centres[None, :whole], factors, sums)
    sums = sums.reshape(highest, -1, sums.shape[1])[:, :count, :width]
    if whole < width:
        rest = matrix[:, strip.start + whole : strip.stop] - centres[whole:]
        sums[:, :, whole:] = [vectors @ rest ** (power + 1) for power in range(highest)]
    return sums


def row_sums(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """vectors @ matrix.T."""
    count, width = vectors.shape
    whole = width - width % _LANES
    factors = aligned(count + -count % _TOGETHER, whole, float)
    factors[:count], factors[count:] = vectors[:, :whole], 0.0
    sums = np.zeros((len(factors), len(matrix)))
    _add_row_sums(matrix, factors, sums)
    return sums[:count] + vectors[:, whole:] @ matrix[:, whole:].T if whole < width else sums[:count]


@lean_kernel
def _add_column_sums(
    matrix: np.ndarray, begin: int, centres: np.ndarray, factors: np.ndarray, sums: np.ndarray
) -> None:
    for top in range(0, len(matrix), _PANEL_ROWS):
        bottom = min(top + _PANEL_ROWS, len(matrix))
        for q in range(0, centres.shape[1], _LANES):
            centre, power, v = load(centres, 0, q), 1, 0
            for s in range(0, len(sums), _TOGETHER):
                a, b, c = load(sums, s, q), load(sums, s + 1, q), load(sums, s + 2, q)
                d, e, f = load(sums, s + 3, q), load(sums, s + 4, q), load(sums, s + 5, q)
                for i in range(top, bottom):
                    prefetch(matrix, i, begin + q + _AHEAD)
                    x = first = load(matrix, i, begin + q) - centre
                    if power > 1:
                        x = x * x
                        x = x if power == 2 else x * (first if power == 3 else x)
                    a, b = a + spread_double(factors[i, v]) * x, b + spread_double(factors[i, v + 1]) * x
                    c, d = c + spread_double(factors[i, v + 2]) * x, d + spread_double(factors[i, v + 3]) * x
                    e, f = e + spread_double(factors[i, v + 4]) * x, f + spread_double(factors[i, v + 5]) * x
                for k, lanes in enumerate((a, b, c, d, e, f)):
                    store(sums, s + k, q, lanes)
                v += _TOGETHER
                if v == factors.shape[1]:
                    power, v = power + 1, 0


@lean_kernel
def _add_row_sums(matrix: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    last = len(matrix) - 1
    for left in range(0, factors.shape[1], _PANEL_COLUMNS):
        right = min(left + _PANEL_COLUMNS, factors.shape[1])
        for v in range(0, len(factors), _TOGETHER):
            for i in range(len(matrix)):
                a = b = c = d = e = f = spread_double(0)
                for q in range(left, right, _LANES):
                    prefetch(matrix, min(i + 2, last), q)
                    x = load(matrix, i, q)
                    a, b = a + load(factors, v, q) * x, b + load(factors, v + 1, q) * x
                    c, d = c + load(factors, v + 2, q) * x, d + load(factors, v + 3, q) * x
                    e, f = e + load(factors, v + 4, q) * x, f + load(factors, v + 5, q) * x
                for k, lanes in enumerate((a, b, c, d, e, f)):
                    sums[v + k, i] += total(lanes)
