"""A user's X as numbers that an operator takes: at a fit, which learns how, and for new rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from tacitfit._features.as_design import check_design
from tacitfit._features.frames import FrameTable, is_numeric
from tacitfit._features.joined import Joined, is_wide
from tacitfit._features.record import TableRecord
from tacitfit._features.terms import Terms
from tacitfit._features.wide_record import WideRecord
from tacitfit._io.reading import matrix_names
from tacitfit._notes import listing


def learn_input(model: Any, X: Any) -> tuple[Any, Terms]:
    """Sets `n_features_in_`, `feature_names_in_` and `_record`, which all describe the terms."""
    if is_wide(X):
        record = WideRecord.of(X, model.missing, model.n_jobs)
        covariates = _column_names(X.covariates) if isinstance(X, Joined) else []
        return _encoded(model, X, record, record.names[: record.width] + covariates)
    if isinstance(X, pd.DataFrame) and not is_numeric(X):
        return _encoded(model, X, TableRecord.of_frame(X, model.missing), _column_names(X))
    fills = model.missing == "fill"
    X, model._record = _numbers(model, X, reset=True, fills=fills), None
    terms = Terms.plain(X.shape[1], getattr(model, "feature_names_in_", None))
    if fills and _is_in_memory(X):
        frame = pd.DataFrame(X, columns=matrix_names(len(terms)) if terms.names is None else terms.names)
        model._record = TableRecord.of_frame(frame.astype(float), "fill")
        X = model._record.encode(frame)
    return X, terms


def new_input(model: Any, X: Any) -> Any:
    """A model with a record takes the raw table, in any order and with any other columns, or its terms."""
    record = model._record
    if record is None:
        return _numbers(model, X, reset=False, fills=False)
    is_named = hasattr(model, "feature_names_in_") or isinstance(record, WideRecord)
    if is_named and not record.is_encoded(X):
        return check_design(record.encode(X, record.used(model.support_)), finite=True)
    fills = record.missing == "fill" and record.names == record.features
    X = _numbers(model, X, reset=False, fills=fills)
    if fills and _is_in_memory(X) and np.isnan(X).any():
        return record.encode(pd.DataFrame(X, columns=record.names))
    return X


def _encoded(model: Any, X: Any, record: TableRecord, columns: list[str]) -> tuple[Any, Terms]:
    model._record, model.n_features_in_ = record, len(record.features)
    model.feature_names_in_ = np.array(record.features, object)
    return check_design(record.encode(X)), Terms.encoded(columns, record.features, record.owners)


def _column_names(frame: pd.DataFrame) -> list[str]:
    return list(FrameTable.of(frame).columns)


def _is_in_memory(X: Any) -> bool:
    return isinstance(X, np.ndarray) and not isinstance(X, np.memmap)


def _numbers(model: Any, X: Any, *, reset: bool, fills: bool) -> Any:
    """A fit's first pass over X looks for NaN, so only new rows and named columns are searched here."""
    if not hasattr(X, "columns"):
        checked = check_design(X, finite=not (reset or fills))
        return validate_data(model, checked, reset=reset, skip_check_array=True)
    validate_data(model, X, reset=reset, skip_check_array=True)  # a wrong name explains more than its values
    checked = check_design(X)
    if not fills and _is_in_memory(checked) and (has_holes := np.isnan(checked.min(axis=0))).any():
        raise ValueError(
            f"Input X contains NaN, in {listing(np.asarray(X.columns)[has_holes].tolist())}. Fill them, "
            'or fit with missing="fill", which fills them from the training rows.'
        )
    return checked if reset or fills else check_design(checked, finite=True)
