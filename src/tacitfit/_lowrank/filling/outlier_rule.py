"""Judging a row's cells: an outlier is far from the rest of its column, and its row does not explain it."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.filling.fences import is_beyond
from tacitfit._lowrank.predict.normal import NormalRows
from tacitfit._operators.entries import Cells
from tacitfit._storage.records import storable

EXPLAINED = 0.5
"""A row explains a peak if it predicts this share of it, however large the peak is."""


@storable
@dataclass(frozen=True)
class OutlierRule:
    """A cell is a suspect beyond `fences`, and an outlier if its row misses it by more than `tolerances`.

    Both are distances from `centres`, below and above.
    """

    centres: np.ndarray
    fences: np.ndarray
    tolerances: np.ndarray
    in_time_order: bool

    def suspects(self, cells: Cells) -> np.ndarray:
        return is_beyond(cells, self.centres, self.fences)

    def marks(self, cells: Cells, normal: NormalRows) -> np.ndarray:
        """Mark the outliers. Cells must be sorted by row, and hold all that is known of a suspect's row."""
        is_outlier = self.suspects(cells)
        if self.in_time_order and is_outlier.any():
            is_outlier &= ~lasting(cells, is_outlier, self.centres)
        for row in np.unique(cells.rows[is_outlier]):
            span = slice(*np.searchsorted(cells.rows, [row, row + 1]))
            is_outlier[span][is_outlier[span].copy()] = self._unexplained(
                cells.select(span), is_outlier[span], normal
            )
        return is_outlier

    def _unexplained(self, row: Cells, is_suspect: np.ndarray, normal: NormalRows) -> np.ndarray:
        """Predict each suspect from its row's inliers, and again from those and the other suspects."""
        suspects = row.select(is_suspect)
        predictions = [normal.each_from_the_others(row, ~is_suspect)[is_suspect]]
        # Equal values are one code for "missing", and do not vouch for each other.
        can_vouch = ~is_suspect | (np.count_nonzero(row.values[:, None] == suspects.values, axis=1) == 1)
        if np.count_nonzero(can_vouch & is_suspect) > 1:
            predictions.append(normal.each_from_the_others(row, can_vouch)[is_suspect])
        peaks = suspects.values - self.centres[suspects.columns]
        tolerances = self.tolerances[(peaks > 0).astype(int), suspects.columns]
        misses = np.abs(suspects.values - predictions).min(axis=0)
        return misses > np.maximum(tolerances, (1 - EXPLAINED) * np.abs(peaks))


def lasting(cells: Cells, is_suspect: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Mark the suspects among three or more that follow each other and vary, as at a new level."""
    order = np.lexsort((cells.rows, cells.columns))
    columns, values, flags = cells.columns[order], cells.values[order], is_suspect[order]
    steps = np.abs(np.diff(values))
    is_linked = flags[1:] & flags[:-1] & (columns[1:] == columns[:-1])
    is_linked &= steps < EXPLAINED * np.abs(values[1:] - centres[columns[1:]])
    runs = np.cumsum(np.append(False, ~is_linked))
    changes = np.bincount(runs[1:], is_linked & (steps > 0), runs[-1] + 1)
    return (changes[runs] >= 2)[np.argsort(order)]


@storable
@dataclass(frozen=True)
class Outliers:
    """The outliers of the fitted rows, and the rule for new rows."""

    rule: OutlierRule
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def cells(self) -> Cells:
        return Cells(self.rows, self.columns, self.values, np.ones(len(self.rows)))
