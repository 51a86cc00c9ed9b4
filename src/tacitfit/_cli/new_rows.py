"""A file's rows as the input of a model that is already fitted."""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._notes import counted, listing, note
from tacitfit._tables.encoding import Numbers
from tacitfit._tables.origin import origin_of, record_of
from tacitfit._tables.reading import Contents
from tacitfit._tables.record import TableRecord
from tacitfit._tables.table import Table


def saved_record(model: Any) -> TableRecord | None:
    """How the model reads a table by name, or None if it knows its columns by position only."""
    if (record := record_of(model)) or not hasattr(model, "feature_names_in_"):
        return record
    return TableRecord([Numbers(name, np.nan) for name in model.feature_names_in_], missing="error")


match_columns = Table.find_columns


def model_input(model: Any, contents: Contents, not_features: Collection[str | None]) -> Any:
    """A matrix whose columns are in the model's order."""
    data, record = contents.data, saved_record(model)
    if (
        isinstance(data, Table) and record
    ):  # only columns with a weight, so that nobody has to collect the rest
        return record.encode(data, needed=record.used(model.support_))
    if isinstance(data, Table):
        names = [name for name in data.columns if name not in not_features]
        _check_width(model, contents, len(names))
        note(f"The model has no column names, so it took {listing(names)} in that order.")
        return np.column_stack([data.complete_numbers(name) for name in names])
    if contents.is_ragged:
        data = _as_wide_as_training(model, contents)
    _check_width(model, contents, data.shape[1])
    if record:
        note(f"{contents.source} has no column names, so its columns were taken in the model's order.")
    return data


def _as_wide_as_training(model: Any, contents: Contents) -> sp.csr_array:
    """A libsvm file need not use its first or last column, so the training file says which those are."""
    first_index = (origin_of(model) or contents).first_index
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
