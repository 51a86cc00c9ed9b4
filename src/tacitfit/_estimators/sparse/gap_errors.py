"""How far a row's linear predictor may be off where a cell was filled, or a level was unseen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._features.columns import Categories
from tacitfit._features.curves.terms import Term
from tacitfit._features.encoder import Encoder
from tacitfit._features.gaps import Encoded, Gaps
from tacitfit._storage.records import storable

if TYPE_CHECKING:
    from tacitfit._estimators.sparse.prepared import Prepared

_TRACKED = 30  # the strongest numeric terms; the rest are pooled, so that a dense model's file stays small


@storable
@dataclass(frozen=True)
class FillErrors:
    """The second moments, about the fill, of what the numeric terms add to the linear predictor.

    Cells that are missing together may have errors that add up or cancel, so the products are kept too.
    """

    terms: np.ndarray
    moments: np.ndarray
    """(outputs, terms + 1, terms + 1). The last row and column are for the sum of the other terms."""

    @classmethod
    def of(
        cls,
        prepared: "Prepared",
        coef: np.ndarray,
        curves: list[Term] | None,
        strongest: np.ndarray,
        rows: np.ndarray,
    ) -> Self:
        """Measure on these training rows. `strongest` is the terms that have a weight, in order."""
        encoder, design = prepared.encoder, prepared.design
        strongest = pd.unique(
            np.array([*(axis.features[0] for term in curves or () for axis in term.axes), *strongest], int)
        )
        numeric = strongest[~_is_level(encoder, coef.shape[1])[strongest]]
        terms, others = np.sort(numeric[:_TRACKED]), np.isin(np.arange(coef.shape[1]), numeric[_TRACKED:])
        values, is_seen = dense_columns(design, terms).T[:, rows], np.ones((len(terms) + 1, len(rows)))
        for own, is_missing in missing_terms(encoder, prepared.gaps):
            is_seen[:-1][np.isin(terms, own)] = ~is_missing[rows]
        # A row that was filled, or else one at the median, shows what a missing cell adds.
        middle = np.argpartition(values, len(rows) // 2, axis=1)[:, len(rows) // 2]
        like_missing = np.where(is_seen[:-1].all(axis=1), middle, is_seen[:-1].argmin(axis=1))
        parts = np.zeros((len(coef), *is_seen.shape))
        if curves is None:
            parts[:, :-1] = coef[:, terms, None] * (
                values - values[np.arange(len(terms)), like_missing, None]
            )
        for term in curves or ():
            effect = term.effect(Encoded(design, prepared.gaps))[rows]
            for place in np.flatnonzero(np.isin(terms, [axis.features[0] for axis in term.axes])):
                parts[:, place] += (effect - effect[like_missing[place]] * (len(term.axes) == 1)).T
        if others.any():
            parts[:, -1] = (pooled := design.multiply((coef * others).T)[rows]).T - pooled.mean(axis=0)[
                :, None
            ]
        parts *= is_seen
        return cls(terms, parts @ parts.swapaxes(1, 2) / np.maximum(is_seen @ is_seen.T, 1))

    def variance(self, encoder: Encoder, gaps: Gaps, coef: np.ndarray, rows: int) -> np.ndarray:
        """Return the mean squared error that the filled numbers bring: (rows, outputs)."""
        is_other = coef.any(axis=0) & ~_is_level(encoder, coef.shape[1])
        is_other[self.terms] = False
        filled = np.zeros((len(self.terms) + 1, rows))
        for own, is_missing in missing_terms(encoder, gaps):
            filled[:-1][np.isin(self.terms, own)] = is_missing
            filled[-1] += is_missing * is_other[own].sum() / max(is_other.sum(), 1)
        variance = np.sum(self.moments @ filled * filled, axis=1).T
        # A share f of the other terms has f times their variance, and not f squared, if they are unrelated.
        return np.maximum(variance + np.outer(filled[-1] - filled[-1] ** 2, self.moments[:, -1, -1]), 0)


def level_variance(
    encoder: Encoder, gaps: Gaps, coef: np.ndarray, rows: int, coverage: float | None = None
) -> np.ndarray:
    """Return the mean squared error that the gaps in categories bring: (rows, outputs).

    A missing cell is one of the known levels. An unseen level is a new draw from the population that they
    came from, and gets the variance whose normal interval is Student's prediction interval.
    """
    variance = np.zeros((rows, len(coef)))
    for column, span in encoder.spans() if gaps.missing or gaps.unseen else ():
        if not isinstance(column, Categories):
            continue
        squares = (np.pad(coef[:, span], [(0, 0), (1, 0)]) - (coef[:, span] @ column.fill)[:, None]) ** 2
        if column.name in gaps.missing:
            variance += np.outer(gaps.missing[column.name], squares @ [1 - sum(column.fill), *column.fill])
        if coverage and column.name in gaps.unseen:
            from scipy.special import ndtri, stdtrit

            count, tail = squares.shape[1], (1 + coverage) / 2
            widening = (count + 1) / (count - 1) * (stdtrit(count - 1, tail) / ndtri(tail)) ** 2
            variance += np.outer(gaps.unseen[column.name], widening * squares.mean(axis=1))
    return variance


def missing_terms(encoder: Encoder, gaps: Gaps) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the terms of each column that has missing cells, and the mask of those rows."""
    if not gaps.missing:
        return
    terms: dict[str, list[int]] = {}
    for term, owner in enumerate(encoder.owners):
        terms.setdefault(owner, []).append(term)
    for key, rows in gaps.missing.items():
        yield np.array(terms[key if isinstance(key, str) else encoder.owners[key]]), rows


def _is_level(encoder: Encoder, width: int) -> np.ndarray:
    is_level = np.zeros(width, bool)
    for column, span in encoder.spans():
        is_level[span] = isinstance(column, Categories)
    return is_level
