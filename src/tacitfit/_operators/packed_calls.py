"""Products with genotype calls while they are still packed four to a byte.

A byte has 256 values, so for each place in a record a table gives its four samples' whole contribution.
One look-up then does the work of decoding four calls and multiplying each by eight vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tacitfit._compiling import lean_kernel
from tacitfit._compiling.lanes import LINE_BYTES, aligned, load, lowest_bit, prefetch, store

LANES = LINE_BYTES // 8  # vectors of float64 that are summed at once
_TILE_BYTES = 16  # of each record at a time; their tables take 256 kB, to stay in the second-level cache
_LOOK_AHEAD = 16  # records: they lie too far apart for the processor to fetch them unasked
_LOW_BITS = np.uint64(0x5555555555555555)
# The copies of the first allele in each byte's four calls. The code 1 is a missing call, and counts none.
_COPIES = np.array([2.0, 0.0, 1.0, 0.0])[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


def in_lanes(columns: np.ndarray) -> np.ndarray:
    """A matrix as (groups, its rows, lanes), with its last group padded."""
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % LANES)))
    return np.ascontiguousarray(padded.reshape(len(padded), -1, LANES).swapaxes(0, 1), float)


def from_lanes(lanes: np.ndarray, width: int) -> np.ndarray:
    return np.concatenate(np.moveaxis(lanes, -3, 0), axis=-1)[..., :width]


@dataclass(frozen=True)
class PackedCalls:
    """A block of a .bed. Vectors come and go in lanes, and those over samples include the padding."""

    records: np.ndarray

    def by_variant(self, lanes: np.ndarray, power: int = 1) -> np.ndarray:
        """A power of each variant's calls, times vectors over the samples."""
        sums, values = np.zeros((len(lanes), len(self.records), LANES)), _COPIES**power
        for group, out in zip(lanes, sums, strict=True):
            for first, tables, samples in self._tiles(group):
                np.matmul(values, samples, out=tables)
                _visit_calls(self.records, first, tables.reshape(-1, LANES), out, False)
        return sums

    def by_sample(self, lanes: np.ndarray) -> np.ndarray:
        """Each sample's calls, times vectors over the variants. The tables gather each byte's weight."""
        sums = np.zeros((len(lanes), 4 * self.records.shape[1], LANES))
        for group, out in zip(lanes, sums, strict=True):
            for first, tables, samples in self._tiles(out):
                tables[:] = 0
                _visit_calls(self.records, first, tables.reshape(-1, LANES), group, True)
                np.matmul(_COPIES.T, tables, out=samples)
        return sums

    def missing_by_variant(self, lanes: np.ndarray) -> np.ndarray:
        """Vectors over the samples, summed over each variant's missing calls."""
        return self._over_missing(lanes, len(self.records), by_sample=False)

    def missing_by_sample(self, lanes: np.ndarray) -> np.ndarray:
        return self._over_missing(lanes, 4 * self.records.shape[1], by_sample=True)

    def _over_missing(self, lanes: np.ndarray, length: int, by_sample: bool) -> np.ndarray:
        sums, words = np.zeros((len(lanes), length, LANES)), np.zeros(-(-self.records.shape[1] // 8), "<u8")
        for group, out in zip(lanes, sums, strict=True):
            _add_missing(self.records, words.view(np.uint8), words, group, out, by_sample)
        return sums

    def _tiles(self, over_samples: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each tile's first byte, room for its tables, and its vectors as (bytes, 4, lanes)."""
        tables = aligned(_TILE_BYTES * 256, LANES, float).reshape(_TILE_BYTES, 256, LANES)
        for first in range(0, self.records.shape[1], _TILE_BYTES):
            samples = over_samples.reshape(-1, 4, LANES)[first : first + _TILE_BYTES]
            yield first, tables[: len(samples)], samples


@lean_kernel
def _visit_calls(
    records: np.ndarray, first: int, tables: np.ndarray, rows: np.ndarray, to_tables: bool
) -> None:
    """Add each variant's row to the table entries that its bytes name, or else those entries to its row."""
    for variant in range(len(records)):
        prefetch(records, min(variant + _LOOK_AHEAD, len(records) - 1), first)
        row, codes = load(rows, variant, 0), records[variant, first : first + len(tables) // 256]
        if to_tables:
            for place, code in enumerate(codes):
                store(tables, 256 * place + code, 0, load(tables, 256 * place + code, 0) + row)
        else:
            for place, code in enumerate(codes):
                row = row + load(tables, 256 * place + code, 0)
            store(rows, variant, 0, row)


@lean_kernel
def _add_missing(
    records: np.ndarray,
    spelled: np.ndarray,
    words: np.ndarray,
    lanes: np.ndarray,
    sums: np.ndarray,
    by_sample: bool,
) -> None:
    """`words` shares the memory of `spelled`, so that 32 calls are searched at once."""
    one = np.uint64(1)
    for variant in range(len(records)):
        for place in range(records.shape[1]):
            spelled[place] = records[variant, place]
        for place in range(len(words)):
            missing = words[place] & ~(words[place] >> one) & _LOW_BITS
            while missing:
                sample = 32 * place + lowest_bit(missing) // 2
                source, target = (variant, sample) if by_sample else (sample, variant)
                store(sums, target, 0, load(sums, target, 0) + load(lanes, source, 0))
                missing &= missing - one
