"""The argument `below`: detection limits, for each column or for each cell."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.matrix.entries import plain_values
from tacitfit._estimators.matrix.layout import Given
from tacitfit._notes import listing
from tacitfit._storage.records import storable


@storable
@dataclass(frozen=True)
class Below:
    """`limits` has one row for every row of the table with this `checksum`, or else one row for any table."""

    limits: np.ndarray
    checksum: int | None

    @classmethod
    def read(cls, below: Any, given: Given, fitted: "Below | None" = None) -> "Below | None":
        """With no `below`, the `fitted` limits hold where they can."""
        if below is None:
            return fitted if fitted and fitted.checksum in (None, _checksum(given)) else None
        if given.table.is_sparse:
            raise ValueError("below needs a dense table, with NaN for a hole, and X is a sparse matrix.")
        if isinstance(below, str) and below == "min":
            least = np.fmin.reduce(given.table.values, keepdims=True).astype(float)
            return cls(np.fmin(least, fitted.limits) if fitted and fitted.checksum is None else least, None)
        limits = _like_x(below, given)[:, given.sources]
        if len(limits) == 1:
            return cls(limits, None)
        return cls(np.where(given.table.holes(), limits[given.order], np.nan), _checksum(given))

    def at_holes(self, given: Given, is_number: np.ndarray) -> np.ndarray | None:
        """Return a table with the limit of each hole that has one, or None if none has."""
        if given.table.is_sparse:
            return None
        is_censored = given.table.holes() & np.isfinite(self.limits) & is_number
        return np.where(is_censored, self.limits, np.nan) if is_censored.any() else None


def _checksum(given: Given) -> int:
    values = (
        given.table.values.data if given.table.is_sparse else np.nan_to_num(given.table.values, nan=np.inf)
    )
    return zlib.crc32(np.ascontiguousarray(values, float).data)


def _like_x(below: Any, given: Given) -> np.ndarray:
    """Return limits with the columns of X, and one row or those of X."""
    if given.frame is not None and isinstance(below, Mapping | pd.Series | pd.DataFrame):
        if isinstance(below, pd.DataFrame) and not below.index.equals(given.frame.index):
            raise ValueError("below is a DataFrame, so it must have the index of X. Pass an array otherwise.")
        named = (below if isinstance(below, pd.DataFrame) else pd.DataFrame([dict(below)])).rename(
            columns=str
        )
        if len(unknown := named.columns.difference(given.frame.columns)):
            raise ValueError(f"below names {listing(list(unknown))}, which X has no column for.")
        below = named.reindex(columns=given.frame.columns)
    try:
        limits = np.atleast_2d(np.asarray(plain_values(below), float))
        limits = np.broadcast_to(limits, (1 if len(limits) == 1 else given.shape[0], given.shape[1]))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f'below must be "min", or numbers that broadcast to the shape of X, {given.shape}.'
        ) from error
    if np.isneginf(limits).any():
        raise ValueError("below has a limit of minus infinity. Use NaN where there is no limit.")
    return limits
