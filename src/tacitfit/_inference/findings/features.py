"""X as the search for findings sees it: standardized features, each a column or a group of columns."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from tacitfit._inference.findings.holes import Holes
from tacitfit._operators.design import Design
from tacitfit._sparse.path.layout import Layout


class Features:
    """The features of `layout`, on the rows that have weight."""

    def __init__(
        self, design: Design, layout: Layout, weights: np.ndarray, centred: bool, holes: Holes
    ) -> None:
        self.design, self.layout, self._centred, self._holes = design, layout, centred, holes
        self._rows = np.flatnonzero(weights)
        self.share = weights[self._rows] / weights.sum()
        spread = np.sqrt(design.variances(self._on_all_rows(self.share[None]), centred)[0])
        self.scale = 1 / np.where(spread > 0, spread, np.inf)
        self.widths = self.totals(self.scale > 0)
        self._no_rows = np.zeros(len(self._rows), bool)
        self._fetched: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __getitem__(self, feature: int) -> np.ndarray:
        """(columns, rows)."""
        self.fetch([feature])
        return self._fetched[feature][0]

    def filled(self, feature: int) -> np.ndarray:
        """Return a mask of the rows in which the feature has a filled cell."""
        self.fetch([feature])
        return self._fetched[feature][1]

    def levelled(self, term: int) -> np.ndarray | None:
        mask = self._holes.levelled.get(term)
        return None if mask is None else mask[self._rows]

    def missing(self, feature: int) -> np.ndarray | None:
        """Return the rows in which the feature was filled or has a level for missing, if there are any."""
        masks = map(self.levelled, self.layout.columns(np.array([feature])).tolist())
        rows = np.any([self.filled(feature), *(mask for mask in masks if mask is not None)], axis=0)
        return rows if rows.any() else None

    def indicator(self, mask: np.ndarray) -> np.ndarray:
        """Return a column that marks these rows, or no column if there are none."""
        return self._centre(mask[None].astype(float))[: int(mask.any())]

    def fetch(self, features: Sequence[int]) -> None:
        """Read as many of these as memory allows in one go, since each read may visit all of X."""
        if not (absent := [each for each in dict.fromkeys(features) if each not in self._fetched]):
            return
        room = self.design.column_bytes // (8 * self.design.shape[0])
        ends = np.cumsum(self.layout.sizes(np.array(absent)))
        ends = ends[: max(np.searchsorted(ends, room), 1)]
        if sum(len(columns) for columns, _ in self._fetched.values()) + ends[-1] > room:
            self._fetched.clear()
        columns, filled = self.read(terms := self.layout.columns(np.array(absent[: len(ends)])))
        for feature, start, end in zip(absent, [0, *ends], ends, strict=False):
            masks = [filled[term] for term in terms[start:end].tolist() if term in filled]
            self._fetched[feature] = columns[start:end], np.any(masks, axis=0) if masks else self._no_rows

    def read(self, terms: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return these terms standardized, and the filled rows of those that have any."""
        if not len(terms):
            return np.empty((0, len(self._rows))), {}
        increasing, positions = np.unique(terms, return_inverse=True)
        columns = self.design.columns(increasing)
        columns = (columns.toarray() if isinstance(columns, sp.csr_array) else columns)[positions]
        filled = {term: mask[self._rows] for term, mask in self._holes.among(terms, columns).items()}
        return self._centre(columns.take(self._rows, axis=1)) * self.scale[terms, None], filled

    def correlate(self, vectors: np.ndarray) -> np.ndarray:
        """One pass: these (vectors, rows) times every standardized column."""
        if self._centred:
            vectors = vectors - vectors.sum(axis=1, keepdims=True) * self.share
        products = self.design.correlate(self._on_all_rows(vectors))
        products *= self.scale
        return products

    def totals(self, by_column: np.ndarray) -> np.ndarray:
        """Summed within each feature."""
        return np.add.reduceat(by_column[self.layout.members], self.layout.starts[:-1], dtype=float)

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """One pass: the standardized columns, summed with each row of `weights`."""
        return self._centre(self.design.multiply((weights * self.scale).T)[self._rows].T)

    def _centre(self, columns: np.ndarray) -> np.ndarray:
        return columns - (columns @ self.share)[:, None] if self._centred else columns

    def _on_all_rows(self, vectors: np.ndarray) -> np.ndarray:
        spread = np.zeros((len(vectors), self.design.shape[0]))
        spread[:, self._rows] = vectors
        return spread
