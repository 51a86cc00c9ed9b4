"""Warnings about columns of X that may not be what they seem. Nothing is changed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.prepared import Prepared, strongest_terms
from tacitfit._features import suspects
from tacitfit._features.terms import term_names
from tacitfit._io.numbers import number_text
from tacitfit._notes import LISTED, listing
from tacitfit._sparse.tuning.fitted import Fitted

_MOST_EXAMINED = 50
"""Columns, for each doubt. So the checks of a wide frame stay far cheaper than its fit."""
_MOST_LEAKS = 3
"""A leak is among the strongest columns of the model."""


def doubts(X: Any, prepared: Prepared, fitted: Fitted, *, has_own_folds: bool) -> list[str]:
    """The command marks its frames as checked, since its own notes name its flags."""
    if type(X) is np.ndarray and X.dtype.kind in "iuf":
        return list(_missing_codes(X, None))
    if not isinstance(X, pd.DataFrame) or prepared.terms.columns is None or X.attrs.get("checked"):
        return []
    frame, response = X.set_axis(pd.Index(prepared.terms.columns), axis=1), prepared.response
    numbers = frame.select_dtypes("number", exclude="timedelta")
    y = np.asarray(response.balance if response.family.task == "classes" else response.target[0])
    strongest = pd.unique(prepared.terms.source[strongest_terms(fitted)])
    return [
        *_missing_codes(numbers.to_numpy(float, na_value=np.nan), numbers.columns.tolist()),
        *_counters(frame, strongest[:_MOST_EXAMINED]),
        *(() if has_own_folds else _repeated_ids(frame, y)),
        *_leaks(frame, prepared, y[response.weights > 0], strongest[:_MOST_LEAKS]),
    ]


def _missing_codes(values: np.ndarray, columns: Sequence[str] | None) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    positions = suspects.may_hold_codes(values)
    for position, name in zip(positions, term_names(columns, positions), strict=True):
        for code in suspects.missing_codes(values[:, position].astype(float)):
            found.setdefault(number_text(code), []).append(name)
    for text, names in list(found.items())[:LISTED]:
        yield (
            f"In {listing(names)}, {text} repeats and lies far from the other values. It was read as a "
            'number; if it means no value, replace it with NaN and fit with missing="fill".'
        )


def _counters(frame: pd.DataFrame, positions: np.ndarray) -> Iterator[str]:
    for name in filter(suspects.COUNTER_NAME.fullmatch, frame.columns[positions]):
        values = _values(frame[name])
        if values.dtype == float and suspects.is_counter(name, values):
            yield f"The model uses {name!r}, which looks like a row counter. Drop it, unless it is a trend."


def _repeated_ids(frame: pd.DataFrame, y: np.ndarray) -> Iterator[str]:
    first = frame.iloc[:, :_MOST_EXAMINED].select_dtypes(
        exclude=["bool", "datetime", "datetimetz", "timedelta"]
    )
    if names := [name for name, cells in first.items() if suspects.is_repeated_id(name, _values(cells), y)]:
        yield (
            f"{listing(names)} looks like an id that repeats. If rows that share it are one subject's, "
            "drop it from X and pass it as groups=: without that, held-out scores are too hopeful."
        )


def _leaks(frame: pd.DataFrame, prepared: Prepared, y: np.ndarray, positions: np.ndarray) -> Iterator[str]:
    is_classes = prepared.response.family.task == "classes"
    for position in positions:
        block = prepared.values(np.flatnonzero(prepared.terms.source == position))
        if len(block) == 1:
            is_leak = bool(suspects.leaks(block.T, y, is_classes)[0])
        else:
            is_leak = suspects.is_leaking_category(np.arange(1, len(block) + 1) @ block, y, is_classes)
        if is_leak:
            yield (
                f"{frame.columns[position]!r} alone predicts y almost perfectly, which is usually a leak. "
                "If it is not known before y is, drop it."
            )


def _values(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else column.to_numpy(object)
