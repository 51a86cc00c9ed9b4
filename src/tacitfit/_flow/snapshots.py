"""Compact stores for the points of a path."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True, eq=False)
class SparseRows:
    """One row of `rows` per time, holding the flattened weights."""

    rows: sp.csr_array
    shape: tuple[int, ...]

    def dense(self, index: int) -> np.ndarray:
        stored = slice(self.rows.indptr[index], self.rows.indptr[index + 1])
        weights = np.zeros(self.rows.shape[1], np.result_type(self.rows.dtype, float))
        weights[self.rows.indices[stored]] = self.rows.data[stored]
        return weights.reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Factors:
    """The matrix at each time is `lefts[k] @ rights[k].T`."""

    lefts: list[np.ndarray]
    rights: list[np.ndarray]
    singular_values: np.ndarray | None = None
    """Stands in for the factors of a path that is too large to keep them."""

    def dense(self, index: int) -> np.ndarray:
        if not self.lefts:
            raise ValueError(
                "This path was too large to keep its matrices, so only its losses and singular values are "
                "recorded. For the matrix at time t, fit again with stop=t and init_scale=model.init_scale_."
            )
        return self.lefts[index] @ self.rights[index].T

    def spectra(self) -> np.ndarray:
        """Singular values, one row per time, largest first and padded with zeros."""
        if self.singular_values is not None:
            return self.singular_values
        width = max(left.shape[1] for left in self.lefts)
        spectra = np.zeros((len(self.lefts), width))
        for spectrum, left, right in zip(spectra, self.lefts, self.rights, strict=True):
            core = np.inner(np.linalg.qr(left, mode="r"), np.linalg.qr(right, mode="r"))
            values = np.linalg.svd(core, compute_uv=False)
            spectrum[: len(values)] = values
        return spectra
