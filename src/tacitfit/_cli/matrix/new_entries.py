"""Applying a saved completer to a file: pairs of ids, or new rows with holes."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_options
from tacitfit._cli.matrix.hole_reading import model_frame
from tacitfit._cli.matrix.holes import TableHoles
from tacitfit._cli.matrix.times import find_times, read_times
from tacitfit._features.columns import Categories
from tacitfit._features.origin import CompletedFile, origin_of
from tacitfit._io.entries import entry_ids, find_id_columns, id_labels
from tacitfit._io.reading import matrix_names, read_table
from tacitfit._io.table import Table
from tacitfit._notes import counted, note


def as_labels(ids: Iterable[str], labels: np.ndarray) -> np.ndarray:
    """Ids from a file as the model's own labels, which are not text if it was fitted from Python."""
    by_text = {str(label): label for label in labels}
    return np.fromiter((by_text.get(text, text) for text in ids), object)


def predict_pairs(model: Any, args: Namespace) -> pd.DataFrame:
    names = getattr(origin_of(model), "names", None) or ["row", "column"]
    table = read_table(args.file, read_options(args, names))
    if args.header is None and table.has_header and _header_holds_ids(model, table):
        table = read_table(args.file, dataclasses.replace(read_options(args), header=0))
    found = find_id_columns(table, names[:2])
    rows, columns = entry_ids(table, *found)
    pairs = as_labels(rows, model.row_ids_), as_labels(columns, model.column_ids_)
    values, is_known = model.predict_entries(*pairs, return_known=True)
    if not is_known.all():
        note(f"{counted(np.sum(~is_known), 'pair')} with an unknown id got an average; 'known' is no there.")
    ids = pd.DataFrame(dict(zip(found if table.has_header else names, (rows, columns), strict=False)))
    result = ids.assign(prediction=values, known=np.where(is_known, "yes", "no"))
    if args.interval:
        result["low"], result["high"] = model._entry_intervals(*pairs, args.interval)
    return result


def _header_holds_ids(model: Any, table: Table) -> bool:
    """A list of text ids with no header looks like one that has."""
    first, *others = table.columns
    return first in set(map(str, model.row_ids_)) and bool(set(others[:1]) & set(map(str, model.column_ids_)))


def fill_rows(model: Any, args: Namespace) -> tuple[pd.DataFrame, bool]:
    """The file with its holes filled, and whether it has a header."""
    origin, record = origin_of(model) or CompletedFile("table"), model._record
    has_names = hasattr(model, "feature_names_in_")
    names = list(model.feature_names_in_) if has_names else matrix_names(model.n_features_in_)
    options = read_options(args, [*names, origin.time])
    table = read_table(args.file, dataclasses.replace(options, missing=[*options.missing, *origin.marks]))
    if model.ordered and origin.time is None:
        table = table.with_empty_rows()
    # A DataFrame's ids and free text were never read, so the file need not have them.
    is_text = dict.fromkeys(names, False)
    if record:
        is_text = {column.name: isinstance(column, Categories) for column in record.columns}
        names = names if has_names else list(is_text)
    if not (has_names and table.has_header) and len(table.columns) == len(names):
        found = dict(zip(names, table.columns, strict=True))
    else:
        found = table.find_columns(list(is_text), is_text)
    sources = [found[name] for name in is_text]
    frame = model_frame(table, dict(zip(sources, is_text.values(), strict=True)))
    frame.columns, frame.index = pd.Index(list(is_text)), _row_labels(model, table, origin.time, sources)
    holes = TableHoles(table, frame, sources, origin.time)
    # The frame has just the columns that the model reads, matched already.
    model.feature_names_in_, model.n_features_in_ = frame.columns.to_numpy(object), frame.shape[1]
    return holes.completed(model, args.interval), table.has_header


def _row_labels(model: Any, table: Table, time: str | None, sources: list[str]) -> pd.Index:
    if time is not None:
        return read_times(table, table.names.find(time, "The model's column of times"))
    if model._time_order is not None and model._time_order.step is not None:  # fitted from Python, with times
        if found := find_times(table, (name for name in table.columns if name not in sources)):
            return read_times(table, found)
        note(f"{table.source} has no column of rising dates, so its rows were taken as consecutive times.")
        model.set_params(ordered=True)
    return pd.Index(id_labels(len(table), 1))
