"""Writing a table of results, in the format that the file's ending names."""

import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.io

from tacitfit._io.atomic import replacing
from tacitfit._io.files import ending, is_compressed
from tacitfit._io.notes import listing, note
from tacitfit._io.numbers import NumberStyle

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".dat": "\t"}
_BINARY_ENDINGS = (".xlsx", ".parquet", ".npy", ".mtx")
_SHEET_SHAPE = (1_048_575, 16_384)
_FORMULA_START = re.compile(r"\s*[=+\-@]")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    taken = {path: "an input" for path in inputs if path}
    for output in filter(None, outputs):
        for path, role in taken.items():
            if output.resolve() == path.resolve() or (
                output.exists() and path.exists() and output.samefile(path)
            ):
                raise ValueError(
                    f"{output} is also {role} of this command. Choose another name for the output."
                )
        if output.is_dir():
            raise ValueError(f"Cannot write {output}: it is a folder.")
        if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
            raise ValueError(f"Cannot write {output}: the folder {output.parent} is missing or read-only.")
        taken[output] = "another output"


def check_table_ending(path: Path | None) -> None:
    if path and ending(path) not in _SEPARATORS and path.suffix.lower() not in _BINARY_ENDINGS:
        endings = ", ".join([".csv", ".tsv", *_BINARY_ENDINGS])
        raise ValueError(
            f"Cannot tell which format to write from the name {path}. End it with one of {endings}."
        )


def write_table(frame: pd.DataFrame, path: Path, has_header: bool = True) -> None:
    kind = ending(path)
    with replacing(path) as temporary:
        if kind in _SEPARATORS:
            compression = _compression(path) if is_compressed(path) else None
            _to_csv(frame, has_header, path_or_buf=temporary, sep=_SEPARATORS[kind], compression=compression)
        elif kind == ".parquet":
            frame.to_parquet(temporary, index=False)
        elif kind == ".xlsx":
            _write_workbook(frame, temporary, has_header)
        else:
            numbers = frame.select_dtypes("number").to_numpy()
            if not numbers.size:
                raise ValueError(f"This result is text, which a {kind} file cannot hold. Write a .csv file.")
            if texts := list(frame.select_dtypes(exclude="number")):
                note(f"Left {listing(texts)} out of {path}, which holds only numbers.")
            with temporary.open("wb") as file:
                (np.save if kind == ".npy" else scipy.io.mmwrite)(file, numbers)


def csv_text(frame: pd.DataFrame, has_header: bool = True) -> str:
    return _to_csv(frame, has_header).removesuffix("\n")


def _to_csv(frame: pd.DataFrame, has_header: bool, **destination: Any) -> str:
    cells = pd.DataFrame({_inert(name): _cell_texts(frame[name]) for name in frame})
    return cells.to_csv(index=False, header=has_header, lineterminator="\n", **destination)


def _cell_texts(column: pd.Series) -> Any:
    if column.dtype.kind == "f":  # Arrow writes 3 for 3.0, and is many times faster than pandas
        return pa.array(column).cast(pa.large_string()).to_pandas().array
    return column.map(_inert).array


def _inert(cell: object) -> object:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA_START.match(cell) and NumberStyle().is_word(cell)
    return f"'{cell}" if is_formula else cell


def _compression(path: Path) -> str | dict[str, str]:
    # pandas would name a zip's member after the temporary file.
    return {"method": "zip", "archive_name": path.stem} if path.suffix.lower() == ".zip" else "infer"


def _write_workbook(frame: pd.DataFrame, path: Path, has_header: bool) -> None:
    import xlsxwriter

    if any(np.greater(frame.shape, _SHEET_SHAPE)):
        rows, columns = _SHEET_SHAPE
        raise ValueError(
            f"A worksheet holds {rows:,} rows of {columns:,} columns at most. Write a .csv file."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(chain([frame.columns] * has_header, frame.itertuples(index=False))):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell)
                elif np.isfinite(cell):
                    sheet.write_number(row, column, cell)
