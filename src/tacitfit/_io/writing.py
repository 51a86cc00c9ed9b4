"""Writing a table of results, in the format that the file's ending names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from tacitfit._io.atomic import replacing
from tacitfit._io.files import ending, is_compressed
from tacitfit._io.numbers import NumberStyle, number_text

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


def write_table(frame: pd.DataFrame, path: Path) -> None:
    kind = ending(path)
    with replacing(path) as temporary:
        if kind in _SEPARATORS:
            compression = _compression(path) if is_compressed(path) else None
            _inert(frame).to_csv(temporary, sep=_SEPARATORS[kind], compression=compression, **_CSV_STYLE)
        elif kind == ".parquet":
            frame.to_parquet(temporary, index=False)
        elif kind == ".xlsx":
            _write_workbook(frame, temporary)
        else:
            numbers = frame.select_dtypes("number").to_numpy()
            if not numbers.size:
                raise ValueError(f"This result is text, which a {kind} file cannot hold. Write a .csv file.")
            with temporary.open("wb") as file:
                (np.save if kind == ".npy" else scipy.io.mmwrite)(file, numbers)


def csv_text(frame: pd.DataFrame) -> str:
    return _inert(frame).to_csv(**_CSV_STYLE).removesuffix("\n")


_CSV_STYLE = {"index": False, "lineterminator": "\n", "float_format": number_text}


def _compression(path: Path) -> str | dict[str, str]:
    # pandas would name a zip's member after the temporary file.
    return {"method": "zip", "archive_name": path.stem} if path.suffix.lower() == ".zip" else "infer"


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    style = NumberStyle()

    def guarded(text: object) -> object:
        is_formula = isinstance(text, str) and _FORMULA_START.match(text) and style.is_word(text)
        return f"'{text}" if is_formula else text

    texts = frame.select_dtypes(exclude="number").map(guarded)
    return pd.concat([frame.drop(columns=texts.columns), texts], axis=1)[frame.columns].rename(
        columns=guarded
    )


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if any(np.greater(frame.shape, _SHEET_SHAPE)):
        rows, columns = _SHEET_SHAPE
        raise ValueError(
            f"A worksheet holds {rows:,} rows of {columns:,} columns at most. Write a .csv file."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate([frame.columns, *frame.itertuples(index=False)]):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell)
                elif np.isfinite(cell):
                    sheet.write_number(row, column, cell)
