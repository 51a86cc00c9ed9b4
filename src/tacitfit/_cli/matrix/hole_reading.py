"""Reading a file as a matrix with holes: its layout, and the columns to learn from."""

from argparse import Namespace
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._cli.common import read_options
from tacitfit._cli.matrix.categories import NO_VALUE, find_levels, level_codes
from tacitfit._cli.matrix.holes import EntryHoles, Holes, TableHoles
from tacitfit._cli.matrix.kinds import Kind, sort_columns
from tacitfit._cli.matrix.times import find_times, read_times
from tacitfit._estimators.matrix.frames import is_category
from tacitfit._io.entries import entries_from_matrix, entries_from_table, find_entry_columns, id_labels
from tacitfit._io.reading import read_file, table_from_matrix
from tacitfit._io.table import Table
from tacitfit._notes import counted, listing, note
from tacitfit._operators.genotypes import Genotypes

# Dates are looked for in this many columns, so that a wide table is not read as text.
_TIME_WITHIN = 200


def read_holes(args: Namespace, *, with_categories: bool) -> Holes:
    expected = [*(args.entries or ()), *args.id, *args.numeric, *args.categorical, args.time]
    options = read_options(args, expected)
    contents = read_file(args.file, options)
    data = contents.data
    if isinstance(data, Genotypes):
        raise ValueError(f"{args.file} holds genotypes, which only fit and predict read.")
    if isinstance(data, sp.csr_array):
        _refuse_table_flags(args)
        note(f"Read the cells that {args.file} does not store as missing, not as zero.")
        return EntryHoles(entries_from_matrix(data, contents.first_index))
    table = data if isinstance(data, Table) else table_from_matrix(args.file, data, options)
    if args.entries:
        _refuse_table_flags(args)
        names = [table.names.find(name, "--entries") for name in args.entries]
        if len(set(names)) < len(names):
            raise ValueError(f"--entries takes three different columns; got {listing(names)}.")
    else:
        names = [] if args.table or _table_flags(args) or table is not data else find_entry_columns(table)
    if not names:
        return _table_holes(table, args, with_categories)
    entries = entries_from_table(table, names)
    return EntryHoles(entries, table, names[2])


def _table_flags(args: Namespace) -> list[str]:
    given = {"--time": args.time, "--ordered": args.ordered, "--max-gap": args.max_gap is not None}
    given |= {"--categorical": args.categorical, "--numeric": args.numeric}
    return [flag for flag, value in given.items() if value]


def _refuse_table_flags(args: Namespace) -> None:
    if flags := _table_flags(args):
        raise ValueError(f"{flags[0]} is for a table with holes, and {args.file} is a list of entries.")


def _table_holes(table: Table, args: Namespace, with_categories: bool) -> TableHoles:
    ids, time = table.names.find_all(args.id, "--id"), args.time and table.names.find(args.time, "--time")
    categorical = table.names.find_all(args.categorical, "--categorical")
    numeric = table.names.find_all(args.numeric, "--numeric")
    others = [name for name in table.columns if name not in (*ids, time)]
    if not (time or args.ordered or args.no_time or args.psd):
        declared = (*numeric, *categorical)
        time = find_times(table, (name for name in (*ids, *others[:_TIME_WITHIN]) if name not in declared))
    others = [name for name in others if name != time]
    kinds = sort_columns(table, others, categorical, numeric, way_out="--categorical or --id")
    used = _used_columns(table, kinds, categorical, with_categories and not args.psd)
    if table.empty_rows and not (ids or time) and _has_no_labels(kinds, args.ordered):
        note(f"Kept {counted(len(table.empty_rows), 'empty row')}, since the rows have no ids.")
        table = table.with_empty_rows()
    frame = model_frame(table, used)
    ids += [name for name, kind in kinds.items() if kind in (Kind.ID, Kind.COUNTER)]
    distinct_ids = (table.text(name) for name in ids if len(table.spellings(name)[0]) == len(table))
    frame.index = read_times(table, time) if time else pd.Index(next(distinct_ids, id_labels(len(table), 1)))
    if not frame.isna().to_numpy().any():
        note(f"{table.source} has no holes. --missing names a mark for one, and --entries reads a list.")
    return TableHoles(table, frame, list(used), time)


def _has_no_labels(kinds: Mapping[str, Kind], is_ordered: bool) -> bool:
    return is_ordered or set(kinds.values()) <= {Kind.NUMBERS, Kind.EMPTY}


def _used_columns(
    table: Table, kinds: Mapping[str, Kind], categorical: list[str], with_categories: bool
) -> dict[str, bool]:
    """The columns to learn from and to fill, and whether each is of categories."""
    used = {}
    for name, kind in kinds.items():
        if kind is Kind.NUMBERS or (kind is Kind.EMPTY and not table.has_header):
            used[name] = False
        elif kind is Kind.CATEGORIES and with_categories:
            used |= (
                {name: True}
                if name in (*categorical, *table.categorical)
                or is_category(pd.Series(_categories(table, name)))
                else {}
            )
    if all(kinds[name] is Kind.EMPTY for name in used):
        what = "numbers or categories" if with_categories else "numbers"
        raise ValueError(f"{table.source} has no column of {what} to fill.")
    if counters := [name for name, kind in kinds.items() if kind is Kind.COUNTER]:
        note(f"Copied {listing(counters)} unchanged: {Kind.COUNTER.value}.")
    if empty := [name for name, kind in kinds.items() if kind is Kind.EMPTY and name not in used]:
        note(f"Left {listing(empty)} empty: a column with no value has nothing to go on.")
    if copied := [name for name in kinds if name not in used and name not in counters + empty]:
        what = "measurements and categories" if with_categories else "measurements"
        note(f"Copied {listing(copied)} unchanged: only {what} are learned from and filled.")
    return used


def model_frame(table: Table, columns: Mapping[str, bool]) -> pd.DataFrame:
    """Columns as the completer takes them. `columns` says whether each is of categories."""
    numeric = [name for name, is_text in columns.items() if not is_text]
    frame = pd.DataFrame(table.block(numeric), columns=numeric)
    categories = {name: _categories(table, name) for name, is_text in columns.items() if is_text}
    return pd.concat([frame, pd.DataFrame(categories)], axis=1)[list(columns)] if categories else frame


def _categories(table: Table, name: str) -> pd.Categorical:
    levels, match_case = find_levels(table, name)
    known = [level for level in levels if level != NO_VALUE]
    codes = level_codes(table, name, known, match_case)
    return pd.Categorical.from_codes(np.asarray(codes), pd.Index(known, object))
