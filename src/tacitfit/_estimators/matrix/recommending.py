"""Each user's best unseen items, by a completer's predicted ratings and the items' popularity."""

import warnings

import numpy as np
import scipy.sparse as sp

from tacitfit._lowrank.filling.table_model import TableModel
from tacitfit._lowrank.predict.ranking import best_columns
from tacitfit._threads import Workers

# A weight on popularity that orders equal predictions, and leaves their scores as they are.
_TIE_BREAK = 1e-9


def popularity_bonuses(model: TableModel, error: float, popularity: float, min_count: int) -> np.ndarray:
    """Return what each item's score adds to its prediction. It is minus infinity for one that is too rare."""
    counts = model.column_counts[:-1]
    if counts.max() < min_count:
        warnings.warn(f"No item has min_count={min_count} entries, so none is offered.", stacklevel=3)
    if error == 0 or (model.matrix.lows == model.matrix.highs).all():
        warnings.warn(
            "No item's ratings differ, so taste is unknown: the lists favour the commonest items.",
            stacklevel=3,
        )
        error, popularity = 1.0, popularity or _TIE_BREAK
    bonuses = popularity * error * np.log(np.maximum(counts, 1) / counts.max())
    return np.where(counts < min_count, -np.inf, bonuses)


def top_lists(
    model: TableModel, rows: np.ndarray, seen: sp.csr_array, bonuses: np.ndarray, n: int, workers: Workers
) -> dict[str, np.ndarray]:
    """Return the lists' columns, with users as positions in `rows`, and items as columns of the model."""
    best = best_columns(model.matrix, rows, seen, bonuses, n, workers)
    users, places = np.nonzero(best >= 0)
    items = best[users, places]
    return {
        "user": users,
        "rank": places + 1,
        "item": items,
        "prediction": model.matrix.cells(rows[users], items),
        "score": model.matrix.unclipped(rows[users], items) + bonuses[items],
    }
