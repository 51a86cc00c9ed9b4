"""The rows of a text file or a worksheet as bare cells, before anything is known about a header."""

import csv
import dataclasses
import datetime
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from tacitfit._notes import listing, note
from tacitfit._tables.files import ReadOptions, failing_as, open_bytes
from tacitfit._tables.memory import check_fits
from tacitfit._tables.names import loose
from tacitfit._tables.numbers import NumberStyle, find_decimal_mark, number_text
from tacitfit._tables.table import TEXT

_SEPARATORS = ("::", "\t", ";", ",", "|")  # ties go to the earlier one, which is less likely inside a cell
_ONE_COLUMN_OF_DECIMALS = re.compile(r"[^,;|\t\n]+\n(-?\d+(,\d+)?(\n|\Z))+")
_SAMPLE_LINES = 200
_BATCH_CELLS = 1_000_000
_COPIES = 3  # of the cells, while they are joined and trimmed


@dataclass(frozen=True)
class Grid:
    """Rows of any lengths, with their cells end to end in one array. Empty rows are gone."""

    source: Path
    cells: pa.Array  # the last one is an empty cell, which pads short rows
    starts: np.ndarray
    lengths: np.ndarray
    lines: np.ndarray
    empty_lines: Sequence[int] = ()  # those that have cells, unlike a blank line
    separator: str | None = None  # None in a worksheet
    style: NumberStyle = dataclasses.field(default_factory=NumberStyle)

    @classmethod
    def from_rows(cls, source: Path, rows: Iterable[tuple[int, list[str]]]) -> Self:
        lines, lengths, batches, batch = array("q"), array("q"), [], []
        for line, row in rows:
            lines.append(line)
            lengths.append(len(row))
            batch += row
            if len(batch) > _BATCH_CELLS:
                batches.append(pa.array(batch, TEXT))
                batch = []
                # A compressed file does not state its size, so it is checked as it unpacks.
                check_fits(_COPIES * sum(part.nbytes for part in batches), f"{source}, up to line {line:,},")
        cells = pc.utf8_trim_whitespace(pa.concat_arrays([*batches, pa.array([*batch, ""], TEXT)]))
        ends = np.cumsum(lengths, dtype=np.int64)
        grid = cls(source, cells, ends - lengths, np.array(lengths), np.array(lines))
        bytes_before = np.frombuffer(cells.buffers()[1], np.int64)
        is_filled = bytes_before[ends] > bytes_before[grid.starts]
        empty_lines = grid.lines[~is_filled & (grid.lengths >= min(2, max(lengths, default=0)))].tolist()
        return dataclasses.replace(grid[is_filled], empty_lines=empty_lines)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return dataclasses.replace(
            self, starts=self.starts[rows], lengths=self.lengths[rows], lines=self.lines[rows]
        )

    @property
    def row_word(self) -> str:
        return "row" if self.separator is None else "line"

    def row(self, index: int) -> list[str]:
        return self.cells.slice(self.starts[index], self.lengths[index]).to_pylist()

    def column(self, index: int) -> pa.Array:
        return self.cells.take(np.where(index < self.lengths, self.starts + index, len(self.cells) - 1))


def read_text_grid(path: Path, options: ReadOptions) -> Grid:
    with open_bytes(path) as file, io.TextIOWrapper(file, options.encoding) as text:
        try:
            sample = list(islice(text, _SAMPLE_LINES))
            separator = options.separator or _find_separator(sample)
            grid = Grid.from_rows(path, _numbered_rows(chain(sample, text), separator, path))
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {options.encoding.removesuffix('-sig').upper()} text. If it is other text, "
                "name the encoding, such as --encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16."
            ) from error
    decimal = options.decimal or find_decimal_mark(grid.cells, separator, path)
    return dataclasses.replace(
        grid, separator=separator, style=NumberStyle(decimal, options.missing, not options.decimal)
    )


def _split(lines: Iterable[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    elif len(separator) > 1:  # the csv module splits on one character only
        lines, separator = _with_unit_separator(lines, separator), "\x1f"
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _with_unit_separator(lines: Iterable[str], separator: str) -> Iterator[str]:
    return (line.replace(separator, "\x1f") for line in lines)


def _numbered_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = _split(lines, separator, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation mark is unpaired or misplaced ({error})."
        ) from error


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines

    if _ONE_COLUMN_OF_DECIMALS.fullmatch("".join(lines)):
        return ";"

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for row in _split(lines, separator, strict=False))
        except csv.Error:  # a wide line that this separator leaves as one overlong cell
            return 0
        return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) < 0.5 and agreement(" ") > 0.8:
        return " "
    return best if agreement(best) else ","


def read_sheet_grid(path: Path, options: ReadOptions) -> Grid:
    style = NumberStyle(options.decimal or ".", options.missing)
    with path.open("rb") as file, failing_as(path, "a workbook", CalamineError):
        workbook = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(workbook, path, options)
        first_row = sheet.start[0] + 1 if sheet.start else 1
        rows = ([_cell_text(cell, style.decimal) for cell in row] for row in sheet.to_python())
        return dataclasses.replace(Grid.from_rows(path, enumerate(rows, first_row)), style=style)


def _choose_sheet(workbook: CalamineWorkbook, path: Path, options: ReadOptions) -> Any:
    """The sheet named, or else the first that is not much smaller than the largest, as notes are."""
    if options.sheet is not None:
        for name in workbook.sheet_names:
            if loose(name) == loose(options.sheet):
                return workbook.get_sheet_by_name(name)
        raise ValueError(f"--sheet: {path} has no {options.sheet!r}, only {listing(workbook.sheet_names)}.")
    sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    largest = max(sheet.height * sheet.width for sheet in sheets)
    chosen = next(sheet for sheet in sheets if 4 * sheet.height * sheet.width >= largest)
    if others := [sheet.name for sheet in sheets if sheet.height and sheet is not chosen]:
        note(f"Read sheet {chosen.name!r} of {path}, not {listing(others)} (--sheet sets this).")
    return chosen


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return number_text(cell).replace(".", decimal)
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
