"""What a completer's summary tells of the table that it was fitted on."""

import numpy as np
import pandas as pd

from tacitfit._notes import counted, listing

# Rows in no order have a correlation with the next that is near zero, and a sensor's readings near one.
_ALIKE = 0.5
# Enough of a table to measure that, and the fewest pairs of neighbouring cells that can.
_MOST_ROWS, _MOST_COLUMNS, _FEWEST_PAIRS = 2000, 50, 50


def remarks_without_order(values: np.ndarray, row_ids: np.ndarray) -> list[str]:
    remarks = []
    if (is_empty := np.isnan(values).all(axis=1)).any():
        remarks.append(
            f"{counted(is_empty.sum(), 'row')} had nothing to go on, and got the average row: "
            f"{listing(row_ids[is_empty])}."
        )
    if _neighbours_are_alike(values[:_MOST_ROWS, :_MOST_COLUMNS]):
        remarks.append(
            "Neighbouring rows are alike. If they are in time order, ordered=True (or --time) fills better."
        )
    return remarks


def remarks_on_columns(counts: np.ndarray, column_ids: np.ndarray) -> list[str]:
    if counts.all():
        return []
    return [
        f"{counted(np.sum(counts == 0), 'column')} had nothing to go on, and got the average column: "
        f"{listing(column_ids[counts == 0])}."
    ]


def wild_cells_warning(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> str:
    example = int(np.argmax(np.abs(values)))
    row, column = (str(pd.Index(ids)[example]) for ids in (rows, columns))
    return (
        f"Did not learn from {counted(len(values), 'wild cell')}, far from what the other cells predict, "
        f"such as {values[example]:g} in row {row!r} of column {column!r}. "
        "They stay as they are in the output."
    )


def _neighbours_are_alike(values: np.ndarray) -> bool:
    """By the median column's changes between neighbours, against those between rows that are far apart."""
    near, far = (np.abs(np.roll(values, lag, axis=0) - values) for lag in (1, len(values) // 3))
    is_pair = ~np.isnan(near + far)
    near, far = near.sum(axis=0, where=is_pair), far.sum(axis=0, where=is_pair)
    if is_pair.sum() < _FEWEST_PAIRS or not far.any():
        return False
    return bool(1 - np.median(near[far > 0] / far[far > 0]) ** 2 > _ALIKE)
