"""A file's rows as the input of a model that is already fitted."""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._notes import counted, listing, note
from tacitfit._tables import encoding
from tacitfit._tables.reading import Contents
from tacitfit._tables.table import Table


def saved_columns(model: Any) -> list[encoding.Column] | None:
    """How the model reads a table by name, or None if it knows its columns by position only."""
    if hasattr(model, "_table"):
        return model._table["columns"] and encoding.from_tree(model._table["columns"])
    if hasattr(model, "feature_names_in_"):  # saved from Python, with no rule for empty cells
        return [encoding.Numbers(name, np.nan) for name in model.feature_names_in_]
    return None


def match_columns(table: Table, names: list[str], needed: Collection[str]) -> dict[str, str]:
    """Each of the `needed` names as `table` spells it."""
    found = {name: table.names.get(name) for name in names}
    absent = [name for name in names if found[name] is None]
    if lacking := [name for name in absent if name in needed]:
        others = table.without(*filter(None, found.values()))
        raise ValueError(
            f"{table.names.source} lacks {counted(len(lacking), 'column')} that the model needs: "
            f"{listing(lacking)}. {others.names.closest(lacking[0])}".strip()
        )
    if absent:
        note(f"{table.source} lacks {listing(absent)}, which the model does not use.")
    return {name: spelling for name, spelling in found.items() if spelling and name in needed}


def model_input(model: Any, contents: Contents, not_features: Collection[str | None]) -> Any:
    """A matrix whose columns are in the model's order."""
    data, columns = contents.data, saved_columns(model)
    if isinstance(data, Table) and columns is not None:
        return _by_name(model, data, columns)
    if isinstance(data, Table):
        names = [name for name in data.columns if name not in not_features]
        _check_width(model, contents, len(names))
        note(f"The model has no column names, so it took {listing(names)} in that order.")
        return np.column_stack([data.complete_numbers(name) for name in names])
    if contents.is_ragged:
        data = _as_wide_as_training(model, contents)
    _check_width(model, contents, data.shape[1])
    if columns is not None:
        note(f"{contents.source} has no column names, so its columns were taken in the model's order.")
    return data


def _by_name(model: Any, table: Table, columns: list[encoding.Column]) -> np.ndarray:
    """Only the columns with a weight are read, so that nobody has to collect the rest."""
    needed = encoding.used_columns(columns, model.support_)
    found = match_columns(table, [column.name for column in columns], needed)
    for column in columns:
        if column.name in found and np.isnan(column.fill).any():
            table.complete_numbers(found[column.name])
    return encoding.encode(table, columns, found).fillna(0).to_numpy()


def _as_wide_as_training(model: Any, contents: Contents) -> sp.csr_array:
    """A libsvm file need not use its first or last column, so the training file says which those are."""
    first_index = getattr(model, "_table", {}).get("first_index", contents.first_index)
    if contents.first_index < first_index:
        raise ValueError(
            f"{contents.source} counts its columns from 0, and the training file counted from 1."
        )
    X, width = sp.coo_array(contents.data), model.n_features_in_
    positions = X.col + (contents.first_index - first_index)
    if not (is_known := positions < width).all():
        note(f"Ignored the column indices above {width - 1 + first_index:,}, which the model has not seen.")
    return sp.csr_array((X.data[is_known], (X.row[is_known], positions[is_known])), (X.shape[0], width))


def _check_width(model: Any, contents: Contents, n_columns: int) -> None:
    if n_columns != model.n_features_in_:
        raise ValueError(
            f"The model takes {counted(model.n_features_in_, 'column')} by position, "
            f"and {contents.source} has {n_columns:,}."
        )
