"""Lining up a separate file of labels with the rows of the data."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd

from tacitfit._notes import counted, listing, note
from tacitfit._tables.names import loose
from tacitfit._tables.reading import Contents
from tacitfit._tables.table import Table


def attach_labels(
    contents: Contents, labels: Table, id_name: str | None, not_ids: Collection[str]
) -> Contents:
    """Match rows by id where both files have one, or else by order. The shared id stays in the data only."""
    data = contents.data
    if isinstance(data, Table):
        candidates = [name for name in labels.columns if name not in not_ids]
        if keys := _find_keys(data, labels, id_name, candidates):
            return _joined(data, labels, *keys)
        first = id_name or next(iter(data.columns))
        if candidates and len(labels.columns) > 1 and (id_name or data.parse(first)[1].all()):
            raise ValueError(
                f"No column of {labels.source} holds the ids in {first!r} of {data.source}, such as "
                f"{data.text(first)[0]!r}. Name the id column with --id, "
                "or add --transpose if samples are columns."
            )
    if len(labels) != len(contents):
        raise ValueError(
            f"{labels.source} has {counted(len(labels), 'row')} and {contents.source} has {len(contents):,}, "
            "with no ids in common. If its samples are columns, add --transpose."
        )
    note(f"Matched the rows of {labels.source} to those of {contents.source} by their order.")
    return dataclasses.replace(contents, labels=labels)


def _find_keys(
    data: Table, labels: Table, id_name: str | None, candidates: list[str]
) -> tuple[str, str] | None:
    """The data column and the label column that have the most ids in common."""
    pairs = []
    for label in candidates:
        ids = set(map(loose, labels.spellings(label)[0]))
        for name in [id_name] if id_name else [data.names.get(label), next(iter(data.columns))]:
            if name is None:
                continue
            ours = set(map(loose, data.spellings(name)[0]))
            if name in (id_name, data.names.get(label)) or len(data.spellings(name)[0]) == len(data):
                pairs.append((len(ids & ours), name, label))
    n_shared, name, label = max(pairs, default=(0, "", ""))
    return (name, label) if n_shared > 1 else None


def _joined(data: Table, labels: Table, name: str, label: str) -> Contents:
    ids = pd.Index(labels.text(label))
    if ids.has_duplicates:
        raise ValueError(f"{labels.cell(label, ids.duplicated())}, an id that an earlier row has too.")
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
