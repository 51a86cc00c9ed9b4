"""Linear measurements of a matrix, `y[i] = <A[i], X>`, in each form that users hold them."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from tacitfit._memory import check_fits

# A rank-one pair's squared error holds the fourth power of its entries, and its step the eighth.
_LARGEST = 1e30
# About how many arrays of the matrix's size a fit holds at once.
_DENSE_COPIES = 10


class Measurements(ABC):
    """A linear map from matrices of `shape` to `count` numbers."""

    shape: tuple[int, int]
    count: int

    @abstractmethod
    def apply(self, matrix: np.ndarray) -> np.ndarray:
        """`<A[i], matrix>` for every i."""

    @abstractmethod
    def adjoint(self, values: np.ndarray) -> np.ndarray:
        """The dense matrix `sum(values[i] * A[i])`."""

    def premultiplied(self, vectors: np.ndarray, transpose: bool) -> np.ndarray | None:
        """`vectors @ A[i]`, or `vectors @ A[i].T`, for every i; None if that is not worth forming."""
        return None


class ObservedCells(Measurements):
    """`y[i] = X[rows[i], columns[i]]`."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        for name, index, size in (("row", rows, shape[0]), ("column", columns, shape[1])):
            if index.min() < 0 or index.max() >= size:
                raise ValueError(f"A {name} index is outside 0 to {size - 1}, for the shape {shape}.")
        check_fits(
            _DENSE_COPIES * 8 * math.prod(shape), f"A dense matrix of shape {shape}", "Use MatrixCompleter."
        )
        self.shape, self.count = shape, len(rows)
        self._cells = np.ravel_multi_index((rows, columns), shape)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return matrix.take(self._cells)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells, values, math.prod(self.shape)).reshape(self.shape)


class DenseMatrices(Measurements):
    """`y[i] = <matrices[i], X>`."""

    def __init__(self, matrices: np.ndarray) -> None:
        self.count, self.shape = len(matrices), matrices.shape[1:]
        self.flat = matrices.reshape(self.count, -1)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return self.flat @ matrix.ravel()

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return (values @ self.flat).reshape(self.shape)


class RankOnePairs(Measurements):
    """`y[i] = left[i] @ X @ right[i]`."""

    def __init__(self, left: np.ndarray, right: np.ndarray) -> None:
        self.count, self.shape = len(left), (left.shape[1], right.shape[1])
        self._left, self._right = left, right

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", self._left @ matrix, self._right)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return (self._left.T * values) @ self._right


class FlattenedOperator(Measurements):
    """`y = operator @ X.ravel()`, with X flattened row by row."""

    def __init__(self, operator: LinearOperator, shape: tuple[int, int]) -> None:
        self.count, self.shape = operator.shape[0], shape
        self._operator = operator

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        return self._operator.matvec(matrix.ravel())

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        try:
            return self._operator.rmatvec(values).reshape(self.shape)
        except NotImplementedError as error:
            raise ValueError("A LinearOperator needs rmatvec, its adjoint, to give gradients.") from error


def as_measurements(A: Any, shape: tuple[int, int] | None = None) -> Measurements:
    """Read `A` as measurements of a matrix of `shape`.

    - An array of shape (m, rows, columns): one dense matrix per measurement.
    - A tuple of two integer vectors: the rows and columns of observed cells.
    - A tuple of arrays (m, rows) and (m, columns): rank-one pairs.
    - A LinearOperator, sparse matrix or array of shape (m, rows * columns), acting on `X.ravel()`.

    Without `shape`, cells span their largest indices and a flattened matrix is taken to be square.
    """
    if shape is not None:
        shape = _checked_shape(shape)
    if isinstance(A, Measurements):
        measurements = A
    elif isinstance(A, tuple):
        measurements = _from_pair(A, shape)
    elif isinstance(A, LinearOperator) or sp.issparse(A):
        measurements = FlattenedOperator(aslinearoperator(A), _unflattened(A.shape[1], shape))
        _check_real(measurements.apply(np.ones(measurements.shape)))
    else:
        measurements = _from_array(_check_real(A), shape)
    if shape is not None and any(
        size not in (-1, found) for size, found in zip(shape, measurements.shape, strict=True)
    ):
        raise ValueError(f"A measures a matrix of shape {measurements.shape}, but shape={shape}.")
    return measurements


def _from_pair(pair: tuple, shape: tuple[int, int] | None) -> Measurements:
    if len(pair) != 2:
        raise ValueError(f"A tuple A must be (rows, columns) or (a, b); got {len(pair)} items.")
    first, second = map(np.asarray, pair)
    if first.ndim != second.ndim or first.ndim not in (1, 2):
        raise ValueError("A tuple A must hold two index vectors, or two arrays with a row per measurement.")
    if len(first) != len(second):
        raise ValueError(f"The two parts of A have different lengths, {len(first)} and {len(second)}.")
    left, right = _check_real(first), _check_real(second)
    if first.ndim == 2:
        return RankOnePairs(left, right)
    if first.dtype.kind not in "iu" or second.dtype.kind not in "iu":
        raise ValueError("The rows and columns of observed cells must be integers.")
    height, width = shape or (-1, -1)
    spanned = int(first.max()) + 1 if height < 0 else height, int(second.max()) + 1 if width < 0 else width
    return ObservedCells(first, second, spanned)


def _from_array(array: np.ndarray, shape: tuple[int, int] | None) -> Measurements:
    if array.ndim == 2:
        return DenseMatrices(array.reshape(len(array), *_unflattened(array.shape[1], shape)))
    if array.ndim != 3:
        raise ValueError(
            f"Reshape your data: A must have the shape (measurements, rows, columns); got {array.shape}."
        )
    return DenseMatrices(array)


def _check_real(values: Any) -> np.ndarray:
    array = np.asarray(values)
    if np.iscomplexobj(array):
        raise ValueError("Complex data not supported: A is complex, and measurements must be real.")
    array = array.astype(float, copy=False)
    if array.size == 0:
        found = f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required"
        raise ValueError(f"A has {found}." if len(array) else "A holds no measurements.")
    # One quick pass clears nearly every array.
    if _LARGEST**-2 * array.size < np.vdot(flat := array.ravel("K"), flat) < _LARGEST**2:
        return array
    largest = np.maximum(-array.min(), array.max())
    if not np.isfinite(largest):
        raise ValueError("A contains NaN or infinity.")
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise ValueError(f"The largest magnitude in A is {largest:g}; rescale it to within 1e-30 to 1e30.")
    return array


def _checked_shape(shape: Any) -> tuple[int, int]:
    sizes = np.asarray(shape)
    if (
        sizes.shape != (2,)
        or sizes.dtype.kind not in "iu"
        or sizes.max() < 1
        or not sizes.all()
        or sizes.min() < -1
    ):
        raise ValueError(f"shape must be two positive integers, or one and -1; got {shape!r}.")
    return int(sizes[0]), int(sizes[1])


def _unflattened(cells: int, shape: tuple[int, int] | None) -> tuple[int, int]:
    side = math.isqrt(cells)
    if shape is None and side * side != cells:
        raise ValueError(f"A acts on {cells} cells, which is not a square; pass shape=(rows, columns).")
    if shape is not None and -1 in shape and cells % max(shape) == 0:
        return (cells // shape[1], shape[1]) if shape[0] == -1 else (shape[0], cells // shape[0])
    if shape is not None and math.prod(shape) != cells:
        raise ValueError(f"A acts on {cells} cells, which do not make the shape {shape}.")
    return shape or (side, side)
