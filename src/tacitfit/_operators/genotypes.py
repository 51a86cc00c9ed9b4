"""The calls in a PLINK .bed file, as a matrix that stays on disk."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from tacitfit._notes import counted, listing, note
from tacitfit._operators.genotype_samples import (
    ids_of_rows,
    measured_columns,
    positions_of_samples,
    without_marks,
)

BED_START = b"\x6c\x1b\x01"  # the last byte says that the file has one record for each variant
_LOW_BITS = np.uint8(0b01010101)  # of a byte's four calls: 00 and 11 are homozygous, and 01 is missing
# A record is padded with zeros to whole bytes. So many variants tell padding from a sample's calls.
_VARIANTS_CHECKED = 200
_NOT_BY_CHANCE = 1e-12
_CELLS_AT_ONCE = 4_000_000
_MOST_CELLS_AS_ARRAY = 100_000_000  # so that another library's np.asarray cannot fill the memory unasked

Frame = TypeVar("Frame", pd.DataFrame, pd.Series)


@dataclass(frozen=True)
class BedFile:
    """A record for each variant, with four samples to a byte from the lowest two bits up."""

    path: Path
    n_samples: int
    n_variants: int

    @property
    def record_bytes(self) -> int:
        return -(-self.n_samples // 4)

    def check_size(self) -> None:
        size, needed = self.path.stat().st_size, len(BED_START) + self.n_variants * self.record_bytes
        if size != needed:
            raise ValueError(
                f"{self.path.name} has {size:,} bytes, but the {counted(self.n_samples, 'sample')} in its "
                f".fam and the {counted(self.n_variants, 'variant')} in its .bim need {needed:,}. "
                "One of the three files is truncated, or they do not belong together."
            )

    def check_padding(self) -> None:
        """A .fam that is up to three lines off can leave the size right, but shows in the last byte."""
        records = self.records(np.unique(np.linspace(0, self.n_variants - 1, _VARIANTS_CHECKED).astype(int)))
        from_last_sample = records[:, -1] >> 2 * ((self.n_samples - 1) % 4)
        has_more = np.ptp(from_last_sample >> 2) > 0
        # For a sample like the others. By Laplace's rule, since a few samples may show no such call.
        chance_of_zeros = np.prod((np.sum(records & 3 == 0, axis=1) + 1) / (self.record_bytes + 2))
        if has_more or (not from_last_sample.any() and chance_of_zeros < _NOT_BY_CHANCE):
            raise ValueError(
                f"{self.path.name} has calls for {'more' if has_more else 'fewer'} samples than the "
                f"{self.n_samples:,} in its .fam, so the two files do not belong together."
            )

    def records(self, variants: np.ndarray) -> np.ndarray:
        """These variants' bytes as they are stored, one to a row."""
        self.check_size()
        records = np.empty((len(variants), self.record_bytes), np.uint8)
        run_starts = np.flatnonzero(np.diff(variants, prepend=-2) != 1)
        with self.path.open("rb") as file:
            for first, run in zip(variants[run_starts], np.split(records, run_starts[1:]), strict=True):
                file.seek(len(BED_START) + int(first) * self.record_bytes)
                file.readinto(run.data)
        return records

    def calls(self, samples: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """Copies of the first allele, with NaN for a missing call, one variant to a row."""
        from bed_reader import open_bed

        self.check_size()
        reader = open_bed(self.path, self.n_samples, self.n_variants, num_threads=1)
        return reader.read((samples, variants), dtype="float64").T


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """What `read_plink` returns: a matrix with a row for each sample and a column for each variant.

    A cell counts the copies of the variant's `allele`, and a missing call is the variant's mean.
    `X[rows]` and `X[rows, columns]` choose samples and variants, and read nothing.

    Attributes
    ----------
    samples : the samples' ids.
    variants : each variant's chromosome, id, position, allele and other_allele.
    """

    _file: BedFile
    _fam: pd.DataFrame
    variants: pd.DataFrame  # indexed by their places in the file; -1 is a variant that it lacks
    _is_swapped: np.ndarray  # the file counts the variant's other allele
    _means: np.ndarray | None = None  # if known already, as those of a model's training samples are

    ndim = 2

    @property
    def samples(self) -> pd.Index:
        return pd.Index(self._fam["id"], name="IID")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._fam), len(self.variants)

    def __len__(self) -> int:
        return len(self._fam)

    def __repr__(self) -> str:
        return f"<Genotypes of {self.shape[0]:,} samples at {self.shape[1]:,} variants in {self._file.path}>"

    def __getitem__(self, key: Any) -> Self:
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        rows, columns = (
            chosen(length, part) for length, part in zip(self.shape, (rows, columns), strict=True)
        )
        means = None if self._means is None else self._means[columns]
        variants, is_swapped = self.variants.iloc[columns], self._is_swapped[columns]
        return type(self)(self._file, self._fam.iloc[rows], variants, is_swapped, means)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """Every cell in memory, for a small part of a file."""
        if math.prod(self.shape) > _MOST_CELLS_AS_ARRAY:
            raise ValueError(
                f"{self!r} is too large to make into an array; the limit is {_MOST_CELLS_AS_ARRAY:,} cells. "
                "The sparse estimators take it as it is, and X[rows, columns] chooses a part."
            )
        calls = pd.DataFrame(self._calls(np.arange(self.shape[1])).T)
        means = calls.mean().fillna(0).to_numpy() if self._means is None else self._means
        return np.asarray(np.where(calls.isna(), means, calls), dtype)

    def align(self, table: Frame) -> tuple[Self, Frame]:
        """Keep the samples that `table` has values for, and return them with its rows in the same order.

        The ids are the index of `table`, or its column IID, with FID if it has that too. PLINK's marks for a
        missing value become NaN: -9, NONE and, in a lone column of 1 for controls and 2 for cases, 0.
        """
        positions = positions_of_samples(self._fam, ids_of_rows(table))
        frame = without_marks(pd.DataFrame(table))
        if len(absent := self.samples[positions < 0]):
            note(f"Dropped {counted(len(absent), 'sample')} with no row in the table: {listing(absent)}.")
        if names := measured_columns(frame):
            is_empty = (positions >= 0) & frame[names].isna().all(axis=1).to_numpy()[positions]
            if len(unknown := self.samples[is_empty]):
                note(f"Dropped {counted(len(unknown), 'sample')} with no known value: {listing(unknown)}.")
            positions[is_empty] = -1
        rows = frame if isinstance(table, pd.DataFrame) else frame.iloc[:, 0].rename(table.name)
        return self[positions >= 0], rows.iloc[positions[positions >= 0]]

    def _calls(self, indices: np.ndarray) -> np.ndarray:
        places, is_swapped = self.variants.index.to_numpy()[indices], self._is_swapped[indices]
        calls = self._file.calls(self._fam.index.to_numpy(), np.maximum(places, 0))
        calls[is_swapped] = 2 - calls[is_swapped]
        calls[places < 0] = np.nan
        return calls

    def _allele_counts(self, indices: np.ndarray) -> np.ndarray:
        """For each variant, the copies of its allele and the number of alleles that were called."""
        counts = np.zeros((2, len(indices)))
        step = max(1, _CELLS_AT_ONCE // len(self))
        for start in range(0, len(indices), step):
            calls = self._calls(indices[start : start + step])
            counts[:, start : start + step] = np.nansum(calls, axis=1), 2 * np.sum(~np.isnan(calls), axis=1)
        return counts

    def _records(self, indices: np.ndarray) -> np.ndarray:
        """The same calls packed, for every sample in the file."""
        places, is_swapped = self.variants.index.to_numpy()[indices], self._is_swapped[indices]
        records = self._file.records(np.maximum(places, 0))
        is_homozygous = ~(records[is_swapped] ^ records[is_swapped] >> 1) & _LOW_BITS
        records[is_swapped] ^= 3 * is_homozygous
        records[places < 0] = _LOW_BITS
        return records

    def _with_means(self, means: np.ndarray) -> Self:
        return dataclasses.replace(self, _means=means)


def chosen(length: int, key: Any) -> np.ndarray:
    """The positions that a slice, a mask, or one or several positions choose."""
    return np.atleast_1d(np.arange(length)[key])


def in_sample_order(genotypes: Genotypes | None, values: Any, name: str) -> Any:
    """Put a Series or DataFrame that is indexed by ids in the samples' order. Others stay as they are."""
    if genotypes is None or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    if list(map(str, values.index)) == genotypes.samples.tolist():  # a resample may repeat an id
        return values
    if _counts_rows(ids := ids_of_rows(values), genotypes, name):
        return values
    positions = positions_of_samples(genotypes._fam, ids)
    if len(absent := genotypes.samples[positions < 0]):
        raise ValueError(
            f"{name} has no row for {counted(len(absent), 'sample')}: {listing(absent)}. "
            "`genotypes, table = genotypes.align(table)` keeps the samples that both have."
        )
    return values.iloc[positions]


def _counts_rows(index: pd.Index, genotypes: Genotypes, name: str) -> bool:
    """Whether an index is pandas' own count of the rows, or what is left of it, and so holds no ids."""
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    if index.equals(pd.RangeIndex(len(genotypes))) or index.equals(genotypes._fam.index):
        return True
    is_found = np.isin(pd.to_numeric(genotypes.samples, errors="coerce"), index)
    if is_found.any() and not is_found.all() and len(index) == len(genotypes):
        raise ValueError(
            f"The index of {name} holds some of the samples' ids, but not all. If it holds ids, use "
            f"`genotypes.align({name})`. If the rows are in the samples' order, pass `{name}.to_numpy()`."
        )
    return not is_found.any()
