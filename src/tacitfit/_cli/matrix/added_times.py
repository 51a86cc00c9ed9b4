"""`--add-times`: an empty row for each time that a file lacks, with that time written as the others are."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from tacitfit._cli.matrix.table_holes import TableHoles
from tacitfit._estimators.matrix.absent_times import absent_times
from tacitfit._estimators.matrix.time_axis import CALENDAR, Source, as_numbers
from tacitfit._estimators.matrix.time_finding import find_time_axis
from tacitfit._io.columns import TEXT
from tacitfit._io.table import Table
from tacitfit._notes import counted, note
from tacitfit._numbers import number_text

_CLOCKS = ("%H:%M:%S", "%H:%M", "%H.%M.%S")


def with_absent_times(table: Table, holes: TableHoles) -> Table:
    """A new row follows the last time before it: in the whole file if that is sorted, or in its series."""
    axis = find_time_axis(holes.frame, "index" if holes.time else "auto", holes.series or None)
    if (
        not axis
        or not (sequence := dataclasses.replace(axis, is_required=True).sequence(holes.frame))
        or sequence.stamps is None
    ):
        raise ValueError(
            f"--add-times needs the rows' times, and {table.source} shows none. Name them with --time."
        )
    if (absent := absent_times(sequence)) is None:
        raise ValueError(f"--add-times needs times in even steps, and those in {axis.time} are not.")
    before, new = sequence.order[absent[0]], absent[1]
    note(f"Added {counted(len(new), 'row')} for times that had none.")
    rows, stamps = np.append(np.arange(len(table)), before), axis.stamps(holes.frame).append(new)
    moments = as_numbers(stamps)
    steps = np.diff(moments[: len(table)])
    sign = 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1  # a file may have its latest row first
    order = (
        np.argsort(sign * moments, kind="stable")
        if (sign * steps >= 0).all()
        else np.lexsort((sign * moments, rows))
    )
    blanked = pa.array(rows[order], mask=order >= len(table))
    columns = {name: cells.take(blanked) for name, cells in table.columns.items()}
    columns = {name: cells.fill_null("") if cells.type == TEXT else cells for name, cells in columns.items()}
    columns |= {str(each.name): table.columns[str(each.name)].take(rows[order]) for each in axis.series}
    parts = (
        {axis.time: new.normalize(), axis.clock: new - new.normalize()} if axis.clock else {axis.time: new}
    )
    if axis.calendar:
        dates: Any = new
        parts |= {
            each: getattr(dates, name).astype(float)
            for each, name in zip([axis.time, *axis.calendar], CALENDAR, strict=False)
        }
    for source, times in parts.items():
        columns[str(source.name)] = pa.array(
            _written(table, source, source.times(holes.frame), times)[order], TEXT
        )
    return dataclasses.replace(
        table, columns=columns, row_numbers=table.row_numbers[rows[order]], weights=None
    )


def _written(table: Table, source: Source, old: Any, new: Any) -> np.ndarray:
    """Spell the old times and then the new. If no format gives the old ones' text, all get a standard one."""
    texts, (old, new) = table.text(str(source.name)), map(source.as_held, (old, new))
    if old.dtype.kind == "f":
        return np.append(
            texts, [number_text(round(each, 9)).replace(".", table.style.decimal) for each in new]
        )
    if old.dtype.kind == "m":
        formats: Any = _CLOCKS if old.append(new).max() < pd.Timedelta(days=1) else ()
        times = pd.Timestamp(0) + old.append(new) if formats else old.append(new)
    else:
        with warnings.catch_warnings(action="ignore"):  # that the day cannot come first
            formats = filter(None, (guess_datetime_format(texts[0], dayfirst) for dayfirst in (False, True)))
            formats, times = list(formats), old.append(new)
    for form in formats:
        if np.array_equal((spelled := times.strftime(form).to_numpy(object))[: len(old)], texts):
            return spelled
    return (times.strftime(_CLOCKS[0]) if formats is _CLOCKS else times.astype(str)).to_numpy(object)
