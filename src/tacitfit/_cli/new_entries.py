"""Applying a saved completer to a file: pairs of ids, or new rows with holes."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_options
from tacitfit._cli.holes import with_columns
from tacitfit._cli.new_rows import match_columns
from tacitfit._notes import counted, note
from tacitfit._tables.entries import entry_ids, find_id_columns
from tacitfit._tables.reading import matrix_names, read_table
from tacitfit._tables.table import Table


def as_labels(ids: Iterable[str], labels: np.ndarray) -> np.ndarray:
    """Ids from a file as the model's own labels, which are not text if it was fitted from Python."""
    by_text = {str(label): label for label in labels}
    return np.fromiter((by_text.get(text, text) for text in ids), object)


def predict_pairs(model: Any, args: Namespace) -> pd.DataFrame:
    names = getattr(model, "_table", {}).get("names") or ["row", "column"]
    table = read_table(args.file, read_options(args, names))
    if args.header is None and table.has_header and _header_holds_ids(model, table):
        table = read_table(args.file, dataclasses.replace(read_options(args), header=0))
    found = find_id_columns(table, names[:2])
    rows, columns = entry_ids(table, *found)
    values, is_known = model.predict_entries(
        as_labels(rows, model.row_ids_), as_labels(columns, model.column_ids_), return_known=True
    )
    if not is_known.all():
        note(f"{counted(np.sum(~is_known), 'pair')} with an unknown id got an average; 'known' is no there.")
    ids = pd.DataFrame(dict(zip(found if table.has_header else names, (rows, columns), strict=False)))
    return ids.assign(prediction=values, known=np.where(is_known, "yes", "no"))


def _header_holds_ids(model: Any, table: Table) -> bool:
    """A list of text ids with no header looks like one that has."""
    first, *others = table.columns
    return first in set(map(str, model.row_ids_)) and bool(set(others[:1]) & set(map(str, model.column_ids_)))


def fill_rows(model: Any, args: Namespace) -> tuple[pd.DataFrame, bool]:
    """The file with its holes filled, and whether it has a header."""
    has_names = hasattr(model, "feature_names_in_")
    names = list(model.feature_names_in_) if has_names else matrix_names(model.n_features_in_)
    table = read_table(args.file, read_options(args, names))
    if not (has_names and table.has_header) and len(table.columns) == len(names):
        found = dict(zip(names, table.columns, strict=True))
    else:
        found = match_columns(table, names, needed=names)
    values = np.column_stack([table.numbers(found[name]) for name in names])
    filled = model.transform(pd.DataFrame(values, columns=names) if has_names else values)
    note(f"Filled {counted(np.isnan(values).sum(), 'empty cell')}.")
    return with_columns(
        table, dict(zip(map(found.__getitem__, names), filled.T, strict=True))
    ), table.has_header
