"""Checking an array or a sparse matrix with holes, and its weights."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from tacitfit._estimators.matrix.entries import checked_weights, plain_values
from tacitfit._lowrank.filling.holed_table import HoledTable
from tacitfit._memory import check_shape_fits


def checked_table(X: Any) -> HoledTable:
    if sp.issparse(X):
        check_shape_fits("X", X.shape, X.nnz)
    values = check_array(
        _averaged(X) if sp.issparse(X) else plain_values(X),
        accept_sparse="csr",
        dtype=(np.float64, np.float32),
        ensure_all_finite="allow-nan",
        estimator="MatrixCompleter",
        input_name="X",
    )
    return HoledTable(values)


def cell_weights(weights: Any, shape: tuple[int, ...], table: HoledTable, sources: np.ndarray) -> Any:
    """Return a weight for each cell of `table`, whose columns are the `sources` of an X of this shape."""
    weights = _averaged(weights) if sp.issparse(weights) else np.asarray(plain_values(weights))
    if weights.shape != shape:
        raise ValueError(f"weights must have the shape of X, {shape}; got {weights.shape}.")
    weights = weights if np.array_equal(sources, np.arange(shape[1])) else weights[:, sources]
    rows, columns = table.values.tocoo().coords if table.is_sparse else np.nonzero(~table.holes())
    if len(rows):
        checked_weights(weights[rows, columns], len(rows))
    return weights


def _averaged(matrix: Any) -> sp.csr_array:
    """SciPy adds up a cell that is stored twice, even on a change of type. A stored NaN is a hole."""
    stored = matrix.tocoo()
    is_known = ~np.isnan(stored.data)
    values, places = stored.data[is_known], tuple(axis[is_known] for axis in stored.coords)
    sums = sp.csr_array((values if values.dtype.kind in "fc" else values.astype(float), places), stored.shape)
    if sums.nnz < len(values):
        sums.data /= sp.csr_array((np.ones(len(values)), places), stored.shape).data
    return sums
