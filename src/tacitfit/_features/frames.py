"""Reading a DataFrame's columns by name, and naming one of its cells in a message.

A frame that came from a file has "source", "row_word", "decimal" and "missing" in its `attrs`, and the
file's row numbers as its index. "categorical" there lists columns that the user named as such.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._names import numbered_repeats
from tacitfit._numbers import NumberStyle, number_text

_MAY_HOLD_NA = (list, tuple, np.ndarray, pd.Series, pd.DataFrame, pd.api.extensions.ExtensionArray)
_QUOTED_LETTERS = 60


def is_numeric(frame: pd.DataFrame) -> bool:
    """Tell whether every column holds numbers or booleans."""
    return all(dtype.kind in "biuf" for dtype in set(frame.dtypes))


def with_nan(values: Any) -> Any:
    """Put NaN for each masked entry and each `pd.NA`, which conversion would drop or stumble on."""
    if hasattr(values, "dask") and getattr(values, "ndim", 0) == 1:
        values = values.compute()  # np.asarray would drop the mask
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return values.data
        values = np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    if isinstance(values, pd.DataFrame) and is_numeric(values):
        return values
    if isinstance(values, _MAY_HOLD_NA) and (array := np.asarray(values)).dtype == object:
        is_missing = pd.isna(array)
        return np.where(is_missing, np.nan, array) if is_missing.any() else values
    return values


def as_pandas(X: Any) -> Any:
    """Convert a Dask, Polars or Arrow table to pandas, and leave any other X as it is."""
    if isinstance(X, pd.DataFrame) or not hasattr(X, "columns"):
        return X
    return X.compute() if hasattr(X, "compute") else X.to_pandas() if hasattr(X, "to_pandas") else X


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the same cells under distinct names that are text."""
    if frame.columns.inferred_type == "string" and frame.columns.is_unique:
        return frame
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(numbered_repeats(map(str, frame.columns.tolist())), object)
    return frame


def source_of(data: Any) -> str:
    return getattr(data, "attrs", {}).get("source", "X")


def style_of(data: pd.DataFrame | pd.Series) -> NumberStyle:
    """Return how the frame's file writes numbers, for those that are still text."""
    return NumberStyle(data.attrs.get("decimal", "."), data.attrs.get("missing", ()))


def row_name(data: Any, position: int) -> str:
    """Name a row by its place in the file that it came from, or else by its position."""
    attrs = getattr(data, "attrs", {})
    return f"{attrs['row_word']} {data.index[position]}" if "row_word" in attrs else f"row {position}"


def first_cell(cells: pd.Series, mask: Any) -> str:
    """Start a message about the first cell in `mask`, as in "X, row 3: 'age' is 'old'"."""
    position = int(np.argmax(mask))
    value = cells.iloc[position]
    text = number_text(value) if isinstance(value, float) else str(value)[:_QUOTED_LETTERS]
    held = "empty" if pd.isna(value) else repr(text)
    return f"{source_of(cells)}, {row_name(cells, position)}: {cells.name!r} is {held}"


def parse_numbers(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's numbers, with NaN where there is none, and a mask of the cells that hold words.

    A duration is counted in seconds, whatever unit it is stored in.
    """
    no_words = np.zeros(len(cells), bool)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy(float, na_value=np.nan), no_words
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan), no_words
    codes, distinct = factorized(cells)
    values, is_word = parse_values(distinct, style_of(cells))
    return values[codes], is_word[codes]


def parse_values(distinct: Sequence[Any], style: NumberStyle) -> tuple[np.ndarray, np.ndarray]:
    """Do as `parse_numbers` for these values, and then for a null."""
    values = [
        float(each) if isinstance(each, bool | np.bool_) else style.read(str(each).strip())
        for each in distinct
    ]
    return np.array([*values, np.nan], float), np.array([value is None for value in values] + [False])


def numbers_in(frame: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Return these columns side by side as floats, without a copy where that is possible."""
    positions = {name: position for position, name in enumerate(frame.columns.tolist())}
    columns = frame if list(positions) == names else frame.take([positions[name] for name in names], axis=1)
    dtypes = columns.dtypes.tolist()
    if set(dtypes) == {np.dtype(np.float32)}:
        return columns.to_numpy()
    if others := [name for name, dtype in zip(names, dtypes, strict=True) if dtype.kind not in "biuf"]:
        columns = columns.assign(**{name: _only_numbers(frame[name]) for name in others})
    return columns.to_numpy(float, na_value=np.nan)


def _only_numbers(cells: pd.Series) -> np.ndarray:
    values, is_word = parse_numbers(cells)
    if is_word.any():
        raise ValueError(f"{first_cell(cells, is_word)}, which is not a plain number. Correct or empty it.")
    return values


def factorized(cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each row's position among the distinct values, or -1 for a null, and those values."""
    try:
        codes, distinct = cells.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise ValueError(
            f"Column {cells.name!r} of {source_of(cells)} holds neither numbers nor text: {error}"
        ) from error
    return codes, np.asarray(distinct, object).tolist()
