"""The genotypes in a PLINK file as X, read a block of variants at a time."""

from collections.abc import Callable

import numpy as np

from tacitfit._operators.dense_design import DenseDesign, slices
from tacitfit._operators.design import Design
from tacitfit._operators.packed_calls import called_sums, in_lanes, missing_sums
from tacitfit._tables.plink import Genotypes
from tacitfit._threads import Workers

_BLOCK_VARIANTS = 4096  # enough that making the look-up tables costs little beside using them
_BLOCK_BYTES = 2**25  # for each thread, packed or decoded


class GenotypeDesign(Design):
    """bed-reader decodes the columns that are asked for. A pass works on the packed bytes.

    Calls run from 0 to 2, so no column needs a shift to keep its digits.
    """

    def __init__(self, X: Genotypes, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._X = X
        self._decoded_at_once = max(_BLOCK_BYTES // (8 * len(X)), 1)

    @property
    def means(self) -> np.ndarray:
        """What stands in for each variant's missing calls: the mean of the others, or 0 if it has none."""
        if self._X._means is None:

            def mean(records: np.ndarray, lanes: np.ndarray, _: slice) -> np.ndarray:
                return called_sums(records, lanes) / np.maximum(
                    len(self._X) - missing_sums(records, lanes), 1
                )

            self._X = self._X._with_means(self._pass(mean, np.ones((1, len(self._X))))[0])
        assert self._X._means is not None
        return self._X._means

    def columns(self, indices: np.ndarray) -> np.ndarray:
        return self._X._columns(indices)

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights.any(axis=1))
        product = np.zeros((self.shape[0], weights.shape[1]))
        for part in slices(len(used), self._decoded_at_once):
            product += self.columns(used[part]).T @ weights[used[part]]
        return product

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(self.shape[1])

    def _moments(self, shares: np.ndarray, shift: np.ndarray) -> np.ndarray:
        return self._products(shares, powers=(1, 2))

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        return self._products(vectors, powers=(1,))[0]

    def _kernel(self, shift: np.ndarray, scale: np.ndarray) -> np.ndarray:
        kernel, everything = np.zeros((self.shape[0],) * 2), np.arange(self.shape[1])
        for part in slices(self.shape[1], self._decoded_at_once):
            block = DenseDesign(self.columns(everything[part]).T, self.workers)
            kernel += block._kernel(self.means[part], scale[part])
        return kernel

    def _products(self, vectors: np.ndarray, powers: tuple[int, ...]) -> np.ndarray:
        means = self.means

        def multiply(records: np.ndarray, lanes: np.ndarray, block: slice) -> np.ndarray:
            missing = missing_sums(records, lanes)
            return np.stack([called_sums(records, lanes, k) + missing * means[block] ** k for k in powers])

        return self._pass(multiply, vectors)

    def _pass(
        self, work: Callable[[np.ndarray, np.ndarray, slice], np.ndarray], vectors: np.ndarray
    ) -> np.ndarray:
        """`work` gives (..., lanes, variants) for a block."""
        X, record_bytes = self._X, self._X._file.record_bytes
        lanes = in_lanes(vectors, X._fam.index.to_numpy(), record_bytes)
        blocks = slices(self.shape[1], int(np.clip(_BLOCK_BYTES // record_bytes, 1, _BLOCK_VARIANTS)))
        parts = self.workers.map(lambda block: work(X._records(block), lanes, block), blocks)
        return np.concatenate([part[..., : len(vectors), :] for part in parts], axis=-1)
