"""A completed matrix in the data's units, held as factors."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.completion.units import MatrixUnits
from tacitfit._lowrank.flow.model import Model, Pair
from tacitfit._lowrank.flow.products import cell_products
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._lowrank.predict.normal import NormalRows, Scale
from tacitfit._storage.records import storable

_KNOWN = slice(-1)


@storable
@dataclass(frozen=True)
class Completed:
    """Cell (i, j) is `centres[j] + scales[j] * left[i] @ right[j]`, kept between `lows[j]` and `highs[j]`.

    The factors' last two columns hold the offsets. Every array ends with an item for an unknown id,
    which is where an index of -1 points.
    """

    left: np.ndarray
    right: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, model: Model, units: MatrixUnits, bounds: Pair) -> "Completed":
        left, right = (
            np.vstack([factor, np.zeros(factor.shape[1], factor.dtype)]) for factor in units.stacked(model)
        )
        left[-1, -2:], right[-1, -2:] = (model.offsets[0].mean(), 1), (1, model.offsets[1].mean())
        columns = units.centres, units.unit * units.scales, *bounds
        unknown = np.median(columns[0]), np.median(columns[1]), bounds[0].min(), bounds[1].max()
        return cls(left, right, *map(np.append, columns, unknown))

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.clipped(self.unclipped(rows, columns), columns)

    def clipped(self, values: np.ndarray, columns: np.ndarray | slice = _KNOWN) -> np.ndarray:
        """By default `values` are whole rows."""
        return np.clip(values, self.lows[columns], self.highs[columns])

    def whole(self) -> np.ndarray:
        products = self.left[_KNOWN] @ self.right[_KNOWN].T
        return self.clipped(self.centres[_KNOWN] + self.scales[_KNOWN] * products)

    def normal_rows(self, has_entries: np.ndarray, time: float) -> NormalRows:
        """Model a new row as one like the fitted rows that `has_entries` marks, with noise of `1 / time`."""
        scale = Scale(np.zeros(len(self.right) - 1, bool), self.centres[_KNOWN], self.scales[_KNOWN])
        return NormalRows(scale, FoldIn.like(self.left[has_entries], self.right[_KNOWN], time))

    def unclipped(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        products = cell_products(self.left, self.right, rows.astype(np.intp), columns.astype(np.intp))
        return self.centres[columns] + self.scales[columns] * products

    def low_rank_part(self) -> Pair:
        """Return U and V in the data's units, without the offsets."""
        root = np.sqrt(self.scales[-1:]) if self.scales[-1] > 0 else np.ones(1)
        return self.left[:-1, :-2] * root, self.right[:-1, :-2] * (self.scales[:-1, None] / root)


def factors_in_units(model: Model, units: MatrixUnits) -> Pair:
    """Return factors whose product is the whole matrix, offsets included."""
    left, right = units.stacked(model)
    right = right * (units.unit * units.scales)[:, None]
    right[:, -1] += units.centres
    return left, right
