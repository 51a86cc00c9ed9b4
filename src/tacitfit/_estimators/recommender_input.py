"""What `Recommender.fit` is given, as a sparse matrix of clicks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._clicks.columns import LogColumns, named_ids
from tacitfit._dates import DateError, parse_dates
from tacitfit._estimators.matrix.entries import as_ids, check_lengths
from tacitfit._features.frames import as_pandas

_WEIGHT_RANGE = (1e-3, 1e3)  # so that a product of two stays above zero, and finite, in float32
_MOST_UNNAMED_COLUMNS = 4  # a user, an item, a weight and a time


@dataclass(frozen=True)
class Log:
    """Each distinct pair of a user and an item, with ids sorted so that the rows' order changes nothing."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    clicks: sp.csr_array  # the damped weights
    skipped: sp.csr_array  # the pairs of weight 0, which were seen and not picked
    times: np.ndarray | None  # of the first click of each pair, as `clicks` stores them

    @classmethod
    def read(cls, users: Any, items: Any, weights: Any, times: Any) -> Self:
        if items is None and sp.issparse(users):
            if weights is not None or times is not None:
                raise ValueError(
                    "A sparse matrix holds its own weights, and takes no weights or times beside it."
                )
            (entries := sp.coo_array(users, copy=True)).eliminate_zeros()
            ids = [np.arange(length) for length in entries.shape]
            return cls._of(ids, entries.coords, _checked_weights(entries.data), None)
        if items is None:
            users, items, weights, times = _frame_columns(users, weights, times)
        given = {"users": as_ids("users", users), "items": as_ids("items", items)}
        codes, ids = zip(*(_numbered(name, labels) for name, labels in given.items()), strict=True)
        weights = None if weights is None else _checked_weights(weights)
        times = None if times is None else _as_numbers(pd.Series(times))
        others = {name: each for name, each in (("weights", weights), ("times", times)) if each is not None}
        check_lengths(**given, **others)
        return cls._of(ids, codes, weights, times)

    @classmethod
    def _of(cls, ids: Any, codes: Any, weights: np.ndarray | None, times: np.ndarray | None) -> Self:
        shape = len(ids[0]), len(ids[1])
        if not len(codes[0]) or (weights is not None and not weights.any()):
            raise ValueError("The log has no clicks: it is empty, or every weight is 0.")
        pairs = codes[0].astype(np.int64) * shape[1] + codes[1]
        order = np.argsort(pairs)
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        kept = order[firsts]
        sizes = (
            np.ones(len(kept), np.float32)
            if weights is None
            else _damped(np.add.reduceat(weights[order], firsts))
        )
        starts = np.searchsorted(codes[0][kept], np.arange(shape[0] + 1))
        index_type = sp.get_index_dtype(maxval=max(len(kept), *shape))
        pattern = codes[1][kept].astype(index_type), starts.astype(index_type)
        clicks, skipped = (
            sp.csr_array((each, *pattern), shape, np.float32, True) for each in (sizes, sizes == 0)
        )
        clicks.eliminate_zeros()
        skipped.eliminate_zeros()
        times = None if times is None else np.minimum.reduceat(times[order], firsts)[sizes > 0]
        return cls(ids[0], ids[1], clicks, skipped, times)


def _frame_columns(frame: Any, weights: Any, times: Any) -> tuple[Any, Any, Any, Any]:
    if not isinstance(frame := as_pandas(frame), pd.DataFrame):
        raise ValueError(
            "Pass users and items, one pandas DataFrame with a row for each click, "
            f"or a SciPy sparse matrix of users by items; got only a {type(frame).__name__}."
        )
    if frame.columns.has_duplicates:
        raise ValueError(f"The log has two columns called {frame.columns[frame.columns.duplicated()][0]!r}.")
    if frame.shape[1] > _MOST_UNNAMED_COLUMNS and None in named_ids(list(frame)):
        raise ValueError(
            f"Which of these {frame.shape[1]:,} columns hold the users and the items? Pass those two, "
            "or for a table of users by items, a SciPy sparse matrix."
        )
    found = LogColumns.of(frame)
    if weights is None and found.rating is not None:
        weights = pd.to_numeric(frame[found.rating]).rank().fillna(0)  # they have any scale and sign
    elif weights is None and (name := found.value if found.count is None else found.count) is not None:
        weights = frame[name]
    if times is None and found.time is not None:
        times = frame[found.time]
    return frame[found.user], frame[found.item], weights, times


def _numbered(name: str, labels: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    if labels.hasnans:
        raise ValueError(
            f"{name} has no id at position {labels.isna().argmax()}; every click needs both ids."
        )
    codes, distinct = pd.factorize(labels)
    try:
        order = distinct.argsort()
    except TypeError:  # labels that cannot be compared, such as numbers among text
        order = np.argsort([*map(repr, distinct)])
    return np.argsort(order).astype(np.int32)[codes], distinct[order].to_numpy()


def _checked_weights(weights: Any) -> np.ndarray:
    if np.ndim(weights) != 1 or (cells := pd.Series(weights).infer_objects()).dtype.kind not in "biuf":
        raise ValueError("weights must be a flat list of numbers. Times go in the argument times.")
    values = cells.to_numpy(float, na_value=np.nan)
    if (is_wrong := ~((values >= 0) & (values < np.inf))).any():
        name = "weights" if cells.name is None else f"The weights in {cells.name!r}"
        raise ValueError(
            f"{name} must be finite and not negative; "
            f"got {values[is_wrong][0]} at position {is_wrong.argmax()}."
        )
    return values


def _damped(totals: np.ndarray) -> np.ndarray:
    """The usual pair gets 1, and one with three times its weight gets 2."""
    is_click = totals > 0
    return np.log2(1 + totals / np.median(totals[is_click])).clip(*_WEIGHT_RANGE) * is_click


def _as_numbers(times: pd.Series) -> np.ndarray:
    """Numbers in the order of the times. A missing time comes first, so it is not held out."""
    if pd.api.types.infer_dtype(times) == "string":
        try:
            times = (
                parse_dates(times)
                if pd.to_numeric(times[:1], errors="coerce").hasnans
                else times.astype(float)
            )
        except DateError as error:
            raise ValueError(f"times has {times.iloc[error.position]!r}, {error}") from error
    return pd.factorize(times, sort=True)[0]
