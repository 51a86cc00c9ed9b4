"""Applying a saved completer to a file: pairs of ids, or new rows with holes."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._cli.common import read_options, table_result
from tacitfit._cli.matrix.table_holes import TableHoles
from tacitfit._cli.result import Result
from tacitfit._estimators.matrix.layout import layout_of
from tacitfit._estimators.matrix.time_axis import TimeAxis
from tacitfit._features.columns import Categories, Numbers
from tacitfit._features.origin import CompletedFile, origin_of
from tacitfit._io.entries import entry_ids, find_id_columns, id_labels
from tacitfit._io.reading import read_table
from tacitfit._io.table import Table
from tacitfit._names import matrix_names
from tacitfit._notes import counted, note


def apply_completer(model: Any, args: Namespace) -> Result:
    if not hasattr(model, "n_features_in_"):
        return table_result(_predict_pairs(model, args), args)
    holes = _new_rows(model, args)
    return table_result(holes.completed(model, args.interval), args, holes.has_header or bool(args.interval))


def as_labels(ids: Iterable[str], labels: np.ndarray) -> np.ndarray:
    """Turn ids from a file into the model's own labels, which are not text if it was fitted from Python."""
    by_text = {str(label): label for label in labels}
    return np.fromiter((by_text.get(text, text) for text in ids), object)


def _predict_pairs(model: Any, args: Namespace) -> pd.DataFrame:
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
        result["low"], result["high"] = model.entry_intervals(*pairs, args.interval)
    return result


def _header_holds_ids(model: Any, table: Table) -> bool:
    """A list of text ids with no header looks like one that has."""
    first, *others = table.columns
    return first in set(map(str, model.row_ids_)) and bool(set(others[:1]) & set(map(str, model.column_ids_)))


def _new_rows(model: Any, args: Namespace) -> TableHoles:
    """Read the file as a frame with the model's columns. Those that it only copies may be absent."""
    origin, layout = origin_of(model) or CompletedFile("table"), layout_of(model)
    has_names, axis = hasattr(model, "feature_names_in_"), layout.axis
    names = (
        list(model.feature_names_in_)
        if has_names
        else layout.names or matrix_names(range(model.n_features_in_))
    )
    columns = layout.encoder.columns if layout.encoder else [Numbers(name, np.nan) for name in names]
    options = read_options(args, [*names, origin.time])
    table = read_table(args.file, dataclasses.replace(options, missing=[*options.missing, *origin.marks]))
    needed = {column.name for column in columns} | {
        str(each.name) for each in (axis.sources if axis else ()) if each.level is None
    }
    if not (has_names and table.has_header) and len(table.columns) == len(names):
        found = dict(zip(names, table.columns, strict=True))
    else:
        found = table.find_columns([name for name in names if name in needed], needed)
    levels = {found[each.name]: each.levels for each in columns if isinstance(each, Categories)}
    numbers = [found[each.name] for each in columns if isinstance(each, Numbers)]
    labels = _index_names(table, axis, origin.time, set(found.values()))
    if not (labels or needed - {column.name for column in columns}):
        table = table.with_empty_rows()
    table, limits = table.split_detection_limits(table.columns.keys() - set(numbers))
    frame = table.only([*found.values(), *labels]).frame(numbers=numbers, levels=levels)
    frame = frame.set_index(labels) if labels else frame.set_axis(id_labels(len(table), 1))
    keys = names if has_names else range(len(names))
    renamed = {found[name]: key for name, key in zip(names, keys, strict=True) if name in found}
    frame = frame.rename(columns=renamed).reindex(columns=keys)
    below = limits.rename(columns=renamed).reindex(columns=keys).to_numpy(float) if limits.size else None
    return TableHoles(table, frame, list(map(found.get, names)), below=below)


def _index_names(table: Table, axis: TimeAxis | None, time: str | None, taken: set[str]) -> list[str]:
    """Return the columns that were the index of the fitted frame, with its times last."""
    if axis is None:
        return []
    series = [
        table.names.find(each.name, "The model's series")
        for each in axis.series
        if each.level is not None and each.name
    ]
    time = time or (
        axis.time.name if axis.time.level is not None and table.names.get(axis.time.name or "") else None
    )
    if time:
        return [*series, table.names.find(time, "The model's column of times")]
    is_unnamed = axis.time.level is not None and (axis.time.form != "typed" or axis.may_repeat)
    others = table.without(*taken, *series)
    dates = others.frame().select_dtypes("datetime").columns[:1] if is_unnamed and others.columns else []
    return [*series, *dates]
