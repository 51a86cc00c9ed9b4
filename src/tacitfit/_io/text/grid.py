"""The rows of a text file or a worksheet as bare cells, before anything is known about a header."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from tacitfit._numbers import NumberStyle, text_lengths


@dataclass(frozen=True)
class Grid:
    """Rows of any lengths. Cell j of row i is `cells[starts[i] + j * steps[i]]`."""

    source: Path
    cells: pa.Array  # the last one is an empty cell, which pads short rows
    starts: np.ndarray
    steps: np.ndarray
    lengths: np.ndarray
    lines: np.ndarray
    style: NumberStyle
    separator: str | None = None  # None in a worksheet
    is_quoted: bool = False  # the first column is in quotation marks
    empty_lines: Sequence[int] = ()  # those that have cells, unlike a blank line

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        by_row = {name: getattr(self, name)[rows] for name in ("starts", "steps", "lengths", "lines")}
        return dataclasses.replace(self, **by_row)

    @property
    def row_word(self) -> str:
        return "row" if self.separator is None else "line"

    def row(self, index: int, most: int | None = None) -> list[str]:
        positions = self.starts[index] + self.steps[index] * np.arange(self.lengths[index])[:most]
        return self.cells.take(positions).to_pylist()

    def column(self, index: int) -> pa.Array:
        if index < self._whole_columns:
            return self.cells.slice(self.starts[0] + index * self.steps[0], len(self))
        return self.cells.take(
            np.where(index < self.lengths, self.starts + index * self.steps, len(self.cells) - 1)
        )

    @cached_property
    def _whole_columns(self) -> int:
        """How many columns lie in one piece, and so need no copy."""
        is_even = len(self) and (np.diff(self.starts) == 1).all() and not np.ptp(self.steps)
        return self.lengths.min() if is_even else 0

    def without_empty_rows(self) -> Self:
        empty, width = self, self.lengths.max(initial=0)
        for index in range(width):
            if not len(empty := empty[~is_filled(empty.column(index))]):
                return self
        filled = self[~np.isin(self.lines, empty.lines)]
        return dataclasses.replace(filled, empty_lines=empty.lines[empty.lengths >= min(2, width)].tolist())


def is_filled(cells: pa.Array) -> np.ndarray:
    return text_lengths(cells) > 0
