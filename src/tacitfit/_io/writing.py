"""Writing a table of results, in the format that the file's ending names."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tacitfit._io.files import ending
from tacitfit._notes import listing, note
from tacitfit._numbers import NumberStyle
from tacitfit._storage.atomic import replacing, writable_target

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".dat": "\t"}
_BINARY_ENDINGS = (".xlsx", ".parquet", ".npy", ".mtx")
_ONLY_FOR_TABLES = (".csv", ".tsv", *_BINARY_ENDINGS)
_PAGE_START = b"<!doctype html"
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK_CELLS = 1_000_000
_SHEET_SHAPE = (1_048_575, 16_384)
_FORMULA_START = re.compile(r"\s*[=+\-@]")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    taken = {path: "an input" for path in inputs if path}
    for output in filter(None, outputs):
        for path, role in taken.items():
            if os.path.realpath(output) == os.path.realpath(path) or (
                output.exists() and path.exists() and output.samefile(path)
            ):
                raise ValueError(
                    f"{output} is also {role} of this command. Choose another name for the output."
                )
        try:
            writable_target(output)
        except OSError as error:
            raise ValueError(str(error)) from error
        taken[output] = "another output"


def check_model_output(path: Path | None) -> None:
    from tacitfit._storage.container import is_model  # loads SciPy

    _check_spares_data(path, "a model", (".tacit",), is_model)


def check_report_output(path: Path | None) -> None:
    _check_spares_data(path, "a report", (".html", ".htm"), _is_page)


def _check_spares_data(
    path: Path | None, what: str, endings: tuple[str, ...], is_same_kind: Callable[[Path], bool]
) -> None:
    """A model or a report neither takes a table's name nor replaces a file of another kind."""
    if path is None or path.suffix.lower() in endings:
        return
    advice = f"This output is {what}: give it a name such as {path.with_suffix(endings[0]).name}."
    if ending(path) in _ONLY_FOR_TABLES:
        raise ValueError(f"{path} is the name of a table. {advice}")
    if path.is_file() and path.stat().st_size and not is_same_kind(path):
        raise ValueError(f"{path} exists and is not {what}, so it would be lost. {advice}")


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PAGE_START)).lower() == _PAGE_START


def check_table_ending(path: Path | None) -> None:
    if path is None or (path.suffix.lower() in _OPENERS and ending(path) in _SEPARATORS):
        return
    if path.suffix.lower() not in (*_SEPARATORS, *_BINARY_ENDINGS):
        endings = ", ".join([".csv", ".csv.gz", ".tsv", *_BINARY_ENDINGS])
        raise ValueError(
            f"Cannot tell which format to write from the name {path}. End it with one of {endings}."
        )


def check_text_ending(path: Path | None, what: str) -> None:
    if path and (ending(path) in _BINARY_ENDINGS or path.suffix.lower() == ".zip"):
        raise ValueError(f"{what} is text, split by tabs. Give {path} an ending such as .tsv.")


def write_table(frame: pd.DataFrame, path: Path, has_header: bool = True, kind: str | None = None) -> None:
    """`kind` is an ending, such as ".tsv", that overrules the path's own."""
    kind = kind or ending(path)
    with replacing(path) as temporary:
        if kind in _SEPARATORS:
            with _OPENERS.get(path.suffix.lower(), open)(
                temporary, "wt", encoding="utf-8", newline=""
            ) as file:
                _write_csv(frame, file, has_header, _SEPARATORS[kind])
        elif kind == ".parquet":
            frame.to_parquet(temporary, index=False)
        elif kind == ".xlsx":
            temporary.write_bytes(_workbook(frame, has_header))
        else:
            numbers = frame.select_dtypes("number").to_numpy()
            if not numbers.size:
                raise ValueError(f"This result is text, which a {kind} file cannot hold. Write a .csv file.")
            if texts := list(frame.select_dtypes(exclude="number")):
                note(f"Left {listing(texts)} out of {path}, which holds only numbers.")
            # Given a real file, both write from C, and can miss that the disk is full.
            content = io.BytesIO()
            if kind == ".npy":
                np.save(content, numbers)
            else:
                from scipy.io import mmwrite  # slow to load

                mmwrite(content, numbers)
            temporary.write_bytes(content.getbuffer())


def csv_text(frame: pd.DataFrame, has_header: bool = True) -> str:
    text = io.StringIO()
    _write_csv(frame, text, has_header, ",")
    return text.getvalue().removesuffix("\n")


def _write_csv(frame: pd.DataFrame, file: IO[str], has_header: bool, separator: str) -> None:
    """Arrow spells the numbers: it writes 3 for 3.0, and pandas is ten times slower on a wide table."""
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    if has_header:
        writer.writerow(map(_inert, frame.columns))
    is_float = np.array([dtype.kind == "f" for dtype in frame.dtypes])
    numbers, others = frame.loc[:, is_float].to_numpy(), frame.loc[:, ~is_float].map(_inert).to_numpy(object)
    for rows in np.array_split(np.arange(len(frame)), frame.size // _BLOCK_CELLS + 1):
        cells = np.empty((len(rows), len(is_float)), object)
        spelled = pa.array(numbers[rows].ravel(), from_pandas=True).cast(pa.string())
        cells[:, is_float] = spelled.to_numpy(zero_copy_only=False).reshape(len(rows), numbers.shape[1])
        cells[:, ~is_float] = others[rows]
        writer.writerows(cells.tolist())


def _inert(cell: object) -> object:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA_START.match(cell) and NumberStyle().is_word(cell)
    return f"'{cell}" if is_formula else cell


def _workbook(frame: pd.DataFrame, has_header: bool) -> bytes:
    import xlsxwriter

    if any(np.greater(frame.shape, _SHEET_SHAPE)):
        rows, columns = _SHEET_SHAPE
        raise ValueError(
            f"A worksheet holds {rows:,} rows of {columns:,} columns at most. Write a .csv file."
        )
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        workbook = xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": scratch})
        _fill_sheet(
            workbook.add_worksheet(), chain([frame.columns] * has_header, frame.itertuples(index=False))
        )
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    return content.getvalue()


def _fill_sheet(sheet: Any, rows: Iterable[Iterable[Any]]) -> None:
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet.write_string(row, column, cell)
            elif pd.notna(cell) and np.isfinite(cell):
                sheet.write_number(row, column, cell)
