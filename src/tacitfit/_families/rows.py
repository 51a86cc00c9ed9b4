"""Checking what comes with each row: a target, a weight, an offset or a label."""

from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.frames import with_nan
from tacitfit._operators.torch_device import to_numpy


def check_rows(array: Any, name: str, rows: int) -> None:
    if len(array) != rows:
        raise ValueError(f"X and {name} have inconsistent numbers of samples: {rows} and {len(array)} rows.")


def check_labels(labels: Any, name: str) -> None:
    if len(missing := np.argwhere(np.atleast_1d(pd.isna(labels)))):
        raise ValueError(f"Input {name} contains NaN: row {missing[0, 0]} has no label.")


def per_row(values: Any, name: str, rows: int) -> np.ndarray:
    """Finite floats with one entry or row for each row of X."""
    from sklearn.utils import check_array

    if np.isscalar(values):
        values = np.full(rows, values)
    array = check_array(with_nan(to_numpy(values)), ensure_2d=False, dtype=float, input_name=name)
    check_rows(array, name, rows)
    return array


def labelled(values: Any, name: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct labels, and those labels, sorted. Columns make a tuple."""
    values = with_nan(to_numpy(values))
    if np.ndim(values) == 0:
        values = [values] * rows
    frame = pd.DataFrame(values)
    check_rows(frame, name, rows)
    check_labels(frame, name)
    labels = frame.iloc[:, 0] if frame.shape[1] == 1 else pd.MultiIndex.from_frame(frame)
    return pd.factorize(labels.to_numpy(), sort=True)


def row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = per_row(sample_weight, "sample_weight", rows)
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must be one number for each row; got shape {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {np.argmin(weights)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row.")
    return weights


def offsets(offset: Any, rows: int, outputs: int) -> np.ndarray:
    """As (outputs, rows). One column serves every output."""
    if offset is None:
        return np.zeros((outputs, rows))
    columns = per_row(offset, "offset", rows).reshape(rows, -1)
    if columns.shape[1] not in (1, outputs):
        raise ValueError(f"offset has {columns.shape[1]} columns, but the model has {outputs} output(s).")
    return np.array(np.broadcast_to(columns.T, (outputs, rows)), order="C")
