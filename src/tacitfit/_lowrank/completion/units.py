"""Bringing a matrix's values to unit size, column by column where their units differ."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tacitfit._lowrank.completion.tally import Tally
from tacitfit._lowrank.flow.model import Model, Pair
from tacitfit._operators.entries import Cells

Choice = bool | Literal["auto"]

# A column whose range is within this factor of the typical range is taken to share its unit.
_ALIKE = 4.0
# Squares of values outside this range overflow or vanish.
_LARGEST_VALUE = 1e150


@dataclass(frozen=True)
class MatrixUnits:
    """Cell (i, j) is `centres[j] + unit * scales[j] * row_scales[i] * z`, and the flow fits z."""

    centres: np.ndarray
    scales: np.ndarray
    unit: float
    mean_weight: float
    by_column: bool
    """Whether each column has a centre and a range of its own."""
    row_scales: np.ndarray | None = None

    def reduced(self, cells: Cells) -> Cells:
        values = in_unit_size(cells, self.centres, self.unit * self.scales)
        if self.row_scales is not None:
            values /= self.row_scales[cells.rows]
        weights = cells.weights / self.mean_weight
        return Cells(cells.rows, cells.columns, values.astype(np.float32), weights.astype(np.float32))

    def restored(self, cells: Cells) -> np.ndarray:
        """The values of reduced cells, in the data's units."""
        scales = self.unit * self.scales[cells.columns]
        if self.row_scales is not None:
            scales *= self.row_scales[cells.rows]
        return self.centres[cells.columns] + scales * cells.values

    def stacked(self, model: Model) -> Pair:
        """The model's stacked factors, with the rows' scales applied."""
        left, right = model.stacked()
        return left if self.row_scales is None else (left * self.row_scales[:, None]).astype(
            left.dtype
        ), right


def in_unit_size(cells: Cells, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A column of scale zero is constant, and becomes zero."""
    return (cells.values - centres[cells.columns]) / np.where(scales > 0, scales, np.inf)[cells.columns]


def choose_units(tally: Tally, *, centre: bool, standardize: Choice) -> MatrixUnits:
    """By default, standardize a table of samples by unlike variables, and otherwise only tame odd columns.

    Standardizing columns that do share a unit, such as a sensor's readings, can double the error.
    """
    height, width = len(tally.row_counts), len(tally.counts)
    centres, scales = np.full(width, tally.mean), np.ones(width)
    if standardize == "auto":
        centres, scales = _tamed(tally)
        is_samples = height > width and tally.count > 0.25 * height * width
        standardize = bool(is_samples and ((scales != 1).any() or _centres_differ(tally)))
    if standardize:
        centres = np.where(tally.counts > 0, tally.means, tally.mean)
        # The range keeps a rare spike, in a column that is otherwise flat, from becoming a huge value.
        scales = np.maximum(tally.spreads, tally.ranges / 6)
    if not centre:
        centres, scales = np.zeros(width), np.hypot(scales, centres) if standardize else scales
    squares = tally.squares + tally.counts * (tally.means - centres) ** 2
    unit = float(np.sqrt(np.sum(squares[scales > 0] / scales[scales > 0] ** 2) / tally.count))
    return MatrixUnits(centres, scales, unit or 1.0, tally.mean_weight, standardize)


def check_size(name: str, largest: float) -> None:
    if largest > _LARGEST_VALUE or 0 < largest < 1 / _LARGEST_VALUE:
        raise ValueError(
            f"The largest magnitude in {name} is {largest:g}; rescale it to within 1e-150 to 1e150."
        )


def _tamed(tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """The common centre and a scale of 1, changed only by enough to bring each column near the others."""
    ranges, varies = tally.ranges, tally.ranges > 0
    if not varies.any():
        return np.full(len(ranges), tally.mean), np.ones(len(ranges))
    typical = _median(ranges[varies], tally.counts[varies])
    ratios = np.where(varies, ranges / typical, 1)
    # A few values can lie close together by chance.
    least = np.minimum(1 / _ALIKE, 1e-4 ** (1 / np.maximum(tally.counts - 1, 1)))
    scales = ratios / np.clip(ratios, least, _ALIKE)
    middle, reach = _median(tally.means, tally.counts), _ALIKE * typical * scales
    centres = np.clip(middle, tally.means - reach, tally.means + reach)
    return np.where(tally.counts > 0, centres, middle), scales


def _centres_differ(tally: Tally) -> bool:
    """Whether the columns' means are further apart than the values within a column."""
    return bool(tally.counts @ (tally.means - tally.mean) ** 2 > tally.squares.sum())


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
