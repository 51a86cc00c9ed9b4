"""Checks of the target, and of what else comes with a row, that can name the cell at fault."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features import missing_codes
from tacitfit._features.frames import first_cell, row_name
from tacitfit._features.missing_codes import MissingCodes
from tacitfit._features.terms import listed
from tacitfit._notes import counted, note
from tacitfit._operators.torch_device import to_numpy


def target_names(y: Any) -> list[Any]:
    """Return the names that y gives its columns, or "y" where it gives none."""
    if isinstance(y, pd.DataFrame):
        return y.columns.tolist()
    return ["y" if getattr(y, "name", None) is None else y.name]


def without_coded_rows(
    X: Any, y: Any, weights: np.ndarray, missing: str, numeric: Any
) -> tuple[Any, np.ndarray]:
    """Refuse a target that holds a code such as -999, or under "fill" give its rows no weight."""
    values, names = np.asarray(to_numpy(y)), target_names(y)
    is_trusted = numeric is True or not set(names).isdisjoint(listed(numeric))
    if is_trusted or values.dtype.kind not in "iuf" or values.shape[:1] != weights.shape or values.ndim > 2:
        return y, weights
    block = np.where(weights[:, None] > 0, values.reshape(len(values), -1), np.nan)
    if (is_code := MissingCodes.learn(block, beside=X)[1]) is None:
        return y, weights
    names, is_coded = names * (block.shape[1] // len(names)), is_code.any(axis=1)
    if missing == "error":
        row, column = np.argwhere(is_code)[0]
        place = f"The target, {row_name(y, row)}: {names[column]!r}"
        raise missing_codes.refusal(place, block[row, column], "leaves the row out")
    missing_codes.note_codes(block, is_code, names)
    note(f"Left out {counted(is_coded.sum(), 'row')} with no target.")
    weights = np.where(is_coded, 0.0, weights)
    stand_in = weights.argmax()  # any valid value serves in a row of no weight
    return values[np.where(is_coded, stand_in, np.arange(len(values)))], weights


def check_offset(offset: Any, numeric: Any) -> None:
    """Refuse an offset that holds a code such as -999."""
    values, name = np.asarray(to_numpy(offset)), getattr(offset, "name", None) or "offset"
    if values.ndim == 1 and values.dtype.kind in "if" and numeric is not True and name not in listed(numeric):
        missing_codes.refuse_codes(values[:, None], [name], offset)


def check_file_cells(y: Any, family_for: Callable[[Any], Any], row_data: dict[str, Any]) -> None:
    """Refuse a bad value in a column that came from a file by its line, and not by its position."""
    for argument, cells in row_data.items():
        if isinstance(cells, pd.Series) and "source" in cells.attrs:
            _refuse(cells, cells.isna(), "it needs a value in every row")
            if argument == "sample_weight":
                _refuse(cells, cells < 0, "a weight cannot be negative")
    if "source" not in getattr(y, "attrs", ()) or (family := family_for(y)).task == "classes":
        return
    columns = [y] if isinstance(y, pd.Series) else [y[name] for name in y]
    if family.task == "survival":
        *start, stop, _ = columns
        for cells in start:
            _refuse(cells, ~(cells < stop), "the start must come before the stop time")
        columns = [stop]
    for cells in columns:
        is_refused = family.refuses(cells.to_numpy())
        sign = "which is negative, " * bool((cells[is_refused].iloc[:1] < 0).any())
        _refuse(cells, is_refused, f"a {family.name} target must be {family.words.allowed}", sign)


def _refuse(cells: pd.Series, mask: Any, rule: str, remark: str = "") -> None:
    if mask.any():
        raise ValueError(f"{first_cell(cells, mask)}, {remark}but {rule}.")
