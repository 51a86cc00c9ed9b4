"""A Parquet file, or a folder of them, as a table."""

import dataclasses
import re
from pathlib import Path

import pyarrow as pa

from tacitfit._io.files import failing_as, is_compressed, seekable
from tacitfit._io.numbers import NumberStyle
from tacitfit._io.table import Table
from tacitfit._memory import check_shape_fits
from tacitfit._names import numbered_repeats, tidy


def is_parquet(path: Path) -> bool:
    """By its content, since a name such as a.parquet.gz often means compression inside the file."""
    if path.is_dir():
        return any(part.is_file() for pattern in ("*.parq*", "*.pq") for part in path.rglob(pattern))
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def read_parquet(path: Path, style: NumberStyle) -> Table:
    with failing_as(path, "Parquet", pa.ArrowException):
        table = _read_folder(path) if path.is_dir() else _read_one(path)
    columns = dict(zip(numbered_repeats(table.column_names), table.columns, strict=True))
    declared = (table.schema.pandas_metadata or {}).get("columns", [])
    categorical = {
        tidy(about["field_name"]): () for about in declared if about["pandas_type"] == "categorical"
    }
    return dataclasses.replace(Table.from_arrays(path, columns, style), categorical=categorical)


def _read_one(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    with seekable(path) if is_compressed(path) and not is_parquet(path) else path.open("rb") as file:
        parquet = pq.ParquetFile(file)
        _check_size(path, parquet.metadata.num_rows, parquet.metadata.num_columns)
        return parquet.read()


def _read_folder(path: Path) -> pa.Table:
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
    return dataset.to_table()


def _check_size(path: Path, n_rows: int, n_columns: int) -> None:
    check_shape_fits(path, (n_rows, n_columns), n_rows * n_columns)
