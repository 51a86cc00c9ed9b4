"""Delimited text as a grid. Arrow splits the lines; this finds the separator and keeps the line numbers."""

import csv
import dataclasses
import io
import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tacitfit._io.columns import TEXT
from tacitfit._io.files import ReadOptions
from tacitfit._io.text.fixed_width import is_fixed_width, with_tabs
from tacitfit._io.text.geo import geo_table
from tacitfit._io.text.grid import Grid
from tacitfit._names import ESCAPED_FORMULA
from tacitfit._notes import note
from tacitfit._numbers import NumberStyle, find_decimal_mark

_SEPARATORS = ("::", "\t", ";", ",", "|")  # ties go to the earlier one, which is less likely inside a cell
_ONE_COLUMN_OF_DECIMALS = re.compile(rb"[^,;|\t\n]+\n(-?\d+(,\d+)?(\n|\Z))+")
# Comments above a table. The last is left to be judged, since it may be a header.
_REMARKS = re.compile(rb'("?[!^#].*\n+(?="?[!^#]))*+(?=.*\n+.)|')
_SAMPLE_LINES = 200
_BLOCK_BYTES = (2**20, 2**30)  # Arrow is quickest on small blocks, but each must hold many lines


def text_grid(path: Path, text: bytes, options: ReadOptions) -> Grid:
    if not options.header and (table := geo_table(path, text)):
        return _split_text(path, *table, options)
    remarks = b"" if options.header else _REMARKS.match(text)[0]  # type: ignore[index]
    return _split_text(path, text[len(remarks) :], 1 + remarks.count(b"\n"), options)


def _split_text(path: Path, text: bytes, first_line: int, options: ReadOptions) -> Grid:
    sample = list(islice(filter(bytes.strip, io.BytesIO(text)), _SAMPLE_LINES))
    sample = [line for line in sample if not line.startswith(b"#")] or sample
    if not sample:
        raise ValueError(f"{path} is empty.")
    separator = options.separator or _find_separator(sample)
    if not options.separator and is_fixed_width(sample):
        if tabbed := with_tabs(text):
            note(f"Read {path} as columns of fixed width (--separator sets this).")
            return _split_text(path, tabbed, first_line, dataclasses.replace(options, separator="\t"))
        if max(_widths(sample, separator)) == 1:
            raise ValueError(
                f"{path} seems to have columns of fixed width, but they do not line up. Save it as CSV."
            )
    [(width, _)] = _widths(sample, separator).most_common(1)
    text, delimiter = _plain(text, separator)
    try:
        table, others = _split_rows(text, width, 10 * sum(map(len, sample)), delimiter=delimiter)
    except pa.ArrowInvalid as error:
        _first_lines(path, text, first_line, delimiter)
        raise ValueError(f"{path} has a line that is far longer than its first ones.") from error
    lines = first_line + np.arange(len(table) + len(others))
    if _may_span_lines(text, len(lines)):
        lines = _first_lines(path, text, first_line, delimiter)
    rows = list(csv.reader(others.values(), delimiter=delimiter))
    chunks = [
        *(chunk for column in table.columns for chunk in column.chunks),
        pa.array([*chain(*rows), ""], TEXT),
    ]
    cells = pa.concat_arrays([*map(_tidied, chunks)])
    is_other = np.isin(np.arange(1, len(lines) + 1), list(others))
    starts, lengths = np.cumsum(~is_other) - 1, np.full(len(lines), width)
    lengths[is_other] = [*map(len, rows)]
    starts[is_other] = width * len(table) + np.cumsum(lengths[is_other]) - lengths[is_other]
    style = NumberStyle(
        options.decimal or find_decimal_mark(cells, separator, path), options.missing, not options.decimal
    )
    steps, is_quoted = np.where(is_other, 1, len(table)), sample[-1].startswith(b'"')
    grid = Grid(path, cells, starts, steps, lengths, lines, style, separator, is_quoted).without_empty_rows()
    written = text.split(b"\n", grid.empty_lines[-1]) if grid.empty_lines else []
    # Arrow gives a blank line cells, but it is a row only inside a table of one column.
    last = grid.lines.max(initial=0) if width == 1 else 0
    empty_lines = [line for line in grid.empty_lines if written[line - first_line].strip(b" ") or line < last]
    return dataclasses.replace(grid, empty_lines=empty_lines)


def _plain(text: bytes, separator: str) -> tuple[bytes, str]:
    """Text as Arrow takes it: one character between cells, and no space before a quotation."""
    if separator == " ":
        return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", text)), separator
    if len(separator.encode()) > 1:
        text, separator = text.replace(separator.encode(), b"\x1f"), "\x1f"
    if b'"' in text and b" " in text and b' "' in text:
        edge = f"[{re.escape(separator)}\n]"
        text = re.sub(f'({edge}) +(?="(?!")|""{edge})'.encode(), rb"\1", text)
    return text, separator


def _split_rows(text: bytes, width: int, block_bytes: int, delimiter: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the text of the others by their number."""
    names, others = [*map(str, range(width))], {}

    def set_aside(row: Any) -> str:
        others[row.number] = row.text
        return "skip"

    reading = arrow_csv.ReadOptions(
        use_threads=False, block_size=np.clip(block_bytes, *_BLOCK_BYTES), column_names=names
    )
    parsing = arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=set_aside)
    parsing.newlines_in_values, parsing.ignore_empty_lines = b'"' in text, False
    as_text = arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT))
    return arrow_csv.read_csv(pa.py_buffer(text), reading, parsing, as_text), others


def _tidied(cells: pa.Array) -> pa.Array:
    """Trimmed and unescaped. Cells of numbers need neither, which their least byte shows."""
    if np.frombuffer(cells.buffers()[2] or b"", np.int8).min(initial=127) > ord("'"):
        return cells
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), ESCAPED_FORMULA.pattern, r"\1")


def _may_span_lines(text: bytes, n_rows: int) -> bool:
    last_line = text[text.rfind(b"\n", 0, -1) + 1 :]
    return b'"' in text and (text.count(b"\n", 0, -1) + 1 != n_rows or last_line.count(b'"') % 2 == 1)


def _first_lines(path: Path, text: bytes, first_line: int, delimiter: str) -> np.ndarray:
    """The line on which each row starts. Unlike Arrow, this refuses a quotation that is never closed."""
    reader, lines = csv.reader(io.StringIO(text.decode()), strict=True, delimiter=delimiter), [first_line]
    try:
        lines.extend(first_line + reader.line_num for _ in reader)
    except csv.Error as error:
        message = f"{path}, line {lines[-1]}: a quotation mark is unpaired or misplaced ({error})."
        raise ValueError(message) from error
    return np.array(lines[:-1])


def _widths(lines: list[bytes], separator: str) -> Counter[int]:
    text, delimiter = _plain(b"".join(lines), separator)
    unquoted = re.sub(rb'"[^"]*"', b"_", text)
    return Counter(line.count(delimiter.encode()) + 1 for line in unquoted.splitlines())


def _find_separator(lines: list[bytes]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    if _ONE_COLUMN_OF_DECIMALS.fullmatch(b"".join(lines)):
        return ";"

    def agreement(separator: str) -> float:
        widths = _widths(lines, separator)
        return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) < 0.5 and agreement(" ") > 0.8:
        return " "
    return best if agreement(best) else ","
