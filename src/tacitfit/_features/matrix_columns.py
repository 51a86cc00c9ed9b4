"""The columns of an array, a sparse matrix or a PLINK file, which are terms as they stand."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp

from tacitfit._features import holes
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._features.missing_codes import MissingCodes, refuse_codes, suspect_columns
from tacitfit._features.variants import Variants, variant_names
from tacitfit._names import matrix_names
from tacitfit._operators.genotypes import Genotypes
from tacitfit._storage.records import storable

if TYPE_CHECKING:
    from tacitfit._threads import Workers

_MOST_SUSPECTS = 20  # columns of a sparse X, which are made dense to be searched for codes


class Positions:
    """The names of an array's columns, x0, x1 and so on, which are made only when they are asked for."""

    def __init__(self, first: int = 0) -> None:
        self._first = first

    def __getitem__(self, position: int) -> str:
        return matrix_names([position], self._first)[0]


@storable
@dataclass(frozen=True, eq=False)
class MatrixColumns:
    """Only a matrix in memory is searched for codes, and only an array is filled."""

    width: int
    variants: Variants | None = None
    fills: np.ndarray | None = None
    codes: MissingCodes | None = None
    first_index: int = 0  # what its file called the first column

    @classmethod
    def learn(
        cls, X: Any, missing: holes.Missing, trusted: Collection[int], workers: "Workers"
    ) -> tuple[Self, Encoded]:
        if isinstance(X, Genotypes):
            from tacitfit._operators.genotype_design import GenotypeDesign  # numba is slow to load

            learned = cls(X.shape[1], Variants.of(X, GenotypeDesign(X, workers).means))
            return learned, learned.encode(X, missing, np.ones(X.shape[1], bool))
        if sp.issparse(X) and len(columns := np.setdiff1d(suspect_columns(X), list(trusted))):
            columns = columns[:_MOST_SUSPECTS]
            refuse_codes(X[:, columns].toarray(), matrix_names(columns), X)
        if not is_in_memory(X):
            return cls(X.shape[1]), Encoded(X)
        codes, is_code = MissingCodes.learn(X, trusted, each=workers.map)
        learned = cls(X.shape[1], None, holes.medians(X, is_code) if missing == "fill" else None, codes)
        return learned, learned._filled(X, is_code, missing)

    @cached_property
    def names(self) -> list[str]:
        if self.variants:
            return variant_names(self.variants.frame())
        return matrix_names(range(self.width), self.first_index)

    def encode(self, X: Any, missing: holes.Missing, is_needed: np.ndarray) -> Encoded:
        """Match genotypes by variant, and any other columns by position."""
        if self.variants and isinstance(X, Genotypes):
            return Encoded(self.variants.found_in(X, is_needed))
        if isinstance(X, Genotypes):
            raise ValueError("The model was not fitted on a PLINK file, so it knows no variant of this one.")
        check_width(X, self.width)
        if not is_in_memory(X):
            return Encoded(X)
        is_code = self.codes.find(X) if self.codes else None
        if is_code is not None and not (is_code := is_code & is_needed).any():
            is_code = None
        return self._filled(X, is_code, missing)

    def _filled(self, X: np.ndarray, is_code: np.ndarray | None, missing: holes.Missing) -> Encoded:
        names: Any = Positions(self.first_index)
        X = holes.blank_codes(X, is_code, missing, names, X)
        if self.fills is None:  # a fit's first pass over X looks for NaN
            return Encoded(X)
        X, filled = holes.fill_holes(X, self.fills)
        holes.report_holes({names[column]: rows for column, rows in filled.items()}, missing, X)
        return Encoded(X, Gaps(filled))


def is_in_memory(X: Any) -> bool:
    return isinstance(X, np.ndarray) and not isinstance(X, np.memmap)


def check_width(X: Any, width: int) -> None:
    if X.shape[1] != width:
        raise ValueError(f"X has {X.shape[1]} features, but tacitfit is expecting {width} features as input.")
