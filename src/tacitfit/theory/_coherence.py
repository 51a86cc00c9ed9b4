"""The coherence of a design matrix, one tile of its Gram matrix at a time."""

from functools import reduce
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, gen_batches

from tacitfit._features.frames import with_nan

TILE = 1024


def coherence(X: Any) -> float:
    """Return the largest `|<X_i, X_j>|` over two different columns, each scaled to unit length.

    X may be dense, sparse or memory-mapped. Beyond one number per column, this holds a few arrays of
    1024 x 1024 at a time. Columns of zeros count as orthogonal to every other.
    """
    X = check_array(with_nan(X), accept_sparse="csc", input_name="X")
    bands, blocks = (list(gen_batches(size, TILE)) for size in X.shape)
    lengths = column_lengths(X)
    lengths[lengths == 0] = np.inf

    def unit(band: slice, block: slice) -> np.ndarray:
        return _tile(X, band, block) / lengths[block]

    largest = 0.0
    for first, second in combinations_with_replacement(blocks, 2):
        gram = reduce(np.add, (unit(band, first).T @ unit(band, second) for band in bands))
        if first == second:
            np.fill_diagonal(gram, 0)
        largest = max(largest, gram.max(), -gram.min())
    return min(1.0, float(largest))


def column_lengths(X: Any) -> np.ndarray:
    X = check_array(with_nan(X), accept_sparse="csc", input_name="X")
    lengths = np.zeros(X.shape[1])
    for band, block in product(*(gen_batches(size, TILE) for size in X.shape)):
        lengths[block] = np.hypot(lengths[block], np.hypot.reduce(_tile(X, band, block)))
    return lengths


def _tile(X: Any, rows: slice, columns: slice) -> np.ndarray:
    tile = X[rows, columns]
    return np.asarray(tile.toarray() if sp.issparse(tile) else tile, float)
