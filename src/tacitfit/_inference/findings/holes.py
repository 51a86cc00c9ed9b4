"""Which cells of X were missing, by term."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.columns import Categories
from tacitfit._features.levels import NO_VALUE


@dataclass(frozen=True)
class Holes:
    """Masks of the design's rows. A term with no hole is absent."""

    filled: dict[int, np.ndarray] = field(default_factory=dict)
    levelled: dict[int, np.ndarray] = field(default_factory=dict)
    """A category's holes, which are a level of their own. They may have an effect, and also hide one."""
    variants: int = 0
    """So many of the first terms are genotypes, in which a missing call is filled with a fraction."""

    @classmethod
    def of(cls, prepared: Prepared, sources: np.ndarray) -> Self:
        """Return those of a design whose columns were made from the terms in `sources`."""
        filled: dict[int, np.ndarray] = {}
        levelled: dict[int, np.ndarray] = {}
        for key, rows in prepared.gaps.missing.items():
            filled |= dict.fromkeys(prepared.terms.find(key, "X").tolist(), rows)
        for column, span in prepared.encoder.spans():
            if isinstance(column, Categories) and NO_VALUE in column.levels:
                level, terms = column.levels.index(NO_VALUE), np.arange(span.start, span.stop)
                weights = np.zeros((prepared.design.shape[1], 1))
                weights[terms, 0] = 1 + np.arange(len(terms))
                rows = prepared.design.multiply(weights)[:, 0].round() == level
                if rows.mean() < 0.5:  # what most rows have is a state, such as "no pool"
                    levelled |= dict.fromkeys(terms.tolist(), rows)

        def by_column(masks: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
            return {at: masks[sources[at]] for at in np.flatnonzero(np.isin(sources, list(masks))).tolist()}

        matrix = prepared.encoder.matrix
        variants = matrix.width if matrix and matrix.variants and not prepared.curves else 0
        return cls(by_column(filled), by_column(levelled), variants)

    def among(self, terms: np.ndarray, values: np.ndarray) -> dict[int, np.ndarray]:
        """Return the filled cells of those of these terms that have any. `values` is (terms, rows)."""
        masks = {
            term: column % 1 > 0 if term < self.variants else self.filled.get(term)
            for term, column in zip(terms.tolist(), values, strict=True)
        }
        return {term: mask for term, mask in masks.items() if mask is not None}
