"""Units for a symmetric matrix, such as a covariance, whose variables may each have their own."""

import numpy as np

from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.completion.units import Choice, MatrixUnits
from tacitfit._operators.entries import CellParts, Cells

# Variables are taken to share a unit if their columns' largest magnitudes are within this factor.
_ALIKE = 20
# Each round halves the logarithm of what is left to correct.
_ROUNDS = 10


def choose_symmetric_units(cells: CellParts, tally: Tally, standardize: Choice) -> MatrixUnits:
    """Scale rows and columns alike until each one's largest magnitude is 1, by Ruiz's iteration.

    A covariance with its whole diagonal becomes the correlation matrix.
    """
    scales, largest = np.ones(len(tally.counts)), tally.magnitudes
    squares = float(np.sum(tally.squares + tally.counts * tally.means**2))
    if standardize == "auto":
        standardize = bool(largest.max() > _ALIKE * largest.min(where=largest > 0, initial=np.inf))
    for _ in range(_ROUNDS if standardize else 0):
        scales = scales * np.sqrt(np.where(largest > 0, largest, 1))
        sizes, sums = zip(*cells.fetch(_measure, scales), strict=True)
        largest, squares = np.max(sizes, axis=0), sum(sums)
    unit, typical = np.sqrt(squares / tally.count) or 1.0, np.median(scales)
    # Rows are scaled in float32, so their scales are kept near 1.
    return MatrixUnits(
        0 * scales, scales * typical, unit, tally.mean_weight, False, row_scales=scales / typical
    )


def _measure(cells: Cells, scales: np.ndarray) -> tuple[np.ndarray, float]:
    values, largest = np.abs(cells.values) / scales[cells.rows] / scales[cells.columns], np.zeros_like(scales)
    np.maximum.at(largest, cells.columns, values)
    return largest, float(values @ values)
