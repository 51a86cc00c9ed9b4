"""Tables with holes, as the completer's cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from tacitfit._estimators.matrix_entries import checked_weights, observed
from tacitfit._operators.entries import Cells, scrambled
from tacitfit._operators.torch_device import to_numpy
from tacitfit._tables.memory import check_shape_fits

_PART_CELLS = 1 << 20


@dataclass(frozen=True)
class HoledTable:
    """An array in which NaN is a hole, or a CSR array in which a cell that is not stored is one."""

    values: Any

    @classmethod
    def checked(cls, estimator: Any, X: Any, *, reset: bool) -> "HoledTable":
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(float), np.nan)
        if sp.issparse(X):
            check_shape_fits("X", X.shape, X.nnz)
        values = validate_data(
            estimator,
            to_numpy(X),
            reset=reset,
            accept_sparse=("coo", "csr", "csc"),
            dtype=(np.float64, np.float32),
            ensure_all_finite="allow-nan",
        )
        return cls(_averaged(values.tocoo()) if sp.issparse(values) else values)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def spans(self, *, dense: bool) -> Iterator[slice]:
        """Runs of rows with about a million cells: all cells if `dense`, else the stored ones."""
        height, width = self.shape
        size = max(1, _PART_CELLS * height // max(height * width if dense else self.values.size, 1))
        return (slice(first, min(first + size, height)) for first in range(0, height, size))

    def cells(self, span: slice, weights: Any = None) -> Cells:
        """The observed cells of a run of rows, sorted by row."""
        part = self.values[span]
        if sp.issparse(part):
            (rows, columns), values = part.tocoo().coords, part.data
        else:
            rows, columns = np.nonzero(~np.isnan(part))
            values = part[rows, columns]
        rows = rows + span.start
        chosen = checked_weights(
            None if weights is None or not len(rows) else weights[rows, columns], len(rows)
        )
        return observed(rows, columns, values.astype(float), chosen)

    def cell_weights(self, weights: Any) -> Any:
        if weights is None:
            return None
        weights = sp.csr_array(weights) if sp.issparse(weights) else np.asarray(to_numpy(weights))
        if weights.shape != self.shape:
            raise ValueError(f"weights must have the shape of X, {self.shape}; got {weights.shape}.")
        return weights


def table_ids(X: Any, shape: tuple[int, int]) -> list[np.ndarray]:
    """A DataFrame's labels, on each axis where they are distinct text, numbers or dates; else positions."""
    ids = [np.arange(size) for size in shape]
    for side, labels in enumerate(X.axes if isinstance(X, pd.DataFrame) else ()):
        is_plain = (
            labels.to_numpy().dtype != object or pd.api.types.infer_dtype(labels.to_numpy()) == "string"
        )
        if is_plain and labels.is_unique:
            ids[side] = labels.to_numpy(copy=True)
    return ids


def row_fingerprints(cells: Cells, span: slice) -> np.ndarray:
    """A hash of each row's observed cells, by which `transform` knows the rows that were fitted."""
    sums = np.zeros(span.stop - span.start, np.uint64)
    marks = scrambled(scrambled(cells.values.view(np.uint64)) + cells.columns + np.uint64(1))
    np.add.at(sums, cells.rows - span.start, marks)
    return sums


def _averaged(stored: Any) -> sp.csr_array:
    """SciPy would add up a cell that is stored twice."""
    matrix = sp.csr_array((stored.data, stored.coords), stored.shape)
    if matrix.nnz < stored.nnz:
        matrix.data /= sp.csr_array((np.ones(stored.nnz), stored.coords), stored.shape).data
    return matrix
