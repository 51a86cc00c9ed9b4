"""Columns of --labels that stand beside genotypes or a bare matrix."""

import dataclasses
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.joined import Joined
from tacitfit._features.kinds import sort_columns
from tacitfit._features.record import TableRecord
from tacitfit._features.variants import variant_names
from tacitfit._features.wide_record import WideRecord
from tacitfit._io.reading import Contents, matrix_names
from tacitfit._io.table import Table
from tacitfit._names import Names
from tacitfit._notes import listing
from tacitfit._operators.genotypes import Genotypes


def wide_new_rows(record: WideRecord, matrix: Any, labels: Table | None, support: np.ndarray) -> Any:
    """A new file's matrix as the model's input, with the covariates from its --labels."""
    has_some = labels is not None and any(map(labels.names.get, record.covariates.names))
    return record.join(matrix, labels if has_some else None, record.used(support))


def wide_input(
    contents: Contents, rows: np.ndarray, args: Namespace, taken: list[Any]
) -> tuple[Any, WideRecord] | None:
    """These rows as X, and its record. None for a table, or a bare matrix with no covariates.

    `taken` are the columns of --labels that have another part.
    """
    matrix, labels = contents.data, contents.labels
    is_bare = not isinstance(matrix, Genotypes)
    if isinstance(matrix, Table) or labels is None or (is_bare and not args.keep):
        return None
    if isinstance(matrix, Genotypes):
        own = variant_names(matrix.variants)
    else:
        own = matrix_names(matrix.shape[1], contents.first_index)
    kept = Names([*labels.columns, *own], f"{labels.source}, with {contents.source},").find_all(
        args.keep, "--keep"
    )
    names = [name for name in kept if name in labels.columns]
    if is_bare and not names:
        return None
    if clash := [name for name in names if name in taken]:
        raise ValueError(f"--keep: {listing(clash)} already has another part, so it cannot be a covariate.")
    if args.drop:
        raise ValueError(
            f"--drop needs a table. Of {labels.source}, only the columns in --keep are predictors."
        )
    table = labels.take(rows)
    categorical = table.names.find_all(args.categorical, "--categorical")
    numeric = table.names.find_all(args.numeric, "--numeric")
    kinds = sort_columns(table, names, categorical, numeric, wanted=names, way_out="--categorical")
    X = Joined(matrix, pd.DataFrame(index=range(len(labels))))
    X = X[rows] if len(rows) < len(labels) else X
    record = WideRecord.beside(X.matrix, TableRecord.learn(table, kinds), args.threads, contents.first_index)
    return record.encode(dataclasses.replace(X, covariates=table)), record
