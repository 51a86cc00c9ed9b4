"""Lists of (row, column, value) entries with any labels for ids, as the completer's cells."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.frames import with_nan
from tacitfit._operators.entries import CellParts, Cells
from tacitfit._operators.pools import ClusterPool, Handle, Pool
from tacitfit._operators.torch_device import to_numpy

_PART_ENTRIES = 1 << 20
_FIELDS = ("rows", "columns", "values", "weights")


@dataclass(frozen=True)
class Labelled:
    """Some entries, checked, whose ids are still labels."""

    rows: pd.Index
    columns: pd.Index
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def checked(cls, rows: Any, columns: Any, values: Any, weights: Any = None) -> "Labelled":
        ids, values = (as_ids("rows", rows), as_ids("columns", columns)), _as_numbers("values", values)
        check_lengths(rows=ids[0], columns=ids[1], values=values)
        for name, labels in zip(_FIELDS, ids, strict=False):
            if labels.hasnans:
                raise ValueError(f"{name} contains a missing id (NaN or None); every entry needs both ids.")
        if np.isinf(values).any():
            raise ValueError("values contains infinity. Use NaN for a value that is missing.")
        return cls(*ids, values, checked_weights(weights, len(values)))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "Labelled":
        return cls.checked(*(column for _, column in frame.items()))

    def part(self, first: int) -> "Labelled":
        return Labelled(*(field[first : first + _PART_ENTRIES] for field in vars(self).values()))

    def distinct_ids(self) -> tuple[pd.Index, pd.Index]:
        return self.rows.unique(), self.columns.unique()

    def numbered(self, ids: "Ids") -> Cells:
        # Each call has its own Index: pandas fills a hash table on first use, and threads would race to it.
        rows = id_index(ids.rows).get_indexer(self.rows)
        columns = id_index(ids.columns).get_indexer(self.columns)
        return Cells.observed(rows, columns, self.values, self.weights)


@dataclass(frozen=True)
class Ids:
    rows: np.ndarray
    columns: np.ndarray


def read_entries(given: list[Any], threads: Pool, symmetric: bool) -> tuple[CellParts, list[np.ndarray]]:
    """The entries as cells, and the sorted ids of the rows and of the columns.

    `given` is the rows, columns, values and weights, or one frame of them followed by None.
    """
    is_frame = given[1] is None and given[2] is None
    if is_frame and (getattr(given[0], "ndim", 0) != 2 or given[3] is not None):
        raise ValueError("Pass rows, columns and values, or one DataFrame with just those three columns.")
    fields = _frame_columns(given[0]) if is_frame else given[: 3 + (given[3] is not None)]
    if any(map(_is_dask, fields)):
        pool, partitions = _partitions(fields, threads)
        parts = pool.keep(Labelled.from_frame, [(partition,) for partition in partitions])
    else:
        pool, whole = threads, Labelled.checked(*fields)
        parts = [whole.part(first) for first in range(0, max(len(whole.values), 1), _PART_ENTRIES)]
    distinct = pool.fetch(Labelled.distinct_ids, [(part,) for part in parts])
    rows, columns = zip(*distinct, strict=True)
    ids = [_sorted_union(rows + columns)] * 2 if symmetric else [_sorted_union(rows), _sorted_union(columns)]
    cells = CellParts(pool, parts, (len(ids[0]), len(ids[1])))
    return cells.changed(Labelled.numbered, Ids(*ids)), ids


def plain_values(values: Any) -> Any:
    """A tensor as an array, and NaN in place of a masked cell or `pd.NA`."""
    return with_nan(to_numpy(values))


def as_ids(name: str, ids: Any) -> pd.Index:
    """One id, or a list of them. A list keeps each id's type, so 7 and "7" stay apart."""
    ids = with_nan(ids) if np.ma.isMaskedArray(ids) else to_numpy(ids)
    if getattr(ids, "ndim", 1) > 1:
        raise ValueError(f"{name} must be a flat list of ids; got the shape {ids.shape}.")
    if not pd.api.types.is_list_like(ids):
        ids = [ids[()] if isinstance(ids, np.ndarray) else ids]
    return id_index(ids)


def id_index(ids: Any) -> pd.Index:
    index = pd.Index(ids, copy=False, tupleize_cols=False)
    return id_index(index.to_numpy()) if isinstance(index, pd.CategoricalIndex) else index


def positions(known: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Where each id is among the known ones, or -1."""
    index = id_index(known)
    found = index.get_indexer(ids)
    if len(ids) and found.max() < 0 and isinstance(index[0], str) != isinstance(ids[0], str):
        message = f"No id is known: the fit had ids like {index[0]!r}, and these are like {ids[0]!r}."
        warnings.warn(message, stacklevel=4)
    return found


def checked_weights(weights: Any, count: int) -> np.ndarray:
    if weights is None:
        return np.broadcast_to(1.0, count)
    weights = _as_numbers("weights", weights)
    if len(weights) != count:
        raise ValueError(f"weights and values have different lengths, {len(weights)} and {count}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("weights must be finite and not negative.")
    return weights


def check_lengths(**fields: Any) -> None:
    if len(set(map(len, fields.values()))) > 1:
        lengths = ", ".join(f"{name} {len(field):,}" for name, field in fields.items())
        raise ValueError(f"The lists have different lengths: {lengths}.")


def _as_numbers(name: str, values: Any) -> np.ndarray:
    values = plain_values(values)
    if np.ndim(values) != 1 or (series := pd.Series(values, copy=False)).dtype.kind in "cmM":
        raise ValueError(f"{name} must be a flat list of real numbers.")
    try:
        return series.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}.") from error


def _frame_columns(frame: Any) -> list[Any]:
    if (width := len(frame.columns) if hasattr(frame, "columns") else frame.shape[1]) != 3:
        raise ValueError(
            f"A frame of entries must have three columns, the two ids and the value; got {width}. "
            "Select those, or pass each column as its own argument."
        )
    if _is_dask(frame):
        return [frame[name] for name in frame.columns]
    return [column for _, column in pd.DataFrame(frame).items()]


def _sorted_union(parts: tuple[pd.Index, ...]) -> np.ndarray:
    """Sorted, so that the order of the entries and their partitioning cannot change the model."""
    ids = parts[0].append(list(parts[1:])).unique()
    try:
        return ids.sort_values().to_numpy()
    except TypeError:  # labels that cannot be compared, such as numbers among text
        return ids[np.argsort(list(map(repr, ids)))].to_numpy()


def _is_dask(value: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def _partitions(fields: list[Any], threads: Pool) -> tuple[Pool, list[Handle]]:
    """Partitions of one frame of the fields: on the cluster of the current Client, or here if there is none.

    Computed one by one, the columns of a shuffled or filtered frame would each get their own order or parts.
    """
    import dask

    first, *others = map(_as_dask_column, fields)
    partitions = (
        first.to_frame(_FIELDS[0]).assign(**dict(zip(_FIELDS[1:], others, strict=False))).to_delayed()
    )
    try:
        client = sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return threads, list(dask.compute(*partitions))
    return ClusterPool(client), client.compute(partitions)


def _as_dask_column(field: Any) -> Any:
    from dask.dataframe import Series, from_dask_array

    if isinstance(field, Series):
        return field
    # An array of unknown length was taken from a frame on its own, and may be in another order.
    if not _is_dask(field) or field.ndim != 1 or np.isnan(field.shape[0]):
        raise ValueError("With Dask, the rows, columns, values and weights must be columns of one DataFrame.")
    return from_dask_array(field)
