"""What becomes of a missing number: it is refused, filled with the training median, or left as NaN."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from tacitfit._features import missing_codes
from tacitfit._features.frames import row_name, source_of
from tacitfit._notes import counted, listing, note, option

Missing = Literal["error", "fill", "leave"]


def medians(block: np.ndarray, is_code: np.ndarray | None) -> np.ndarray:
    """Return each column's median, or 0 if it has no value: it is then constant, and gets no weight."""
    known = block if is_code is None else np.where(is_code, np.nan, block)
    return np.nan_to_num(pd.DataFrame(known, copy=False).median().to_numpy(float))


def blank_codes(
    block: np.ndarray, is_code: np.ndarray | None, missing: Missing, names: Sequence[Any], X: Any
) -> np.ndarray:
    """Turn the codes for missing into NaN, or refuse the first. X is only for naming its rows."""
    if is_code is None:
        return block
    if missing == "error":
        row, column = np.argwhere(is_code)[0]
        place = f"{source_of(X)}, {row_name(X, row)}: {names[column]!r}"
        raise missing_codes.refusal(place, block[row, column], "fills it from the training rows")
    missing_codes.note_codes(block, is_code, names)
    return np.where(is_code, np.nan, block)


def fill_holes(block: np.ndarray, fills: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the filled block, and the rows that were filled in each column that had holes."""
    if block.dtype.kind != "f" or not block.size or not np.isnan(block.min()):
        return block, {}
    is_hole = np.isnan(block)
    holes = {column: is_hole[:, column] for column in np.flatnonzero(is_hole.any(axis=0)).tolist()}
    return np.where(is_hole, fills, block), holes


def report_holes(holes: dict[Any, np.ndarray], missing: Missing, X: Any) -> None:
    """Refuse the holes, or say that they were filled where the user did not ask for that."""
    if holes and missing == "error":
        raise ValueError(
            f"Input {source_of(X)} contains NaN or empty cells in {listing(list(holes))}, as in "
            f"{row_name(X, int(next(iter(holes.values())).argmax()))}. Fill them, or fit with "
            'missing="fill", which fills them from the training rows.'
        )
    if holes and missing == "fill":
        cells = counted(sum(map(np.sum, holes.values())), "missing cell")
        if text := option(
            "", f"Filled {cells} with the training median of the column, in {listing(list(holes))}."
        ):
            note(text)
