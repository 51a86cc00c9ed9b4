"""Reading a file as a matrix with holes: a typed DataFrame, or a list of entries."""

import dataclasses
from argparse import Namespace

import pandas as pd
import scipy.sparse as sp

from tacitfit._cli.common import read_options
from tacitfit._cli.matrix.added_times import with_absent_times
from tacitfit._cli.matrix.entry_holes import EntryHoles
from tacitfit._cli.matrix.lab_list import LabList
from tacitfit._cli.matrix.table_holes import TableHoles
from tacitfit._estimators.matrix.time_finding import find_time_axis
from tacitfit._features.kinds import Kind, column_kinds
from tacitfit._features.levels import FactorsByName
from tacitfit._features.missing_codes import without_codes
from tacitfit._io.entries import entries_from_matrix, entries_from_table, find_entry_columns, id_labels
from tacitfit._io.reading import read_file, table_from_matrix
from tacitfit._io.table import Table
from tacitfit._notes import counted, gathered_notes, listing, note
from tacitfit._operators.genotypes import Genotypes

Holes = TableHoles | EntryHoles

# The flags that only a table takes, as they are for a command that lacks them.
_TABLE_FLAGS = dict.fromkeys(
    ["time", "series", "ordered", "max_gap", "add_times", "below", "draws", "categorical"]
)


def read_holes(args: Namespace, *, with_categories: bool) -> Holes:
    args = Namespace(**_TABLE_FLAGS | {"no_time": True, "psd": False} | vars(args))
    lists = [args.entries, args.id, args.numeric, args.categorical, args.series, [args.time]]
    options = read_options(args, [name for names in lists for name in names or ()])
    contents = read_file(args.file, options)
    data = contents.data
    if isinstance(data, Genotypes):
        raise ValueError(f"{args.file} holds genotypes, which only fit and predict read.")
    if isinstance(data, sp.csr_array):
        _refuse_table_flags(args)
        note(f"Read the cells that {args.file} does not store as missing, not as zero.")
        return EntryHoles(entries_from_matrix(data, contents.first_index))
    table = data if isinstance(data, Table) else table_from_matrix(args.file, data, options)
    numeric = table.names.find_all(args.numeric, "--numeric")
    if not (names := _entry_columns(table, args, may_guess=table is data)):
        return _table_holes(table, args, numeric, with_categories and not args.psd)
    emptied, limits = table.split_detection_limits(table.columns.keys() - {names[2]})
    if limits.size and with_categories:
        return LabList.of(emptied, names, limits[names[2]])
    entries = entries_from_table(table, names)
    if names[2] not in numeric:
        entries = dataclasses.replace(entries, values=without_codes(entries.values, names[2:]))
    return EntryHoles(entries, table, names[2])


def _entry_columns(table: Table, args: Namespace, may_guess: bool) -> list[str]:
    if args.entries:
        _refuse_table_flags(args)
        names = [table.names.find(name, "--entries") for name in args.entries]
        if len(set(names)) < len(names):
            raise ValueError(f"--entries takes three different columns; got {listing(names)}.")
        return names
    if args.table or _table_flags(args) or not may_guess:
        return []
    with gathered_notes() as notes:
        names = find_entry_columns(table)
    if args.numeric and table.names.find_all(args.numeric, "--numeric") != names[2:]:
        return []
    if names and not (args.no_time or args.psd) and _is_long_log(table, names):
        return []
    for text in notes:
        note(text)
    return names


def _is_long_log(table: Table, names: list[str]) -> bool:
    """A list of times, series and values, some of them empty, is filled along its times."""
    frame = table.only(names).split_detection_limits()[0].frame()
    axis = find_time_axis(frame[names[:2]], "auto")
    return bool(axis and axis.series and _without_codes(frame[names[2]]).hasnans)


def _table_flags(args: Namespace) -> list[str]:
    given = (
        name
        for name in _TABLE_FLAGS
        if not (getattr(args, name) in (None, []) or getattr(args, name) is False)
    )
    return [f"--{name.replace('_', '-')}" for name in given]


def _refuse_table_flags(args: Namespace) -> None:
    if flags := _table_flags(args):
        raise ValueError(f"{flags[0]} is for a table with holes, and {args.file} is a list of entries.")


