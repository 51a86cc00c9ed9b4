"""A Dask array as X. Its chunks stay where they are; only vectors and single columns travel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from tacitfit._operators.dense_design import DenseDesign, median_of_three
from tacitfit._operators.design import Design
from tacitfit._threads import Workers


def _unmasked(chunk: np.ndarray) -> np.ndarray:
    """A masked cell is a missing one. A chunk can be masked though the array does not say so."""
    if np.ma.is_masked(chunk):
        raise ValueError("X has masked cells, which are missing values, and a Dask X cannot be filled.")
    return np.ma.getdata(chunk)


def _chunk_moments(chunk: np.ndarray, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
    return (
        DenseDesign(_unmasked(chunk), Workers())
        ._moments(shares, shift, highest)
        .reshape(1, -1, chunk.shape[1])
    )


def _chunk_products(chunk: np.ndarray, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
    return DenseDesign(_unmasked(chunk), Workers())._correlate(vectors, shift)[None]


def _chunk_sums(chunk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return DenseDesign(_unmasked(chunk), Workers()).multiply(weights)[None]


def _chunk_columns(chunk: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return _unmasked(chunk[:, indices])


class DaskDesign(Design):
    """Every step is a task on X's own graph, so a cluster can redo what a lost worker held."""

    def __init__(self, X: Any, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        if not isinstance(X._meta, np.ndarray):
            raise ValueError(f"A Dask X must have NumPy chunks; these are {type(X._meta).__name__}.")
        if any(0 in sizes for sizes in X.chunks):
            X = X.rechunk(tuple(tuple(filter(None, sizes)) for sizes in X.chunks))
        self._X, self._is_persisted = X, False

    def columns(self, indices: np.ndarray) -> np.ndarray:
        edges = np.cumsum((0, *self._X.chunks[1]))
        owner, chunks = np.searchsorted(edges, indices, side="right") - 1, self._X.to_delayed()
        take = dask.delayed(_chunk_columns)
        parts = [[take(row[c], indices[owner == c] - edges[c]) for c in np.unique(owner)] for row in chunks]
        return np.ascontiguousarray(np.block(self._compute(parts)).T, dtype=float)

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        parts = np.split(weights, np.cumsum(self._X.chunks[1])[:-1])
        used = [position for position, part in enumerate(parts) if part.any()]
        if not used:
            return np.zeros((self.shape[0], weights.shape[1]))
        X = self._X.blocks[:, used]
        by_columns = da.from_array(np.vstack([parts[each] for each in used]), (X.chunks[1], -1), name=False)
        arguments = X, "ij", by_columns, "jk"
        sums = da.blockwise(_chunk_sums, "jik", *arguments, adjust_chunks={"j": 1}, meta=np.empty((0, 0, 0)))
        return self._compute(sums.sum(axis=0))

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return median_of_three(_unmasked(self._compute(self._persisted()[rows])))

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        measure = partial(_chunk_moments, highest=highest)
        moments = self._summed_over_rows(measure, shares, shift, highest * len(shares))
        return moments.reshape(highest, len(shares), -1)

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        return self._summed_over_rows(_chunk_products, vectors, shift, len(vectors))

    def _summed_over_rows(
        self, function: Callable[..., np.ndarray], vectors: np.ndarray, shift: np.ndarray | None, height: int
    ) -> np.ndarray:
        X = self._persisted()
        by_rows = da.from_array(vectors, (-1, X.chunks[0]), name=False)
        by_columns = (None, None) if shift is None else (da.from_array(shift, X.chunks[1:], name=False), "j")
        arguments = X, "ij", by_rows, "ki", *by_columns
        parts = da.blockwise(
            function, "ikj", *arguments, adjust_chunks={"i": 1, "k": height}, meta=np.empty((0, 0, 0))
        )
        return self._compute(parts.sum(axis=0))

    def _persisted(self) -> Any:
        """Or every pass would make, or upload, the chunks again."""
        if not self._is_persisted and _on_a_cluster():
            self._X, self._is_persisted = self._X.persist(), True
        return self._X

    def _compute(self, graph: Any) -> Any:
        (result,) = dask.compute(graph)
        return result


def _on_a_cluster() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info")
