"""What the observed values look like, column by column. Tallies of parts merge into that of the whole."""

from dataclasses import dataclass

import numpy as np

from tacitfit._operators.entries import Cells


@dataclass(frozen=True)
class Extreme:
    """Each column's least value, and how many entries have it."""

    values: np.ndarray
    ties: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, values: np.ndarray, width: int) -> "Extreme":
        least = np.full(width, np.inf)
        np.minimum.at(least, columns, values)
        return cls(least, np.bincount(columns[values == least[columns]], minlength=width))

    def __add__(self, other: "Extreme") -> "Extreme":
        least = np.minimum(self.values, other.values)
        return Extreme(least, self.ties * (self.values == least) + other.ties * (other.values == least))

    def overall(self) -> "Extreme":
        least = self.values.min()
        return Extreme(least, self.ties[self.values == least].sum())


@dataclass(frozen=True)
class Tally:
    """`squares` sums the squared deviations from `means`. `top` is the extreme of the negated values."""

    row_counts: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    bottom: Extreme
    top: Extreme
    total_weight: float

    @classmethod
    def of(cls, cells: Cells, shape: tuple[int, int]) -> "Tally":
        height, width = shape
        columns, values = cells.columns.astype(np.intp), cells.values
        counts = np.bincount(columns, minlength=width)
        bottom, top = Extreme.of(columns, values, width), Extreme.of(columns, -values, width)
        means = np.bincount(columns, values, width) / np.maximum(counts, 1)
        # Rounding must not give a constant column a spread.
        means = np.where(bottom.values == -top.values, bottom.values, means)
        with np.errstate(over="ignore"):  # values so large are refused once the extremes are known
            squares = np.bincount(columns, np.square(values - means[columns]), width)
        row_counts = np.bincount(cells.rows, minlength=height)
        return cls(row_counts, counts, means, squares, bottom, top, float(cells.weights.sum()))

    def __add__(self, other: "Tally") -> "Tally":
        counts, gaps = self.counts + other.counts, other.means - self.means
        shares = other.counts / np.maximum(counts, 1)
        return Tally(
            self.row_counts + other.row_counts,
            counts,
            self.means + shares * gaps,
            self.squares + other.squares + self.counts * shares * gaps**2,
            self.bottom + other.bottom,
            self.top + other.top,
            self.total_weight + other.total_weight,
        )

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    @property
    def ranges(self) -> np.ndarray:
        return np.maximum(-self.top.values - self.bottom.values, 0)

    @property
    def spreads(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.counts, 1))

    @property
    def magnitudes(self) -> np.ndarray:
        return np.maximum(-np.minimum(self.top.values, self.bottom.values), 0)

    @property
    def mean_weight(self) -> float:
        return self.total_weight / self.count

    @property
    def mean(self) -> float:
        mean = np.average(self.means, weights=self.counts)
        return float(np.clip(mean, self.bottom.values.min(), -self.top.values.min()))
