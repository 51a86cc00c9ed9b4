"""The principal axes of a table's rows."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

MOST_AXES = 64
"""Columns act on each other through this many directions. Up to this many columns, that loses nothing."""
# Up to this many columns, their covariance gives the directions sooner than a randomized search.
_MOST_FOR_COVARIANCE = 256


def leading_axes(table: np.ndarray, count: int = MOST_AXES) -> np.ndarray:
    """Return the directions in which the rows vary most about zero, as columns."""
    if table.shape[1] <= _MOST_FOR_COVARIANCE:
        axes = np.linalg.eigh(table.T @ table)[1][:, -count:]
    else:
        axes = randomized_svd(table, min(count, len(table)), n_iter=2, random_state=0)[2].T
    return np.ascontiguousarray(axes, table.dtype)
