"""Lining up a separate file of labels with the rows of the data."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from tacitfit._io.parquet import UNNAMED_INDEX
from tacitfit._io.reading import Contents
from tacitfit._io.table import Table
from tacitfit._names import COUNTER_NAME, loose
from tacitfit._notes import counted, listing, note


def attach_labels(
    contents: Contents, labels: Table, id_name: str | None, not_ids: Collection[str], match: str | None = None
) -> Contents:
    """Match rows by id where both files have one, or else by order. `match` is the user's choice."""
    data = contents.data
    if isinstance(data, Table) and match != "order":
        data, labels = _with_index_like(data, labels), _with_index_like(labels, data)
    candidates = [name for name in labels.columns if name not in not_ids and len(labels.columns) > 1]
    counters = [name for name in candidates if _is_counter(labels, name)]
    if isinstance(data, Table) and match != "order":
        keys = _find_keys(data, labels, id_name, candidates)
        if keys and (match or id_name or _are_ids(data, labels, *keys)):
            return _joined(data, labels, *keys)
        first = id_name or next(iter(data.columns))
        may_have_ids = any(not counters or _is_distinct_text(labels, name) for name in candidates)
        if not keys and (match or (may_have_ids and (id_name or data.parse(first)[1].all()))):
            raise ValueError(
                f"No column of {labels.source} holds the ids in {first!r} of {data.source}, such as "
                f"{data.text(first)[0]!r}. Name the id column with --id, add --transpose if samples are "
                "columns, or add --match order if the two files list the rows in the same order."
            )
    elif match == "id":
        raise ValueError(f"--match id: {contents.source} is a bare matrix, whose rows have no ids.")
    contents, labels = _with_empty_rows(contents, labels)
    if len(labels) != len(contents):
        raise ValueError(
            f"{labels.source} has {counted(len(labels), 'row')} and {contents.source} has {len(contents):,}, "
            "so they cannot be matched by order. If its samples are columns, add --transpose."
        )
    note(f"Matched the rows of {labels.source} to those of {contents.source} by their order.")
    return dataclasses.replace(contents, labels=labels.without(*counters, *{"column 1"} & {*candidates}))


def _with_index_like(table: Table, other: Table) -> Table:
    """Make a column of the row numbers that pandas leaves unwritten, if the other file has its own."""
    if not table.is_numbered or not COUNTER_NAME.fullmatch(next(iter(other.columns))):
        return table
    columns = {UNNAMED_INDEX: pa.array(np.arange(len(table)))} | table.columns
    return dataclasses.replace(table, columns=columns, index_name=UNNAMED_INDEX)


def _with_empty_rows(contents: Contents, labels: Table) -> tuple[Contents, Table]:
    """An empty row keeps its place if the files are then equally long. Skipped, it would shift the rest."""
    for to_the_end in (False, True):
        data = (
            contents.data.with_empty_rows(to_the_end) if isinstance(contents.data, Table) else contents.data
        )
        whole = dataclasses.replace(contents, data=data), labels.with_empty_rows(to_the_end)
        if len(whole[0]) == len(whole[1]):
            return whole
    return contents, labels


def _is_distinct_text(table: Table, name: str) -> bool:
    return len(table.spellings(name)[0]) == len(table) and bool(table.parse(name)[1].all())


def _is_counter(table: Table, name: str) -> bool:
    """A first column of 1, 2, 3 or 0, 1, 2 with no real name, as R and pandas write by default."""
    if name != next(iter(table.columns)) or (table.has_header and not COUNTER_NAME.fullmatch(name)):
        return False
    values = table.style.read_column(table.columns[name])[0]
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _are_ids(data: Table, labels: Table, name: str, label: str) -> bool:
    """Whether shared values name the rows. A counter may have been made afresh, and then it names nothing."""
    sides = [(data, name), (labels, label)]
    counters = [_is_counter(*side) for side in sides]
    if not any(counters):
        return True
    counter, other = (table.text(column) for table, column in (sides if counters[0] else sides[::-1]))
    may_be_ids = set(other) <= set(counter)
    if len(data) == len(labels) and (not may_be_ids or np.array_equal(counter, other)):
        return False
    table, column = sides[counters.index(True)]
    if may_be_ids and not all(counters) and (len(data) != len(labels) or column == table.index_name):
        return True  # one file is some of the other's rows under their old numbers, or they are declared ids
    raise ValueError(
        f"The numbers in {name!r} of {data.source} and {label!r} of {labels.source} could be ids, or only "
        "count the rows. If a number means the same row in both files, add --match id. "
        "If the files list the same rows in the same order, add --match order."
    )


def _find_keys(
    data: Table, labels: Table, id_name: str | None, candidates: list[str]
) -> tuple[str, str] | None:
    """The data column and the label column that have the most ids in common."""
    pairs = []
    for label in candidates:
        ids = set(map(loose, labels.spellings(label)[0]))
        namesake = data.names.get(label)
        for name in filter(None, [id_name] if id_name else [namesake, next(iter(data.columns))]):
            ours = data.spellings(name)[0]
            # Under two names, an age or a count can share values with the ids, but it also repeats.
            if name in (id_name, namesake) or (len(ours) == len(data) and len(ids) > 0.9 * len(labels)):
                pairs.append((len(ids.intersection(map(loose, ours))), name, label))
    n_shared, name, label = max(pairs, default=(0, "", ""))
    return (name, label) if n_shared > 1 else None


def _joined(data: Table, labels: Table, name: str, label: str) -> Contents:
    """The shared id stays in the data only."""
    ids = pd.Index(labels.text(label))
    if ids.has_duplicates:
        raise ValueError(
            f"{labels.cell(label, ids.duplicated())}, an id that an earlier row has too. "
            "If the two files list the rows in the same order, add --match order."
        )
    positions = ids.get_indexer(data.text(name))
    if not (any_case := ids.map(loose)).has_duplicates:
        positions = any_case.get_indexer([*map(loose, data.text(name))])
    if len(unmatched := data.text(name)[positions < 0]):
        note(
            f"Dropped {counted(len(unmatched), 'row')} with no label in {labels.source}: "
            f"{listing(unmatched)}."
        )
    note(f"Matched {label!r} in {labels.source} to {name!r} in {data.source}.")
    rows = np.flatnonzero(positions >= 0)
    return Contents(data.source, data.take(rows), labels.take(positions[rows]).without(label), id_name=name)
