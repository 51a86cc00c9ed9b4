"""Tables with holes, as the completer's cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

from tacitfit._estimators.matrix.entries import checked_weights, observed, plain_values
from tacitfit._memory import check_shape_fits
from tacitfit._operators.entries import Cells, scrambled

_PART_CELLS = 1 << 20


@dataclass(frozen=True)
class HoledTable:
    """An array in which NaN is a hole, or a CSR array in which a cell that is not stored is one."""

    values: Any

    @classmethod
    def checked(cls, X: Any, estimator: Any) -> "HoledTable":
        if sp.issparse(X):
            check_shape_fits("X", X.shape, X.nnz)
        values = check_array(
            _averaged(X) if sp.issparse(X) else plain_values(X),
            accept_sparse="csr",
            dtype=(np.float64, np.float32),
            ensure_all_finite="allow-nan",
            estimator=estimator,
            input_name="X",
        )
        return cls(values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return sp.issparse(self.values)

    def holes(self) -> np.ndarray:
        if not self.is_sparse:
            return np.isnan(self.values)
        holes = np.ones(self.shape, bool)
        holes[self.values.tocoo().coords] = False
        return holes

    def spans(self, *, dense: bool) -> list[slice]:
        """Runs of rows with about a million cells: all cells if `dense`, else the stored ones."""
        height, width = self.shape
        size = max(1, _PART_CELLS * height // max(height * width if dense else self.values.size, 1))
        return [slice(first, min(first + size, height)) for first in range(0, height, size)]

    def cells(self, span: slice, weights: Any = None) -> Cells:
        """The observed cells of a run of rows, sorted by row."""
        part = self.values[span]
        if self.is_sparse:
            (rows, columns), values = part.tocoo().coords, part.data
        else:
            rows, columns = np.nonzero(is_known := ~np.isnan(part))
            values = part[is_known]
        rows = rows + span.start
        chosen = checked_weights(
            None if weights is None or not len(rows) else weights[rows, columns], len(rows)
        )
        return observed(rows, columns, values.astype(float), chosen)

    def cell_weights(self, weights: Any) -> Any:
        if weights is None:
            return None
        weights = _averaged(weights) if sp.issparse(weights) else np.asarray(plain_values(weights))
        if weights.shape != self.shape:
            raise ValueError(f"weights must have the shape of X, {self.shape}; got {weights.shape}.")
        return weights


def axis_ids(labels: pd.Index) -> np.ndarray:
    """A DataFrame's labels if they are distinct and of one kind; else positions."""
    is_plain = not pd.api.types.infer_dtype(labels.to_numpy(), skipna=False).startswith("mixed")
    return labels.to_numpy(copy=True) if is_plain and labels.is_unique else np.arange(len(labels))


def row_fingerprints(cells: Cells, span: slice) -> np.ndarray:
    """A hash of each row's observed cells, by which `transform` knows the rows that were fitted."""
    sums = np.zeros(span.stop - span.start, np.uint64)
    marks = scrambled(scrambled(cells.values.view(np.uint64)) + cells.columns + np.uint64(1))
    np.add.at(sums, cells.rows - span.start, marks)
    return sums


def _averaged(matrix: Any) -> sp.csr_array:
    """SciPy adds up a cell that is stored twice, even on a change of type. A stored NaN is a hole."""
    stored = matrix.tocoo()
    is_known = ~np.isnan(stored.data)
    values, places = stored.data[is_known], tuple(axis[is_known] for axis in stored.coords)
    sums = sp.csr_array((values if values.dtype.kind in "fc" else values.astype(float), places), stored.shape)
    if sums.nnz < len(values):
        sums.data /= sp.csr_array((np.ones(len(values)), places), stored.shape).data
    return sums
