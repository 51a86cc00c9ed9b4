"""Score tests of residuals, which say which columns and which pairs are worth expanding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.binned_tables import interpolate

_BINS, _ROWS_FOR_EDGES = 10, 200
"""Ten bins follow a wave or two across a column, and a sample's deciles are close enough."""
_SIDE_COLUMNS = 6
"""The search costs their square, and more find no better pairs."""
_FLATTENING = 0.5
"""The power of its noise that divides each product's statistic, lest the slowest drown the rest."""
_MOST_DIRECTIONS = 3
"""Of many classes or targets, pairs are sought for the residuals' first principal components."""
_ROWS_AT_A_TIME = 4096


class ColumnTests(NamedTuple):
    """Chi-squared statistics (vectors, columns), which allow for noise that is not the same in every row."""

    line: np.ndarray
    bins: np.ndarray
    """Of the residuals' means in each decile. A quiet one gets the average noise, as the fit gave it."""
    freedom: np.ndarray
    """That of `bins`. A `line` has 1."""


def column_tests(columns: np.ndarray, residuals: np.ndarray) -> ColumnTests:
    """Test (columns, rows) against residuals (vectors, rows) that each sum to zero."""
    (count, rows), vectors = columns.shape, len(residuals)
    sample = np.sort(columns[:, :: 1 + rows // _ROWS_FOR_EDGES], axis=1)
    bins = np.zeros(columns.shape, np.uint8)
    for edge in sample[:, np.arange(1, _BINS) * sample.shape[1] // _BINS].T:
        bins += columns > edge[:, None]
    cells = np.add(bins.T, _BINS * np.arange(count, dtype=np.int32), order="C").ravel()
    starts = np.arange(0, cells.size + 1, count, dtype=np.int32)
    indicators = sp.csc_array((np.ones(cells.size), cells, starts), (_BINS * count, rows))
    sums = (indicators @ np.vstack([residuals, residuals**2]).T).T.reshape(2, vectors, count, _BINS)
    centred = columns - columns.mean(axis=1, keepdims=True)
    return ColumnTests(
        _over((residuals @ centred.T) ** 2, residuals**2 @ np.square(centred, out=centred).T),
        _over(sums[0] ** 2, np.maximum(sums[1], sums[1].mean(axis=2, keepdims=True))).sum(axis=2),
        np.maximum(np.count_nonzero(sums[1], axis=2) - 1, 1),
    )


def pair_scores(
    sides: Sequence[np.ndarray], places: Sequence[np.ndarray], residuals: np.ndarray, trains: np.ndarray
) -> np.ndarray:
    """Return z-scores (folds, axes, axes) for the products of each two axes' slowest columns.

    `sides` are the axes' bases, `places` the rows' on each, `residuals` is (outputs, rows), and `trains`
    a mask (folds, rows). Each fold is scored on its own rows, so its held-out loss stays honest.
    """
    sides = [side[:, :_SIDE_COLUMNS] for side in sides]
    starts = np.cumsum([0, *(side.shape[1] for side in sides)])
    residuals = np.linalg.eigh(residuals @ residuals.T)[1][:, -_MOST_DIRECTIONS:].T @ residuals
    residuals = (residuals / (np.abs(residuals).max() or 1.0)).astype(np.float32)
    sums = np.zeros((len(trains), len(residuals) + 1, starts[-1], starts[-1]), np.float32)
    patterns = np.unique(np.random.default_rng(0).random(len(trains)) @ trains, return_inverse=True)[1]
    for pattern in range(patterns.max() + 1):  # rows that train the same folds are multiplied once
        alike = np.flatnonzero(patterns == pattern)
        for rows in np.array_split(alike, -(-len(alike) // _ROWS_AT_A_TIME)):
            parts = [interpolate(side, [place[rows]]) for side, place in zip(sides, places, strict=True)]
            columns = np.hstack(parts, dtype=np.float32)
            products = [(columns.T * residual) @ columns for residual in residuals[:, rows]]
            columns *= columns * np.linalg.norm(residuals[:, rows], axis=0)[:, None]
            sums[trains[:, rows[0]]] += np.array([*products, columns.T @ columns])

    def by_pair(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(values, starts[:-1], 1, float), starts[:-1], 2)

    noise = sums[:, -1]
    weights = (noise + 1e-20) ** -_FLATTENING
    excess = by_pair(weights * (np.square(sums[:, :-1]).sum(axis=1) - noise))
    return _over(excess, np.sqrt(by_pair((weights * noise) ** 2) * 2 / len(residuals)))


def _over(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
