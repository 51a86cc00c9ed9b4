"""What a completer tells of the table that it was fitted on."""

import numpy as np
import pandas as pd

from tacitfit._estimators.matrix.absent_times import absent_times
from tacitfit._estimators.matrix.layout import Given
from tacitfit._estimators.matrix.time_finding import neighbour_correlation
from tacitfit._lowrank.filling.filler import Filler, Rows
from tacitfit._notes import counted, listing, option

# Rows in no order have a correlation with the next that is near zero, and a sensor's readings near one.
_ALIKE = 0.5


def diagnose(given: Given, rows: Rows, filler: Filler) -> list[str]:
    if given.table.is_sparse:
        return []
    (row_ids, column_ids), found = given.ids, []
    if given.frame is not None:
        axis = given.layout.axis
        used = {*given.frame.columns[given.sources], *(each.name for each in (axis.sources if axis else ()))}
        if copied := [name for name in given.frame.columns if name not in used]:
            found.append(f"Copied {listing(copied)} unchanged: only measurements and categories are filled.")
    if rows.limits is not None:
        count = int(np.count_nonzero(~np.isnan(rows.limits)))
        found.append(f"Read {counted(count, 'hole')} as below a detection limit, and filled none over it.")
    found += _with_nothing(filler.model.column_counts[:-1] == 0, column_ids, "column")
    if filler.uses_times:
        return found + _on_times(given, filler)
    found += _with_nothing(filler.model.row_counts[:-1] == 0, row_ids, "row")
    if (
        given.unused_axis
        and given.frame is not None
        and given.unused_axis.time.form in ("written", "day numbers")
    ):
        found.append(f"Made no use of the times. {given.unused_axis.why_times_repeat(given.frame)}")
    elif not given.sequence and neighbour_correlation(given.table.values) > _ALIKE:
        remedy = option("ordered=True", "--time or --ordered")
        found.append(f"Neighbouring rows are alike. If they are in time order, {remedy} fills better.")
    return found


def outliers_text(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> str:
    example = int(np.argmax(np.abs(values)))
    row, column = (str(pd.Index(ids)[example]) for ids in (rows, columns))
    return (
        f"Did not learn from {counted(len(values), 'outlier')}, far from what the other cells predict, "
        f"such as {values[example]:g} in row {row!r} of column {column!r}. "
        "They stay as they are in the output."
    )


def _with_nothing(is_empty: np.ndarray, ids: np.ndarray, noun: str) -> list[str]:
    if not is_empty.any():
        return []
    return [
        f"{counted(is_empty.sum(), noun)} had nothing to go on, and got the average {noun}: "
        f"{listing(ids[is_empty])}."
    ]


def _on_times(given: Given, filler: Filler) -> list[str]:
    axis, sequence = given.layout.axis, given.sequence
    assert axis is not None and sequence is not None
    where = " and ".join(str(each) for each in axis.sources if each not in axis.series)
    text = (
        "Filled along the rows as they stand"
        if sequence.stamps is None
        else f"Filled along the times in {where}"
    )
    if axis.series:
        names = " and ".join(map(str, axis.series))
        text += f", within each of the {len(sequence.times.labels):,} series in {names}"
        text += ", with the help of the others" * bool(filler.side_by_side)
    found = [text + f" ({option('ordered=False', '--no-time')} overrules)" * (not axis.is_required) + "."]
    if (absent := absent_times(sequence)) and len(absent[1]):
        remedy = option("Add empty rows to have them filled.", "--add-times adds them, filled.")
        count = len(absent[1])
        found.append(f"Found no row for {counted(count, 'time')}, such as {absent[1][0]}. {remedy}")
    return found
