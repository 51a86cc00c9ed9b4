"""The best unseen columns of many rows, a few rows at a time."""

import numpy as np
import scipy.sparse as sp

from tacitfit._lowrank.predict.completed import Completed
from tacitfit._threads import Workers

_BLOCK_CELLS = 1 << 22


def best_columns(
    matrix: Completed, rows: np.ndarray, seen: sp.csr_array, bonuses: np.ndarray, n: int, workers: Workers
) -> np.ndarray:
    """For each of `rows`, the `n` unseen columns of highest prediction plus bonus; -1 where they run out.

    A bonus of minus infinity rules a column out. Predictions are not clipped, which would make ties.
    """
    offered = np.flatnonzero(bonuses > -np.inf)
    n = min(n, len(offered))
    if n == 0 or len(rows) == 0:
        return np.empty((len(rows), 0), int)
    right = matrix.right[offered] * matrix.scales[offered, None]
    right[:, -1] += matrix.centres[offered] - matrix.centres[-1] + bonuses[offered]
    right = (right / (np.abs(right).max() or 1)).astype(np.float32)
    place_of = np.full(len(bonuses), -1)
    place_of[offered] = np.arange(len(offered))

    def rank(block: np.ndarray) -> np.ndarray:
        costs = -matrix.left[block] @ right.T
        owners, columns = seen[block].tocoo().coords
        places = place_of[columns]
        costs[owners[places >= 0], places[places >= 0]] = np.inf
        best = np.argpartition(costs, n - 1)[:, :n]
        best = np.take_along_axis(best, np.lexsort((best, np.take_along_axis(costs, best, 1))), 1)
        return np.where(np.take_along_axis(costs, best, 1) < np.inf, offered[best], -1)

    size = max(1, _BLOCK_CELLS // len(offered))
    return np.vstack(workers.map(rank, np.split(rows, range(size, len(rows), size))))
