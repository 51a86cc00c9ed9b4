"""The genotypes in a PLINK file as X, read a block of variants at a time."""

from collections.abc import Callable

import numpy as np

from tacitfit._operators.design import Design
from tacitfit._operators.genotypes import Genotypes
from tacitfit._operators.packed_calls import PackedCalls, from_lanes, in_lanes
from tacitfit._threads import Workers

_BLOCK_VARIANTS = 4096  # enough that making the look-up tables costs little beside using them
_BLOCK_BYTES = 2**25  # for each thread
_PARTIAL_SUMS = 16  # held at once. A fixed number, so that any count of threads rounds alike


class GenotypeDesign(Design):
    """bed-reader decodes the columns that are asked for. A pass works on the packed bytes.

    Calls run from 0 to 2, so no column needs a shift to keep its digits.
    """

    def __init__(self, X: Genotypes, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._X, self._samples = X, X._fam.index.to_numpy()
        self._block_size = int(np.clip(_BLOCK_BYTES // X._file.record_bytes, 1, _BLOCK_VARIANTS))
        self.means = self._called_means() if X._means is None else X._means
        """What stands in for each variant's missing calls."""

    def _called_means(self) -> np.ndarray:
        """0 for a variant with no calls."""

        def mean(calls: PackedCalls, lanes: np.ndarray, _: np.ndarray) -> np.ndarray:
            counts = self.shape[0] - calls.missing_by_variant(lanes)
            return calls.by_variant(lanes) / np.maximum(counts, 1)

        return self._by_variant(mean, np.ones((1, self.shape[0])))[0]

    def columns(self, indices: np.ndarray) -> np.ndarray:
        calls = self._X._calls(indices)
        np.copyto(calls, self.means[indices, None], where=np.isnan(calls))
        return calls

    def multiply(self, weights: np.ndarray) -> np.ndarray:
        def multiply(block: np.ndarray) -> np.ndarray:
            calls, lanes = PackedCalls(self._X._records(block)), in_lanes(weights[block])
            sums = calls.by_sample(lanes) + calls.missing_by_sample(lanes * self.means[block, None])
            return from_lanes(sums, weights.shape[1])[self._samples]

        blocks = self._blocks(np.flatnonzero(weights.any(axis=1)))
        shares = [blocks[first::_PARTIAL_SUMS] for first in range(_PARTIAL_SUMS)]
        zeros = np.zeros((self.shape[0], weights.shape[1]))
        return sum(self.workers.map(lambda share: sum(map(multiply, share), zeros), shares), zeros)

    def _typical_row(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(self.shape[1])

    def _moments(self, shares: np.ndarray, shift: np.ndarray, highest: int) -> np.ndarray:
        return self._products(shares, powers=tuple(range(1, highest + 1)))

    def _correlate(self, vectors: np.ndarray, shift: np.ndarray | None) -> np.ndarray:
        return self._products(vectors, powers=(1,))[0]

    def _products(self, vectors: np.ndarray, powers: tuple[int, ...]) -> np.ndarray:
        def multiply(calls: PackedCalls, lanes: np.ndarray, block: np.ndarray) -> np.ndarray:
            missing, means = calls.missing_by_variant(lanes), self.means[block, None]
            return np.stack([calls.by_variant(lanes, power) + missing * means**power for power in powers])

        return self._by_variant(multiply, vectors)

    def _by_variant(
        self, work: Callable[[PackedCalls, np.ndarray, np.ndarray], np.ndarray], vectors: np.ndarray
    ) -> np.ndarray:
        """One pass, as (..., vectors, variants). `work` takes a block, the vectors, and its indices."""
        spread = np.zeros((4 * self._X._file.record_bytes, len(vectors)))
        np.add.at(spread, self._samples, vectors.T)  # a resample repeats rows
        lanes = in_lanes(spread)

        def run(block: np.ndarray) -> np.ndarray:
            return from_lanes(work(PackedCalls(self._X._records(block)), lanes, block), len(vectors)).mT

        return np.concatenate(self.workers.map(run, self._blocks(np.arange(self.shape[1]))), axis=-1)

    def _blocks(self, variants: np.ndarray) -> list[np.ndarray]:
        return [
            variants[first : first + self._block_size] for first in range(0, len(variants), self._block_size)
        ]
