"""A large matrix with a few covariates beside it."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._notes import listing
from tacitfit._operators.genotypes import Genotypes, chosen, in_sample_order


def join_columns(X: Any, covariates: Any) -> "Joined":
    """X and then the covariates, as one X for the sparse estimators. Nothing is copied.

    X is genotypes, an array, a mapped file, a sparse matrix or a Dask array. `covariates` is a DataFrame,
    which may hold text, with a row for each row of X. Beside genotypes, an index of ids is matched.
    """
    if isinstance(X, pd.DataFrame | Joined):
        raise ValueError("X already has named columns. Join the frames with pandas first.")
    if not isinstance(covariates, pd.DataFrame):
        covariates = pd.DataFrame(covariates)
    if not any(isinstance(name, str) for name in covariates.columns):
        covariates = covariates.add_prefix("covariate")
    covariates = in_sample_order(genotypes_in(X), covariates, "covariates")
    X = X if hasattr(X, "shape") else np.asarray(X)
    if X.ndim != 2 or X.shape[0] != len(covariates):
        raise ValueError(
            f"X has the shape {tuple(X.shape)}, but the covariates have {len(covariates):,} rows."
        )
    return Joined(X, covariates)


@dataclass(frozen=True, eq=False, repr=False)
class Joined:
    """What `join_columns` returns. `X[rows]` chooses rows, and leaves a file on disk."""

    matrix: Any
    covariates: pd.DataFrame
    _rows: np.ndarray | None = None  # of a mapped matrix, which indexing would copy

    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.covariates), self.matrix.shape[1] + self.covariates.shape[1]

    def __len__(self) -> int:
        return len(self.covariates)

    def __repr__(self) -> str:
        return (
            f"<Joined matrix of shape {self.shape}, with the covariates {listing(self.covariates.columns)}>"
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "Joined columns are never copied into one array. Only tacitfit's sparse models take them."
        )

    def __getitem__(self, key: Any) -> Self:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        if columns and not np.array_equal(chosen(self.shape[1], columns[0]), np.arange(self.shape[1])):
            raise IndexError("Choose columns before joining them.")
        rows = chosen(len(self), rows)
        taken = dataclasses.replace(self, covariates=self.covariates.iloc[rows])
        if self._rows is not None or isinstance(self.matrix, np.memmap):
            return dataclasses.replace(taken, _rows=rows if self._rows is None else self._rows[rows])
        matrix = self.matrix.tocsr() if sp.issparse(self.matrix) else self.matrix
        return dataclasses.replace(taken, matrix=matrix[rows])


def genotypes_in(X: Any) -> Genotypes | None:
    matrix = X.matrix if isinstance(X, Joined) else X
    return matrix if isinstance(matrix, Genotypes) else None


def lined_up(X: Any, values: Any, name: str) -> Any:
    """Per-row `values` that are indexed by sample ids, in the order of X's genotypes if it has any.

    Beside a DataFrame they are matched by order, as in scikit-learn, unless the labels disagree.
    """
    if "source" in getattr(values, "attrs", ()):  # its index is a file's row numbers, and names no row of X
        return values
    if isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame):
        ours, theirs = X.index, values.index
        is_alike = ours.nlevels == theirs.nlevels and len(ours) == len(theirs)
        if is_alike and not ours.equals(theirs) and ours.isin(theirs).all():
            raise ValueError(
                f"X and {name} have the same index in different orders. If the index names the rows, pass "
                f"{name}.loc[X.index]; to match them by order, pass {name}.to_numpy()."
            )
    return in_sample_order(genotypes_in(X), values, name)


def with_places(table: pd.DataFrame, X: Any, features: np.ndarray) -> pd.DataFrame:
    """A table with a row for each of these features of X, and the place of each that is a variant."""
    if (genotypes := genotypes_in(X)) is None:
        return table
    places = genotypes.variants[["chromosome", "position", "allele"]].astype({"position": "Int64"})
    return table.join(places.reset_index(drop=True).reindex(features).set_axis(table.index))
