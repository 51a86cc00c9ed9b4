"""Which of a DataFrame's columns the completer learns from, and how their fills return to the frame."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.columns import MOST_DENSE_LEVELS, Categories, Numbers
from tacitfit._features.encoder import Encoder
from tacitfit._features.frames import source_of
from tacitfit._features.kinds import Kind, kind_of
from tacitfit._features.levels import NO_VALUE, Factor
from tacitfit._features.terms import listed
from tacitfit._lowrank.filling.valid_values import ValidValues, find_codes
from tacitfit._names import Names

# A category's repeated levels hold at least this share of its cells, and on average this many rows each.
_COVERED, _ROWS_PER_LEVEL = 0.8, 2.5


def numeric_names(frame: pd.DataFrame, numeric: Any) -> set[str]:
    """Return the columns that the argument `numeric` names, by label or else by position."""
    if numeric is True:
        return {name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"}
    names, found = Names(frame.columns if listed(numeric) else (), source_of(frame)), set()
    for each in listed(numeric):
        is_position = str(each) not in frame.columns and each in range(frame.shape[1])
        found.add(frame.columns[each] if is_position else names.find(str(each), "numeric"))
    return found


def learn_encoder(
    frame: pd.DataFrame, numeric: Collection[str], copied: Collection[str]
) -> tuple[Encoder, np.ndarray]:
    """Encode the numbers, booleans and categories, but for the columns in `copied`."""
    others = [
        name
        for name, dtype in frame.dtypes.items()
        if name in copied or (dtype.kind == "O" and name not in numeric and _holds_remarks(frame[name]))
    ]
    encoder, encoded = Encoder.learn(frame.drop(columns=others) if others else frame, "leave", numeric)
    return encoder, encoded.matrix


def _holds_remarks(cells: pd.Series) -> bool:
    """Tell text whose values seldom repeat, or that has only one, from a category."""
    if (
        isinstance(cells.dtype, pd.CategoricalDtype)
        or kind_of(factor := Factor(cells)) is not Kind.CATEGORIES
    ):
        return False
    counts = factor.counts[np.array(factor.texts) != NO_VALUE]
    levels = np.sort(counts[counts > 1])[-MOST_DENSE_LEVELS:]
    return len(levels) < 2 or levels.sum() < max(_COVERED * counts.sum(), _ROWS_PER_LEVEL * len(levels))


def learn_valid_values(encoder: Encoder, table: np.ndarray, numeric: Collection[str]) -> ValidValues:
    """Columns in `numeric` take any number."""
    owners = pd.Index(encoder.names).get_indexer(encoder.owners)
    is_number = np.array([isinstance(column, Numbers) for column in encoder.columns])[owners]
    codes = find_codes(table, np.flatnonzero(is_number & ~pd.Index(encoder.owners).isin(numeric)))
    return ValidValues(owners, is_number, codes or {}, keeps_integers=codes is not None)


def filled_frame(
    encoder: Encoder, frame: pd.DataFrame, filled: np.ndarray, has_holes: np.ndarray
) -> pd.DataFrame:
    """Return a copy of a frame that has text names, with its holes taken from `filled` and its types kept."""
    dtypes = frame.dtypes.to_dict()
    if len(encoder.owners) == frame.shape[1] == len(encoder.columns) and set(dtypes.values()) == {
        filled.dtype
    }:
        return pd.DataFrame(filled, frame.index, frame.columns)
    result = frame.reset_index(drop=True).copy()
    for column, span in encoder.spans():
        name = column.name
        if isinstance(column, Numbers) and (has_holes[span.start] or dtypes[name].kind not in "iuf"):
            result[name] = _with_numbers(result[name], filled[:, span.start])
        elif isinstance(column, Categories) and has_holes[span.start]:
            result[name] = _with_levels(result[name], column, filled[:, span])
    return result.set_axis(frame.index)


def _with_numbers(cells: pd.Series, values: np.ndarray) -> Any:
    dtype, is_numpy = cells.dtype, isinstance(cells.dtype, np.dtype)
    if dtype.kind == "m":
        return cells.fillna(pd.Series(pd.to_timedelta(values, "s")).dt.round("us").astype(dtype))
    if dtype.kind == "f":
        return pd.Series(values).astype(dtype)
    is_changed = values != cells.to_numpy(float, na_value=np.nan) if dtype.kind in "iu" else np.ones(1, bool)
    if not is_changed.any():
        return cells
    if dtype.kind not in "iu":
        return values
    new, limits = values[is_changed], np.iinfo(dtype if is_numpy else dtype.numpy_dtype)
    if (
        (new % 1 > 0).any()
        or (is_numpy and np.isnan(new).any())
        or ((new < limits.min) | (new > limits.max)).any()
    ):
        return values if is_numpy else pd.array(values, "Float64")
    return cells.mask(is_changed, pd.Series(np.where(is_changed, values, 0)).astype(dtype))


def _with_levels(cells: pd.Series, column: Categories, indicators: np.ndarray) -> pd.Series:
    if column.has_reference:
        indicators = np.column_stack([1 - indicators.sum(axis=1), indicators])
    if not (is_filled := (factor := Factor(cells)).is_hole() & ~np.isnan(indicators[:, 0])).any():
        return cells
    values = np.fromiter([False, True] if column.has_reference else column.values or column.levels, object)
    # A level is written as this column has it, where it does.
    is_typed = isinstance(cells.dtype, pd.CategoricalDtype)
    own = Factor(pd.Series(list(cells.cat.categories), dtype=object)) if is_typed else factor
    codes = column.codes(own)
    values[codes[codes >= 0]] = own.cells.to_numpy(object)[codes >= 0]
    levels = cells.to_numpy(object, copy=True)
    levels[is_filled] = values[indicators[is_filled].argmax(axis=1)]
    filled = pd.Series(levels, dtype=object)
    if is_typed:
        added = [value for value in filled[is_filled].unique() if value not in cells.cat.categories]
        return filled.astype(cells.cat.add_categories(added).dtype)
    return filled.infer_objects() if cells.dtype.kind == "f" else filled.astype(cells.dtype)
