"""Reading the file of `tacitfit recommend` as a log of clicks, or as ratings."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_options
from tacitfit._cli.matrix.hole_reading import read_holes
from tacitfit._clicks.columns import LogColumns, named_ids
from tacitfit._dates import DateError, looks_like_dates, parse_dates
from tacitfit._io.reading import read_file
from tacitfit._io.table import Table
from tacitfit._notes import counted, listing, note

_SAMPLED_ROWS = 1000


@dataclass(frozen=True)
class LogFile:
    """`frame` has user and item, and may have rating, count and time."""

    frame: pd.DataFrame
    holes: Any = None  # how a completer is fitted, if the file has ratings


def read_log(args: Namespace) -> LogFile:
    options = read_options(args, args.clicks or args.entries or ())
    table = None if args.table or args.id else read_file(args.file, options).data
    if not isinstance(table, Table) or (found := _log_columns(table, args)) is None:
        return _from_holes(args)
    if found.rating is None:
        return LogFile(_clicks(table, found))
    names = [str(found.user), str(found.item), str(found.rating)]
    if not args.entries:
        note(f"Read {listing(names)} in {args.file} as ratings (--entries or --clicks sets this).")
    log = _from_holes(Namespace(**vars(args) | {"entries": names}))
    if found.time is None:
        return log
    return replace(log, frame=log.frame.assign(time=_times(table, str(found.time))[log.frame.index]))


def _log_columns(table: Table, args: Namespace) -> LogColumns | None:
    """The columns of a file with a row for each click or rating, or None for a table of users by items."""
    flag, typed = ("--clicks", args.clicks) if args.clicks else ("--entries", args.entries or [])
    names = [table.names.find(name, flag) for name in typed]
    if len(set(names)) < len(names):
        raise ValueError(f"{flag} takes different columns; got {listing(names)}.")
    sample = table.take(np.arange(0, len(table), len(table) // _SAMPLED_ROWS + 1))
    cells = sample.frame(text=set(table.columns))
    for name in table.columns:
        values, is_word = table.style.read_column(sample.columns[name])
        if not is_word.any():
            cells[name] = values
    found = LogColumns.of(cells, (names[0], names[1]) if names else None)
    if args.clicks:
        return replace(found, rating=None, value=None)
    if args.entries:
        is_time = LogColumns.of(cells[names], (names[0], names[1])).time is not None
        return LogColumns(
            names[0], names[1], names[2] if is_time else found.time, None if is_time else names[2]
        )
    found = replace(found, rating=found.value if found.rating is None else found.rating, value=None)
    is_named = None not in named_ids(list(table.columns))
    return found if is_named or len(table.columns) == 2 or _is_list(table, found) else None


def _is_list(table: Table, found: LogColumns) -> bool:
    """Whether two unnamed columns hold ids that repeat. A table of users by items has holes, or 0 and 1."""
    for name in map(str, (found.user, found.item)):
        if np.nan_to_num(table.style.read_column(table.columns[name])[0] % 1).any():
            return False
        if not 2 < len(table.spellings(name)[0]) < len(table):
            return False
    return not table.without(str(found.rating)).frame(text=set(table.columns)).isna().any(axis=None)


def _clicks(table: Table, found: LogColumns) -> pd.DataFrame:
    ids = [str(found.user), str(found.item)]
    cells = table.only(ids).frame(text=ids)
    frame = pd.DataFrame({"user": _tidy_ids(cells[ids[0]]), "item": _tidy_ids(cells[ids[1]])})
    parts = f"{ids[0]!r} is the user, and {ids[1]!r} the item"
    if found.count is not None:
        frame["count"] = table.complete_numbers(str(found.count))
        parts += f"; {found.count!r} counts by its logarithm"
        if n_negative := (frame["count"] < 0).sum():
            note(f"Read {counted(n_negative, 'row')} with a negative {found.count!r} as seen, not picked.")
            frame["count"] = frame["count"].clip(lower=0)
    if found.time is not None:
        frame["time"] = _times(table, str(found.time))
        parts += f"; {found.time!r} is the time"
    note(f"Read {table.source} as a log of clicks: {parts} (--clicks or --entries sets this).")
    if len(complete := frame.dropna(subset=["user", "item"])) < len(frame):
        note(f"Left out {counted(len(frame) - len(complete), 'row')} with no {ids[0]!r} or no {ids[1]!r}.")
    return complete


def _tidy_ids(cells: pd.Series) -> pd.Series:
    """Compose accents, and drop the ".0" that pandas gives to whole numbers in a column with holes."""
    codes, ids = pd.factorize(cells)
    ids = ids.str.removesuffix(".0") if ids.str.fullmatch(r"\d+\.0").all() else ids.str.normalize("NFC")
    return pd.Series(np.append(ids.to_numpy(object), [None])[codes], cells.index, object)


def _times(table: Table, name: str) -> np.ndarray:
    cells = table.only([name]).frame()[name]
    if cells.dtype.kind in "mMf":
        return cells.to_numpy()
    if not looks_like_dates(cells):
        return table.numbers(name)
    try:
        return parse_dates(cells).to_numpy()
    except DateError as error:
        raise ValueError(f"{table.cell(name, np.arange(len(table)) == error.position)}, {error}") from error


def _from_holes(args: Namespace) -> LogFile:
    """Values that are all alike are clicks, as are the ones in a whole table of 0 and 1."""
    holes: Any = read_holes(args, with_categories=False)
    if hasattr(holes, "entries"):
        cells = holes.entries.rows, holes.entries.columns, holes.entries.values
    else:
        values = holes.frame.to_numpy(float)
        rows, columns = np.nonzero(values if np.isin(values, (0, 1)).all() else ~np.isnan(values))
        cells = holes.frame.index[rows], holes.frame.columns[columns], values[rows, columns]
    frame = pd.DataFrame(dict(zip(("user", "item", "rating"), cells, strict=True))).dropna()
    if frame["rating"].nunique() == 1 and args.popularity is None:
        note(f"Every entry of {args.file} has the same value, so each was read as a click.")
        return LogFile(frame.drop(columns="rating"))
    return LogFile(frame, holes)
