"""Two operators side by side: a matrix of any kind, and then a few dense covariates."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.design import Design


class JoinedDesign(Design):
    def __init__(self, matrix: Design, covariates: Design, rows: np.ndarray | None) -> None:
        """`rows` are the matrix's rows that the covariates belong to, if not all."""
        self._width = matrix.shape[1]
        super().__init__((covariates.shape[0], self._width + covariates.shape[1]), matrix.workers)
        self._matrix, self._covariates = matrix, covariates
        self._rows: Any = slice(None) if rows is None else rows
        self._left, self._right = slice(self._width), slice(self._width, None)

    @property
    def column_bytes(self) -> int:
        return self._matrix.column_bytes + 8 * math.prod(self._covariates.shape)

    def columns(self, indices: np.ndarray) -> np.ndarray | sp.csr_array:
        left, right = np.split(indices, [np.searchsorted(indices, self._width)])
        covariates = self._covariates.columns(right - self._width)
        if not len(left):
            return covariates
        parts: list[Any] = [self._matrix.columns(left)[:, self._rows], covariates]
        return sp.vstack(list(map(sp.csr_array, parts)), "csr") if sp.issparse(parts[0]) else np.vstack(parts)

    def stored_cells(self, indices: np.ndarray) -> int:
        left, right = indices[indices < self._width], indices[indices >= self._width] - self._width
        return self._matrix.stored_cells(left) + self._covariates.stored_cells(right)

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        left = self._matrix.multiply(weights[self._left])[self._rows]
        return left + self._covariates.multiply(weights[self._right])

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        left = self._matrix._typical_row(np.arange(self._matrix.shape[0])[self._rows][rows])
        return np.append(left, self._covariates._typical_row(rows))

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        left, right = (partial(part._moments, highest=highest) for part in (self._matrix, self._covariates))
        return self._side_by_side(left, right, shares, shift)

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        return self._side_by_side(self._matrix._correlate, self._covariates._correlate, vectors, shift)

    def _side_by_side(
        self,
        on_matrix: Callable[..., np.ndarray],
        on_covariates: Callable[..., np.ndarray],
        vectors: np.ndarray,
        shift: np.ndarray | None,
    ) -> np.ndarray:
        spread = np.zeros((len(vectors), self._matrix.shape[0]))
        np.add.at(spread.T, self._rows, vectors.T)
        left, right = (None, None) if shift is None else (shift[self._left], shift[self._right])
        return np.concatenate([on_matrix(spread, left), on_covariates(vectors, right)], axis=-1)
