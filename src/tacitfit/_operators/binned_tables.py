"""Reading a table of values between its knots. It needs no compiled code, so a saved model can use it."""

from collections.abc import Sequence
from itertools import product

import numpy as np


def interpolate(table: np.ndarray, places: Sequence[np.ndarray]) -> np.ndarray:
    """Return the multilinear interpolation (rows, vectors) of a table (*cells of each axis, vectors)."""
    sides = []
    for place, cells in zip(places, table.shape, strict=False):
        below = place.astype(np.intp)
        way = place - below
        sides.append([(below, 1 - way), (np.minimum(below + 1, cells - 1), way)])
    values = np.zeros((len(places[0]), table.shape[-1]))
    for corner in product(*sides):
        cells, weights = zip(*corner, strict=True)
        values += table[cells] * np.prod(weights, axis=0)[:, None]
    return values
