"""Sending each kind of X through the encoder: a table, a matrix, genotypes, or a matrix beside a table."""

import dataclasses
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tacitfit._features import holes
from tacitfit._features.encoder import Encoder
from tacitfit._features.frames import as_pandas, is_numeric, with_text_names
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._features.joined import Joined
from tacitfit._features.levels import FactorsByName
from tacitfit._features.matrix_columns import MatrixColumns, check_width
from tacitfit._features.terms import Terms, listed
from tacitfit._notes import listing, note, option
from tacitfit._operators.genotypes import Genotypes

if TYPE_CHECKING:
    from tacitfit._threads import Workers


def is_table(X: Any) -> bool:
    """Tell whether X is a DataFrame that is more than an array: one with names, or with more than numbers."""
    return isinstance(X, pd.DataFrame) and (
        any(isinstance(name, str) for name in X.columns.tolist()) or not is_numeric(X)
    )


def checked_input(X: Any) -> Any:
    """Return X as a table, or in a form that an operator takes. Its values are checked later."""
    return X if is_table(X) or isinstance(X, Joined) else _checked(X)


def learn_input(
    X: Any,
    missing: holes.Missing,
    *,
    numeric: Any,
    keep: Any,
    dated: Any,
    group_id: Any,
    factors: FactorsByName,
    workers: "Workers",
) -> tuple[Encoder, Encoded, Terms]:
    """Learn the encoder for a checked X. `numeric`, `keep` and `dated` name columns, as `Encoder` says."""

    def learn_table(frame: pd.DataFrame, first: int) -> tuple[Encoder, Encoded, list[str]]:
        names = with_text_names(frame).columns.tolist()
        id_name = None if group_id is None else names[frame.columns.tolist().index(group_id)]
        numbers, kept, dates = (_names_in(each, names, first) for each in (numeric, keep, dated))
        return *Encoder.learn(frame, missing, numbers, kept, id_name, dates, factors), names

    if is_table(X):
        encoder, encoded, names = learn_table(X, 0)
        return encoder, encoded, Terms.encoded(names, encoder.features, encoder.owners)
    bare = _checked(X.matrix) if isinstance(X, Joined) else X
    positions = range(bare.shape[1])
    trusted = positions if numeric is True else [at for at in listed(numeric) if at in positions]
    matrix, left = MatrixColumns.learn(bare, missing, trusted, workers)
    if not isinstance(X, Joined) or not X.covariates.shape[1]:
        encoder = Encoder([], missing, matrix)
        terms = Terms.plain(matrix.width, matrix.names if matrix.variants else None)
        return encoder, _joined(X, left, None, encoder), terms
    encoder, right, names = learn_table(X.covariates, matrix.width)
    encoder = dataclasses.replace(encoder, matrix=matrix)
    if shared := set(names).intersection(matrix.names):
        raise ValueError(f"The covariate {listing(sorted(shared))} has the name of a column of X. Rename it.")
    terms = Terms.encoded(matrix.names + names, encoder.features, encoder.owners)
    return encoder, _joined(X, left, right, encoder), terms


def new_input(encoder: Encoder, X: Any, support: np.ndarray) -> Encoded:
    """Encode new rows. A table's columns are found by name, and only those with a weight are read.

    X may also hold the features themselves, as an array must.
    """
    X, matrix = as_pandas(X), encoder.matrix
    is_raw = isinstance(X, pd.DataFrame) and encoder.is_named
    if is_raw and not _holds_features(encoder, X):
        return encoder.as_table().encode(X, encoder.used(support))
    bare = _checked(X.matrix if isinstance(X, Joined) else X)
    if matrix is None or (encoder.columns and not isinstance(X, Joined) and bare.shape[1] == len(support)):
        return _features(encoder, bare, support, is_named=is_raw)
    left = matrix.encode(bare, encoder.missing, support[: matrix.width])
    if not encoder.columns:
        return _joined(X, left, None, encoder)
    covariates = X.covariates if isinstance(X, Joined) else pd.DataFrame(index=range(bare.shape[0]))
    needed = encoder.used(support).intersection(column.name for column in encoder.columns)
    if needed and not covariates.shape[1]:
        how = option("with tacitfit.join_columns(X, covariates)", "with --labels")
        raise ValueError(f"The model also needs {listing(sorted(needed))}. Give such covariates {how}.")
    return _joined(X, left, encoder.encode(covariates, needed), encoder)


def _holds_features(encoder: Encoder, frame: pd.DataFrame) -> bool:
    if is_table(frame) or frame.columns.empty:
        return frame.columns.tolist() == encoder.features != encoder.names
    return set(encoder.names).isdisjoint(map(str, frame.columns))


def _features(encoder: Encoder, X: Any, support: np.ndarray, is_named: bool) -> Encoded:
    """Take a matrix whose columns are the features, in their order."""
    if isinstance(X, Genotypes):
        return MatrixColumns(len(support)).encode(X, encoder.missing, support)
    check_width(X, len(support))
    if encoder.names != encoder.features or encoder.matrix:
        return Encoded(X)
    if not is_named:
        note("X does not have valid feature names, so its columns were taken in the model's order.")
    if not isinstance(X, np.ndarray) or (isinstance(X, np.memmap) and not encoder.marks):
        return Encoded(X)
    return encoder.encode(pd.DataFrame(X, columns=encoder.names, copy=False), encoder.used(support))


def _joined(X: Any, left: Encoded, right: Encoded | None, encoder: Encoder) -> Encoded:
    rows = X._rows if isinstance(X, Joined) else None
    if right is None and rows is None:
        return left
    right = right or Encoded(np.empty((len(X), 0)))
    values = right.matrix if isinstance(right.matrix, np.ndarray) else right.matrix.toarray()
    covariates = pd.DataFrame(values, columns=encoder.features[left.matrix.shape[1] :], copy=False)
    return Encoded(
        Joined(left.matrix, covariates, rows), Gaps(left.gaps.missing | right.gaps.missing, right.gaps.unseen)
    )


def _checked(X: Any) -> Any:
    from tacitfit._features.as_design import check_design  # a table needs neither scikit-learn nor numba

    return check_design(X)


def _names_in(argument: Any, names: list[str], first: int) -> set[str]:
    """Return the columns that an argument means. `first` is the position in X of the first of `names`."""
    if argument is True:
        return set(names)
    items = listed(argument)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        items = np.flatnonzero(items).tolist()
    positions = [int(item) for item in items if isinstance(item, Integral)]
    positions = [at - first if at >= 0 else len(names) + at for at in positions]
    by_position = {names[at] for at in positions if 0 <= at < len(names)}
    return by_position | {item for item in items if isinstance(item, str)}
