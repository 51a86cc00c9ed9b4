"""A matrix held as factors and offsets."""

from dataclasses import dataclass, replace

import numpy as np

from tacitfit._lowrank.flow.products import cell_products

Pair = tuple[np.ndarray, np.ndarray]
"""One array for the rows and one for the columns."""


@dataclass(frozen=True, eq=False)
class Model:
    """Cell (i, j) is `offsets[0][i] + offsets[1][j] + factors[0][i] @ factors[1][j]`."""

    factors: Pair
    offsets: Pair

    @classmethod
    def zero(cls, shape: tuple[int, int], dtype: type) -> "Model":
        height, width = shape
        factors: Pair = np.zeros((height, 0), dtype), np.zeros((width, 0), dtype)
        return cls(factors, (np.zeros(height, dtype), np.zeros(width, dtype)))

    @property
    def width(self) -> int:
        return self.factors[0].shape[1]

    def with_factors(self, factors: list[np.ndarray]) -> "Model":
        """One factor alone stands for both, as in `U @ U.T`."""
        return replace(self, factors=(factors[0], factors[-1]))

    def with_side(self, side: int, factor: np.ndarray, offsets: np.ndarray) -> "Model":
        if side == 0:
            return Model((factor, self.factors[1]), (offsets, self.offsets[1]))
        return Model((self.factors[0], factor), (self.offsets[0], offsets))

    def product(self) -> np.ndarray:
        return self.factors[0] @ self.factors[1].T

    def stacked(self) -> Pair:
        """The factors with two more columns each, which add the offsets to their product."""
        (left, right), (rows, columns) = self.factors, self.offsets
        return np.column_stack([left, rows, np.ones_like(rows)]), np.column_stack(
            [right, np.ones_like(columns), columns]
        )

    def centred(self, observed: Pair) -> "Model":
        """The same cells, with the factors' means moved into the offsets.

        A row or column that is not `observed` becomes the average of the others.
        """
        means = [
            factor.mean(axis=0, where=used[:, None], dtype=float).astype(factor.dtype)
            for factor, used in zip(self.factors, observed, strict=True)
        ]
        model = self
        for side, used in enumerate(observed):
            offsets = self.offsets[side] + self.factors[side] @ means[1 - side] - means[0] @ means[1] / 2
            factor = (self.factors[side] - means[side]) * used[:, None]
            model = model.with_side(side, factor, np.where(used, offsets, offsets[used].mean()))
        return model

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        left, right = map(np.ascontiguousarray, self.factors)
        products = cell_products(left, right, rows.astype(np.intp), columns.astype(np.intp))
        return products + self.offsets[0][rows] + self.offsets[1][columns]
