"""X as the search for findings sees it: standardized features, each a column or a group of columns."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from tacitfit._operators.design import Design
from tacitfit._sparse.path.layout import Layout

_COMPONENTS, _POWER_STEPS = 12, 3
# Factors end at the last large drop in variance, or else at the largest fair one. Columns that only resemble
# their neighbours have neither, and adjusting for their components would hide real effects.
_FACTOR_DROPS = (1.5, 2.0)
# What a factor's columns have left of their own, in columns' worth. With less they are a block of near
# copies: adjusting would erase them, and one set can report them.
_OWN_VARIANCE = 8.0


class Features:
    """The features of `layout`, on `rows` of the design and in their order."""

    def __init__(
        self, design: Design, layout: Layout, rows: np.ndarray, weights: np.ndarray, centred: bool
    ) -> None:
        self.design, self.layout, self._rows, self._centred = design, layout, rows, centred
        self.share = weights[rows] / weights.sum()
        spread = np.sqrt(design.variances(self._on_all_rows(self.share[None]), centred)[0])
        self.scale = 1 / np.where(spread > 0, spread, np.inf)
        self.widths = self.totals(self.scale > 0)
        self._fetched: dict[int, np.ndarray] = {}

    def __getitem__(self, feature: int) -> np.ndarray:
        """(columns, rows)."""
        self.fetch([feature])
        return self._fetched[feature]

    def fetch(self, features: Sequence[int]) -> None:
        """Read as many of these as memory allows in one go, since each read may visit all of X."""
        if not (absent := [each for each in dict.fromkeys(features) if each not in self._fetched]):
            return
        room = self.design.column_bytes // (8 * self.design.shape[0])
        ends = np.cumsum(self.layout.sizes(np.array(absent)))
        ends = ends[: max(np.searchsorted(ends, room), 1)]
        if sum(map(len, self._fetched.values())) + ends[-1] > room:
            self._fetched.clear()
        columns = self.standardized(self.layout.columns(np.array(absent[: len(ends)])))
        self._fetched.update(zip(absent, np.split(columns, ends[:-1]), strict=False))

    def standardized(self, indices: np.ndarray) -> np.ndarray:
        if not len(indices):
            return np.empty((0, len(self._rows)))
        increasing, positions = np.unique(indices, return_inverse=True)
        columns = self.design.columns(increasing)
        columns = (columns.toarray() if isinstance(columns, sp.csr_array) else columns)[positions]
        return self._centre(columns.take(self._rows, axis=1)) * self.scale[indices, None]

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

    def factors(self) -> np.ndarray:
        """The few strong factors that many columns share, if there are any: (factors, rows).

        Effects too weak to find add up along them, and the column most like that sum would look real.
        """
        rows, columns, root = len(self._rows), np.count_nonzero(self.scale), np.sqrt(self.share)
        basis = np.random.default_rng(0).standard_normal((rows, _COMPONENTS))
        for _ in range(_POWER_STEPS):
            loadings = self.correlate(basis.T * root)
            scores = self._centre(self.design.multiply((loadings * self.scale).T)[self._rows].T)
            basis, variances, _ = np.linalg.svd((scores * root).T, full_matrices=False)
        by_chance = (1 + np.sqrt(columns / rows)) ** 2
        drops = variances[:-1] / np.maximum(variances[1:], by_chance)
        count = np.flatnonzero(drops >= np.clip(drops.max(initial=0), *_FACTOR_DROPS)).max(initial=-1) + 1
        if not count:
            return np.empty((0, rows))
        explained = np.sum(self.correlate(basis.T[:count] * root) ** 2, axis=0)
        typical = np.average(explained, weights=explained)
        is_shared = variances[:count] / typical * (1 - typical) > _OWN_VARIANCE
        return basis.T[:count][is_shared] / root

    def _centre(self, columns: np.ndarray) -> np.ndarray:
        return columns - (columns @ self.share)[:, None] if self._centred else columns

    def _on_all_rows(self, vectors: np.ndarray) -> np.ndarray:
        spread = np.zeros((len(vectors), self.design.shape[0]))
        spread[:, self._rows] = vectors
        return spread
