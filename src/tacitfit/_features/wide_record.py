"""How genotypes, or a matrix with covariates beside it, become a sparse model's input."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from tacitfit._features.encoding import Column, Numbers
from tacitfit._features.joined import Joined, genotypes_in, is_wide
from tacitfit._features.record import Missing, TableRecord
from tacitfit._features.variants import Variants, variant_names
from tacitfit._io.reading import matrix_names
from tacitfit._io.table import Table
from tacitfit._notes import counted, listing
from tacitfit._operators.genotype_design import GenotypeDesign
from tacitfit._operators.genotypes import Genotypes
from tacitfit._storage.records import fields_of, storable
from tacitfit._threads import worker_threads


@storable
@dataclass(frozen=True)
class WideRecord(TableRecord):
    """The matrix's `width` columns are the first features, as they are. `columns` are the covariates."""

    width: int = 0
    first_index: int = 0
    variants: Variants | None = None

    @classmethod
    def of(cls, X: Genotypes | Joined, missing: Missing, n_jobs: int | None) -> Self:
        if isinstance(X, Genotypes):
            return cls.beside(X, TableRecord([]), n_jobs)
        return cls.beside(X.matrix, TableRecord.of_frame(X.covariates, missing), n_jobs)

    @classmethod
    def beside(cls, matrix: Any, covariates: TableRecord, n_jobs: int | None, first_index: int = 0) -> Self:
        variants = None
        if isinstance(matrix, Genotypes):
            with worker_threads(n_jobs) as workers:
                variants = Variants.of(matrix, GenotypeDesign(matrix, workers).means)
        record = cls(
            **fields_of(covariates), width=matrix.shape[1], first_index=first_index, variants=variants
        )
        if shared := set(covariates.names).intersection(record._matrix_names):
            raise ValueError(
                f"The covariate {listing(sorted(shared))} has the name of a column of X. Rename it."
            )
        return record

    @cached_property
    def covariates(self) -> TableRecord:
        return TableRecord(
            **{field.name: getattr(self, field.name) for field in dataclasses.fields(TableRecord)}
        )

    @cached_property
    def _matrix_names(self) -> list[str]:
        if self.variants:
            return variant_names(self.variants.frame())
        return matrix_names(self.width, self.first_index)

    @cached_property
    def names(self) -> list[str]:
        return self._matrix_names + self.covariates.names

    @cached_property
    def features(self) -> list[str]:
        return self._matrix_names + self.covariates.features

    @cached_property
    def owners(self) -> list[str]:
        return self._matrix_names + self.covariates.owners

    def spans(self) -> Iterator[tuple[Column, slice]]:
        for column, span in self.covariates.spans():
            yield column, slice(self.width + span.start, self.width + span.stop)

    def is_encoded(self, X: Any) -> bool:
        lacks_covariates = self.columns and np.shape(X)[1:] == (self.width,)
        return not (is_wide(X) or lacks_covariates) and super().is_encoded(X)

    def encode(self, data: Any, needed: Collection[str] | None = None) -> Any:
        """Genotypes are matched by variant and covariates by name. A table may hold both, as columns."""
        if isinstance(data, Table | pd.DataFrame):
            return self._as_table().encode(data, needed)
        if isinstance(data, Joined):
            encoded = self.join(data.matrix, data.covariates, needed)
            return dataclasses.replace(encoded, _rows=data._rows) if self.columns else encoded
        return self.join(data, None, needed)

    def join(
        self, matrix: Any, covariates: Table | pd.DataFrame | None, needed: Collection[str] | None
    ) -> Any:
        needed = set(self.names if needed is None else needed)
        if self.variants and isinstance(matrix, Genotypes):
            matrix = self.variants.found_in(matrix, np.array([name in needed for name in self._matrix_names]))
        elif matrix.shape[1] != self.width:
            raise ValueError(
                f"The model takes a matrix of {counted(self.width, 'column')}, not {matrix.shape[1]:,}."
            )
        if not self.columns:
            return matrix
        record = self.covariates
        if covariates is None:
            if lacking := [name for name in record.names if name in needed]:
                raise ValueError(
                    f"The model also needs {listing(lacking)}. Give such covariates with --labels, "
                    "or in Python with tacitfit.join_columns(X, covariates)."
                )
            values = np.zeros((matrix.shape[0], len(record.features)))
        elif isinstance(covariates, pd.DataFrame) and record.is_encoded(covariates):
            values = covariates.to_numpy(float)
        else:
            values = record.encode(covariates, needed)
        return Joined(matrix, pd.DataFrame(values, columns=record.features, copy=False))

    def _as_table(self) -> TableRecord:
        fills = self.variants.mean.tolist() if self.variants else [np.nan] * self.width
        columns = [*map(Numbers, self._matrix_names, fills), *self.columns]
        return dataclasses.replace(self.covariates, columns=columns)


def variant_weights(model: Any) -> pd.DataFrame:
    """The variants that a model of genotypes uses, each with its weight for one copy of `allele`.

    The first three columns, id, allele and weight, are what `plink --score` reads. A model of several
    classes or targets has a weight column for each. Covariates and the intercept are left out.
    """
    check_is_fitted(model)
    if (variants := variants_of(model)) is None:
        raise ValueError("This model was not fitted on PLINK genotypes, so it has no variants.")
    coef, used = np.atleast_2d(model.coef_), np.flatnonzero(model.support_[: len(variants.id)])
    names = ["weight"] if len(coef) == 1 else [f"weight_{name}" for name in model._output_names()]
    table = variants.frame().iloc[used].assign(**dict(zip(names, coef[:, used], strict=True)))
    return table[["id", "allele", *names, "other_allele", "chromosome", "position"]].reset_index(drop=True)


def variants_of(model: Any) -> Variants | None:
    record = getattr(model, "_record", None)
    return record.variants if isinstance(record, WideRecord) else None


def with_places(table: pd.DataFrame, X: Any, features: np.ndarray) -> pd.DataFrame:
    """A table with a row for each of these features of X, and the place of each that is a variant."""
    if (genotypes := genotypes_in(X)) is None:
        return table
    places = genotypes.variants[["chromosome", "position", "allele"]].astype({"position": "Int64"})
    return table.join(places.reset_index(drop=True).reindex(features).set_axis(table.index))
