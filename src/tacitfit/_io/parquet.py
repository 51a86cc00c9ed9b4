"""A Parquet file, or a folder of them, as a table."""

import base64
import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tacitfit._io.files import failing_as, is_compressed, seekable
from tacitfit._io.table import Table
from tacitfit._memory import check_shape_fits
from tacitfit._names import numbered_repeats, tidy
from tacitfit._numbers import NumberStyle, is_plain

UNNAMED_INDEX = "__index_level_0__"


def is_parquet(path: Path) -> bool:
    """By its content, since a name such as a.parquet.gz often means compression inside the file."""
    if path.is_dir():
        return any(part.is_file() for pattern in ("*.parq*", "*.pq") for part in path.rglob(pattern))
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def read_parquet(path: Path, style: NumberStyle) -> Table:
    with failing_as(path, "Parquet", pa.ArrowException):
        stored, schema = _read_folder(path) if path.is_dir() else _read_one(path)
    columns = dict(zip(numbered_repeats(stored.column_names), stored.columns, strict=True))
    pandas = stored.schema.pandas_metadata or {}
    categorical = {
        field.name: _order(stored, field) for field in schema if pa.types.is_dictionary(field.type)
    }
    for about in pandas.get("columns", []):
        if (name := about["field_name"]) in columns and about["numpy_type"].startswith("period["):
            columns[name] = _period_starts(columns[name], about["numpy_type"])
        elif about["pandas_type"] == "categorical":
            categorical.setdefault(name, [])
    index = _index(pandas.get("index_columns", []), columns, len(stored))
    table = Table.from_arrays(path, index | columns, style)
    first = next(iter(table.columns))
    is_id = len(index) == 1 and is_plain(cells := table.columns[first]) and len(cells.unique()) == len(table)
    return dataclasses.replace(
        table,
        categorical={tidy(name): order for name, order in categorical.items()},
        index_name=first if is_id else None,
        is_numbered=bool(pandas.get("index_columns")) and not index,
    )


def _index(levels: list[Any], columns: dict[str, Any], n_rows: int) -> dict[str, Any]:
    """The columns of pandas' index. A RangeIndex is only described, and a plain count from 0 is left out."""
    index: dict[str, Any] = {}
    for level in levels:
        if isinstance(level, str):
            index |= {level: columns[level]} if level in columns else {}
        elif len(ids := np.arange(level["start"], level["stop"], level["step"])) == n_rows:
            name = UNNAMED_INDEX if level["name"] is None or level["name"] in columns else str(level["name"])
            if level["name"] is not None or not np.array_equal(ids, np.arange(n_rows)):
                index[name] = ids
    return index


def _order(stored: pa.Table, field: pa.Field) -> list[str]:
    """The levels of an ordered category. Parquet keeps them only if they are text."""
    cells = stored[field.name] if field.name in stored.column_names else None
    if cells is None or not (pa.types.is_dictionary(cells.type) and cells.type.ordered):
        return []
    return [*dict.fromkeys(str(level).strip() for level in cells.combine_chunks().dictionary.to_pylist())]


def _period_starts(cells: pa.ChunkedArray, dtype: str) -> pa.Array:
    """pandas stores a period as a count of such periods since 1970."""
    counts = cells.combine_chunks()
    ordinals = getattr(counts, "storage", counts).fill_null(pd.NaT.value).to_numpy()
    return pa.array(pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(dtype)).to_timestamp())


def _read_one(path: Path) -> tuple[pa.Table, pa.Schema]:
    import pyarrow.parquet as pq

    with seekable(path) if is_compressed(path) and not is_parquet(path) else path.open("rb") as file:
        parquet = pq.ParquetFile(file)
        _check_size(path, parquet.metadata.num_rows, parquet.metadata.num_columns)
        return parquet.read(), _written_schema(parquet.metadata)


def _written_schema(metadata: Any) -> pa.Schema:
    """The types that the writer had. Arrow reads a dictionary of numbers back as plain numbers."""
    saved = (metadata.metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved))) if saved else pa.schema([])


def _read_folder(path: Path) -> tuple[pa.Table, pa.Schema]:
    """The parts in the order of their numbers, so that part.10 comes after part.9."""
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    parts = sorted(
        ds.dataset(path).files, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name)
    )
    # Left alone, Arrow would take the first part's columns and drop any others.
    schemas = [ds.dataset(path, partitioning="hive").schema, *map(pq.read_schema, parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    dataset = ds.dataset(parts, schema, partitioning="hive", partition_base_dir=str(path))
    _check_size(path, dataset.count_rows(), len(schema))
    return dataset.to_table(), _written_schema(pq.read_metadata(parts[0]))


def _check_size(path: Path, n_rows: int, n_columns: int) -> None:
    check_shape_fits(path, (n_rows, n_columns), n_rows * n_columns)