def _table_holes(table: Table, args: Namespace, numeric: list[str], with_categories: bool) -> TableHoles:
    ids, categorical, series = (
        table.names.find_all(getattr(args, name) or [], f"--{name}")
        for name in ("id", "categorical", "series")
    )
    time, texts = args.time and table.names.find(args.time, "--time"), [*ids, *categorical]

    def holes_in(table: Table) -> tuple[TableHoles, dict[str, Kind]]:
        table, limits = table.split_detection_limits([*texts, *series, time])
        frame = table.frame([name for name in texts if name != time], numeric)
        frame = frame.astype(dict.fromkeys(categorical, "category")) if categorical else frame
        index = _index(table, frame, time, ids)
        frame = frame.drop(columns=[*ids, *filter(None, [time])])
        kinds = column_kinds(FactorsByName(frame), numeric)
        left_out = _left_out(frame, kinds, table.has_header, args.ordered, with_categories)
        frame = frame.drop(columns=left_out).set_axis(_labelled(table, kinds) if index is None else index)
        below = _limits(frame, limits, args.below)
        return TableHoles(
            table, frame, list(frame), time, series, [name for name in numeric if name in frame], below
        ), kinds

    holes, kinds = holes_in(table)
    has_no_labels = not (ids or time) and (args.ordered or set(kinds.values()) <= {Kind.NUMBERS, Kind.EMPTY})
    if table.empty_rows and has_no_labels:
        note(f"Kept {counted(len(table.empty_rows), 'empty row')}, since the rows have no ids.")
        holes = holes_in(table := table.with_empty_rows())[0]
    if args.add_times:
        holes = holes_in(with_absent_times(table, holes))[0]
    if holes.frame.empty:
        raise ValueError(
            f"{table.source} has no column of numbers{' or categories' * with_categories} to fill."
        )
    return holes


def _index(table: Table, frame: pd.DataFrame, time: str | None, ids: list[str]) -> pd.Index | None:
    """Return the rows' ids or their times, after any ids that repeat, which may tell series apart."""
    distinct = [name for name in ids if frame[name].is_unique and name != time]
    if distinct and not time:
        return pd.Index(table.text(distinct[0]), name=distinct[0])
    names = [*(name for name in ids if name not in distinct and name != time), *filter(None, [time])]
    return frame[names].set_index(names).index if names else None


def _labelled(table: Table, kinds: dict[str, Kind]) -> pd.Index:
    """Label the rows by the first id that does not repeat, or else count them from 1."""
    ids = (name for name, kind in kinds.items() if kind in (Kind.ID, Kind.COUNTER))
    distinct = (table.text(name) for name in ids if len(table.spellings(name)[0]) == len(table))
    return pd.Index(next(distinct, id_labels(len(table), 1)))


def _left_out(
    frame: pd.DataFrame, kinds: dict[str, Kind], has_header: bool, as_they_stand: bool, with_categories: bool
) -> list[str]:
    empty = list(frame.columns[frame.isna().all()]) if has_header else []
    if empty:
        note(f"Left {listing(empty)} empty: a column with no value has nothing to go on.")
    if not with_categories:
        return [name for name, kind in kinds.items() if kind is not Kind.NUMBERS or name in empty]
    return empty + [name for name, kind in kinds.items() if as_they_stand and kind is Kind.DATES]


def _limits(frame: pd.DataFrame, written: pd.DataFrame, below: str | float | None) -> object:
    """Return the argument `below`. A limit that is written in a cell overrules the flag."""
    written = written[[name for name in written if name in frame]].set_axis(frame.index)
    if written.empty:
        return below
    numbers = frame.select_dtypes("number")
    others = numbers.apply(_without_codes).min() if below == "min" else below
    return written if others is None else written.reindex(columns=numbers.columns).fillna(others)


def _without_codes(cells: pd.Series) -> pd.Series:
    """Empty the cells that hold a code for missing, in silence."""
    with gathered_notes():  # the fit tells of them
        return pd.Series(without_codes(cells.to_numpy(), [cells.name])) if cells.dtype.kind == "f" else cells
