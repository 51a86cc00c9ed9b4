"""A dense X of any real type, in memory or mapped from a file, read one tile at a time."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from tacitfit._operators.design import Design
from tacitfit._operators.few_vectors import column_sums, row_sums
from tacitfit._threads import Workers

_TILE_CELLS = 2**16  # half a typical second-level cache
_STRIP_COLUMNS = 1024
_FEWEST_FOR_KERNEL = 10**5
"""Cells. Fewer are not worth its time to compile."""
_FEW_VECTORS = range(2, 25)
"""For so few, BLAS spends longer on packing X than on the products."""
_MOST_GATHERED = 0.1
"""With a larger share of the columns in use, it is quicker to read them all."""


def slices(length: int, size: int) -> list[slice]:
    return [slice(begin, min(begin + size, length)) for begin in range(0, length, size)]


def median_of_three(rows: np.ndarray) -> np.ndarray:
    first, second, third = rows.astype(float)
    return np.clip(first, np.minimum(second, third), np.maximum(second, third))


class DenseDesign(Design):
    def __init__(self, X: np.ndarray, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._in_memory = not isinstance(X, np.memmap)
        self._X = np.asarray(X)
        self._by_rows = abs(X.strides[0]) >= abs(X.strides[1])
        self._blas_can_read = self._X.dtype == np.float64 and self._X.flags.forc
        self._suits_kernels = self._blas_can_read and X.size >= _FEWEST_FOR_KERNEL
        width = _STRIP_COLUMNS if self._by_rows else max(_TILE_CELLS // len(X), 32)
        self._tile_rows = _TILE_CELLS // max(min(width, X.shape[1]), 1)
        self._strips = slices(X.shape[1], width)

    @property
    def column_bytes(self) -> int:
        return max(super().column_bytes, 8 * (self._X.size + len(self._X)) if self._in_memory else 0)

    def columns(self, indices: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._X[:, indices].T, dtype=float)

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights.any(axis=1))
        product = np.zeros((weights.shape[1], self.shape[0]))
        if len(used) < _MOST_GATHERED * self.shape[1]:
            for part in slices(len(used), max(16 * _TILE_CELLS // self.shape[0], 8)):
                product += (self._X[:, used[part]] @ weights[used[part]]).T
        elif self._suits_kernels and weights.shape[1] in _FEW_VECTORS:
            if self._by_rows:
                return row_sums(self._X, weights.T).T
            return column_sums(self._X.T, slice(0, self.shape[0]), weights.T, None)[0].T
        elif self._blas_can_read:
            np.matmul(weights.T, self._X.T, out=product)
        else:
            for strip in self._strips:
                for rows, tile in self._tiles(strip, None):
                    product[:, rows] += weights[strip].T @ tile.T
        return product.T

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return median_of_three(self._X[rows])

    def _tiles(self, strip: slice, shift: np.ndarray | None) -> Iterator[tuple[slice, np.ndarray]]:
        """The strip from top to bottom as float64. Each tile overwrites the last."""
        buffer = np.empty(min(self._tile_rows, self.shape[0]) * (strip.stop - strip.start))
        for rows in slices(self.shape[0], self._tile_rows):
            cells = self._X[rows, strip]
            tile = buffer[: cells.size].reshape(cells.shape, order="C" if self._by_rows else "F")
            if shift is None:
                np.copyto(tile, cells)
            else:
                np.subtract(cells, shift[strip], out=tile)
            yield rows, tile

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        moments = np.empty((highest, len(shares), self.shape[1]))

        @np.errstate(invalid="ignore", over="ignore")  # the caller names the bad column
        def measure(strip: slice) -> None:
            if self._suits_kernels and self._by_rows:
                moments[:, :, strip] = column_sums(self._X, strip, shares, shift, highest)
                return
            sums = np.zeros((highest, len(shares), strip.stop - strip.start))
            for rows, tile in self._tiles(strip, shift):
                for total, power in zip(sums, accumulate([tile] * highest, np.multiply), strict=True):
                    total += shares[:, rows] @ power
            moments[:, :, strip] = sums

        self.workers.map(measure, self._strips)
        return moments

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        products = np.empty((len(vectors), self.shape[1]))
        suits_kernels = self._suits_kernels and len(vectors) in _FEW_VECTORS

        def correlate(strip: slice) -> None:
            if suits_kernels and self._by_rows:
                products[:, strip] = column_sums(self._X, strip, vectors, shift)[0]
            elif suits_kernels and shift is None:
                products[:, strip] = row_sums(self._X.T[strip], vectors)
            elif self._blas_can_read and shift is None:
                np.matmul(vectors, self._X[:, strip], out=products[:, strip])
            else:
                products[:, strip] = sum(vectors[:, rows] @ tile for rows, tile in self._tiles(strip, shift))

        self.workers.map(correlate, self._strips)
        return products
