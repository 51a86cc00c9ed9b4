"""A worksheet as a grid."""

import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tacitfit._io.columns import TEXT
from tacitfit._io.files import ReadOptions, failing_as, seekable
from tacitfit._io.text.grid import Grid
from tacitfit._names import loose
from tacitfit._notes import listing, note
from tacitfit._numbers import NumberStyle, number_text


def sheet_grid(path: Path, options: ReadOptions) -> Grid:
    style = NumberStyle(options.decimal or ".", options.missing)
    with seekable(path) as file, failing_as(path, "a workbook", CalamineError):
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), path, options)
        rows = sheet.to_python()
    _repeat_merged(rows, sheet)
    texts = [_cell_text(cell, style.decimal) for row in rows for cell in row]
    cells = pc.utf8_trim_whitespace(pa.array([*texts, ""], TEXT))
    places, ones, width = np.arange(len(rows)), np.ones(len(rows), int), sheet.width
    lines = places + (sheet.start[0] + 1 if sheet.start else 1)
    return Grid(path, cells, width * places, ones, width * ones, lines, style).without_empty_rows()


def _repeat_merged(rows: list[list[Any]], sheet: Any) -> None:
    """Give a merged cell's value to each cell that it covers. A title, alone in its row, stays one cell."""
    for corners in sheet.merged_cell_ranges or () if rows else ():
        (top, left), (bottom, right) = np.subtract(corners, sheet.start).tolist()
        if 0 <= top < len(rows) and 0 <= left < sheet.width:
            value, is_title = rows[top][left], sum(cell != "" for cell in rows[top]) == 1
            n_covered = 1 if is_title else min(right + 1, sheet.width) - left
            for row in rows[top : top + 1 if is_title and right > left else bottom + 1]:
                row[left : left + n_covered] = [value] * n_covered


def _choose_sheet(workbook: CalamineWorkbook, path: Path, options: ReadOptions) -> Any:
    """The sheet named, or else the first visible one that is not much smaller than the largest."""
    if options.sheet is not None:
        for name in workbook.sheet_names:
            if loose(name) == loose(options.sheet):
                return workbook.get_sheet_by_name(name)
        raise ValueError(f"--sheet: {path} has no {options.sheet!r}, only {listing(workbook.sheet_names)}.")
    sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    hidden = [about.name for about in workbook.sheets_metadata if about.visible != SheetVisibleEnum.Visible]
    sizes = [0 if sheet.name in hidden else sheet.height * sheet.width for sheet in sheets]
    if hidden and not any(sizes):
        raise ValueError(
            f"Every visible sheet of {path} is empty. --sheet reads a hidden one: {listing(hidden)}."
        )
    chosen = next(sheet for sheet, size in zip(sheets, sizes, strict=True) if 4 * size >= max(sizes))
    if others := [sheet.name for sheet in sheets if sheet.height and sheet is not chosen]:
        note(f"Read sheet {chosen.name!r} of {path}, not {listing(others)} (--sheet sets this).")
    return chosen


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return number_text(cell).replace(".", decimal)
    if isinstance(cell, datetime.timedelta):  # as the sheet shows it: 26:30:00, and not "1 day, 2:30:00"
        hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
