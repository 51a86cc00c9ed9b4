"""A second pass for a narrow table: each row is folded in again, among the rows of the filled table.

A low rank explains columns that move together. It misses a tie among a few of them, such as a total and
its parts, which is a small eigenvalue of the covariance and not a large one. The filled table shows both.
"""

import math
from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._operators.entries import Cells, Holdout
from tacitfit._selection.matrix_rules import SECOND_PASS_ERRORS

_MOST_COLUMNS, _LEAST_ROWS_PER_COLUMN = 64, 4
# The filled table's covariance already holds the noise, so the flow runs almost to its end.
_NOISE_SHARE = 0.05
_NEARLY_EXACT = 1e-6


@dataclass(frozen=True)
class SecondPass(FoldIn):
    """`share` is its weight beside the low-rank model's. The fields are part of the saved format."""

    share: float


def is_narrow(shape: tuple[int, int]) -> bool:
    return 1 < shape[1] <= min(_MOST_COLUMNS, shape[0] / _LEAST_ROWS_PER_COLUMN)


def choose_second_pass(
    cells: Cells, holdout: Holdout, tuning: Model, final: Model
) -> tuple[SecondPass, np.ndarray] | None:
    """The pass and its predictions of the held-out cells, if it helps `tuning`, which did not see those."""
    training = cells.select(~holdout.picks(cells.rows, cells.columns))
    held = cells.select(holdout.scores(cells.rows, cells.columns))
    first = tuning.cells(held.rows, held.columns)
    errors = held.values - first
    if np.mean(errors**2) < _NEARLY_EXACT:
        return None
    time = 1 / (_NOISE_SHARE * float(np.mean(errors**2)))
    rows, places = np.unique(held.rows, return_inverse=True)
    second = _among_filled(training, tuning, time).rows(training.of_rows(rows), len(rows))
    changes = second[places, held.columns] - first
    gains = errors * changes
    if gains.sum() <= SECOND_PASS_ERRORS * math.sqrt(len(gains)) * gains.std():
        return None
    share = min(float(gains.sum() / (changes @ changes)), 1)
    return SecondPass(**vars(_among_filled(cells, final, time)), share=share), first + changes


def _among_filled(cells: Cells, model: Model, time: float) -> FoldIn:
    left, right = model.stacked()
    filled = left @ right.T
    filled[cells.rows, cells.columns] = cells.values
    return FoldIn.like(filled[np.bincount(cells.rows, minlength=len(left)) > 0], np.eye(len(right)), time)
