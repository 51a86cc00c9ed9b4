"""A file's rows as the input of a model that is already fitted."""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

import tacitfit
from tacitfit._features.columns import Categories
from tacitfit._features.encoder import Encoder
from tacitfit._features.kinds import Kind, kind_of
from tacitfit._features.levels import Factor
from tacitfit._features.origin import encoder_of, origin_of
from tacitfit._io.reading import Contents
from tacitfit._io.table import Table
from tacitfit._notes import counted, listing, note
from tacitfit._operators.genotypes import Genotypes


def model_input(
    model: Any, contents: Contents, not_features: Collection[str | None], first_index: int | None
) -> Any:
    """Return the X to predict from. Only columns with a weight are read, so the rest may be absent."""
    data, encoder = contents.data, encoder_of(model)
    width = encoder.matrix.width if encoder.matrix else len(model.support_)
    if isinstance(data, Table):
        if encoder.is_named:
            return _by_name(
                contents.with_covariates(encoder.names), encoder.as_table(), encoder.used(model.support_)
            )
        return _by_position(data.without(*filter(None, not_features)), width)
    if contents.is_ragged:
        data = _as_wide_as(
            width, contents, _first_index(model, contents, width) if first_index is None else first_index
        )
    if not isinstance(data, Genotypes):
        _check_width(width, contents.source, data.shape[1])
    labels = contents.labels
    if encoder.matrix and labels and any(labels.names.get(column.name) for column in encoder.columns):
        return tacitfit.join_columns(data, _by_name(labels, encoder, encoder.used(model.support_)))
    return data


def _by_name(table: Table, encoder: Encoder, needed: set[str]) -> Any:
    found = table.find_columns([column.name for column in encoder.columns], needed)
    categories = (
        column for column in encoder.columns if isinstance(column, Categories) and column.name in found
    )
    frame = table.only(found.values()).frame(
        levels={found[column.name]: column.levels for column in categories}
    )
    return frame.set_axis(list(found), axis=1)


def _by_position(table: Table, width: int) -> np.ndarray:
    names = list(table.columns)
    if (
        "column 1" in names[:1]
        and kind_of(Factor(table.only(names[:1]).frame()[names[0]])) is not Kind.NUMBERS
    ):
        del names[0]  # row names, which would shift every column
    _check_width(width, table.source, len(names))
    note(f"The model has no column names, so it took {listing(names)} in that order.")
    return np.column_stack([table.complete_numbers(name) for name in names])


def _first_index(model: Any, contents: Contents, width: int) -> int:
    """What a libsvm file calls the model's first column. It need not use that one, or the last."""
    matrix: Any = contents.data
    origin, last_index = origin_of(model), contents.first_index + np.shape(matrix)[1] - 1
    uses_zero, ends_at_width = contents.first_index == 0, last_index == width
    if not (origin and origin.is_libsvm):
        if uses_zero or ends_at_width:
            return contents.first_index
    elif origin.first_index == 1 and uses_zero:
        raise ValueError(
            f"{contents.source} counts its columns from 0, and the training file seemed to count from 1. "
            "If that only had nothing in column 0, fit it with --first-index 0. If not, add that flag here."
        )
    elif origin.first_index == 1 or uses_zero or not ends_at_width:
        return origin.first_index
    raise ValueError(
        f"{contents.source} could count its columns from 0 or from 1: its indices are within 1 to "
        f"{last_index:,}, and the model has {counted(width, 'column')}. Add --first-index 0 or 1."
    )


def _as_wide_as(width: int, contents: Contents, first_index: int) -> sp.csr_array:
    X = sp.coo_array(contents.data)
    positions = X.col + (contents.first_index - first_index)
    if not (is_known := positions < width).all():
        note(f"Ignored the column indices above {width - 1 + first_index:,}, which the model has not seen.")
    return sp.csr_array((X.data[is_known], (X.row[is_known], positions[is_known])), (X.shape[0], width))


def _check_width(width: int, source: object, n_columns: int) -> None:
    if n_columns != width:
        raise ValueError(
            f"The model takes {counted(width, 'column')} by position, and {source} has {n_columns:,}."
        )
