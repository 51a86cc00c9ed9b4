"""Where the training rows lay, so that a prediction far outside them comes with a note."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from tacitfit._notes import counted, listing, note
from tacitfit._storage.records import storable

_WATCHED = 100  # the strongest columns; the rest show only through the prediction, so X is not read again
_FAR = 0.5  # of a range's width, past its end: about 5.5 standard deviations out, for 200 normal rows
_FELT = 0.05  # of the predictions' range: a far value that moves a prediction by less does no harm
_BLOCK_CELLS = 2**22


@storable
@dataclass(frozen=True)
class TrainingRange:
    columns: np.ndarray
    values: np.ndarray
    """(2, columns): the least and the greatest."""
    predictor: np.ndarray
    """(2, outputs), without the offset."""

    @classmethod
    def of(
        cls, design: Any, rows: np.ndarray, coef: np.ndarray, effects: np.ndarray, predictor: np.ndarray
    ) -> Self:
        """`effects` ranks the columns that have a weight, and `rows` are those that were trained on."""
        columns = np.sort(np.flatnonzero(coef.any(axis=0))[np.argsort(-effects, kind="stable")[:_WATCHED]])
        values = np.empty((2, len(columns)))
        for part, block in _blocks(design, columns):
            values[:, part] = _ends(block.T.take(rows, axis=1).T)
        return cls(columns, values, _ends(predictor[rows]))

    def note_far_rows(
        self, design: Any, coef: np.ndarray, predictor: np.ndarray, names: Sequence[str]
    ) -> None:
        width = np.ptp(self.predictor, axis=0)
        is_far = np.any((_past(predictor, self.predictor) > _FAR * width) & (width > 0), axis=1)
        reach = np.max(np.abs(coef[:, self.columns]).T / np.where(width > 0, width, np.inf), axis=1)
        allowed = np.maximum(_FAR * np.ptp(self.values, axis=0), _FELT / np.maximum(reach, 1e-300))
        causes = []
        for part, block in _blocks(design, self.columns):
            is_outside = _past(block, self.values[:, part]) > allowed[part]
            is_far |= is_outside.any(axis=1)
            causes += self.columns[part][is_outside.any(axis=0)].tolist()
        if is_far.any():
            named = [names[column] for column in causes]
            note(
                f"{counted(is_far.sum(), 'row')} of {len(is_far):,} lay far outside the training data"
                f"{f', in {listing(named)}' if named else ''}. The first is row {is_far.argmax() + 1}, "
                "counting from 1. Predictions and intervals for such rows may be far off."
            )


def _blocks(design: Any, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """These columns as (rows, a few at a time)."""
    step = max(_BLOCK_CELLS // design.shape[0], 8)
    for start in range(0, len(columns), step):
        yield slice(start, start + step), dense_columns(design, columns[start : start + step])


def dense_columns(design: Any, columns: np.ndarray) -> np.ndarray:
    """Return a few columns, in rising order, of a `Design` or a matrix in memory: (rows, columns)."""
    if not len(columns):
        return np.empty((design.shape[0], 0))
    block = design.columns(columns).T if hasattr(design, "columns") else design[:, columns]
    return block.toarray() if sp.issparse(block) else block


def _ends(values: np.ndarray) -> np.ndarray:
    return np.array([values.min(axis=0), values.max(axis=0)])


def _past(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.maximum(ends[0] - values, values - ends[1])
