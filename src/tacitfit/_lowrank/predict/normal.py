"""A multivariate normal model of a table's rows, with its skewed columns on the log scale."""

from dataclasses import dataclass

import numpy as np

from tacitfit._lowrank.completion.units import in_unit_size
from tacitfit._lowrank.predict.axes import MOST_AXES, leading_axes
from tacitfit._lowrank.predict.fold_in import FoldIn
from tacitfit._operators.entries import Cells
from tacitfit._storage.records import storable

_FOLDS = 5
# Of a column's variance. It keeps an exact tie among columns from making the covariance singular.
_LEAST_NOISE = 1e-4
# The covariance needs no more rows than this.
_MOST_ROWS = 10_000


@storable
@dataclass(frozen=True)
class Scale:
    """A cell's standard score is its value, or its logarithm if `logged`, less `centres`, over `spreads`."""

    logged: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, logged: np.ndarray) -> "Scale":
        values = cls.unit(logged).standard(table)
        counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        centres = np.nansum(values, axis=0) / counts
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        return cls(logged, centres, varies * np.sqrt(np.nansum((values - centres) ** 2, axis=0) / counts))

    @classmethod
    def unit(cls, logged: np.ndarray) -> "Scale":
        return cls(logged, np.zeros(len(logged)), np.ones(len(logged)))

    def standard(self, table: np.ndarray) -> np.ndarray:
        """A value that has no logarithm becomes a hole, and a constant column becomes zero."""
        table = table.astype(float)
        amounts = table[:, self.logged]
        table[:, self.logged] = np.log(np.where(amounts > 0, amounts, np.nan))
        return (table - self.centres) / np.where(self.spreads > 0, self.spreads, np.inf)

    def restored(self, scores: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """By default `scores` are whole rows."""
        values = self.centres[columns] + self.spreads[columns] * scores
        return np.exp(values, out=values, where=self.logged[columns] & (values < np.log(np.finfo(float).max)))


@storable
@dataclass(frozen=True)
class NormalRows:
    """Standard scores have the mean of `fold_in`, and the covariance of its directions plus `1 / time`."""

    scale: Scale
    fold_in: FoldIn

    @classmethod
    def of(cls, scores: np.ndarray, scale: Scale, weights: np.ndarray | None = None) -> "NormalRows":
        """Fit a complete table. The variance along each principal axis is measured on held-out rows.

        That shrinks the covariance as much as the number of rows calls for, with nothing to tune.
        """
        stride = 1 + len(scores) // _MOST_ROWS
        scores = scores[::stride]
        weights = np.ones(len(scores)) if weights is None else weights[::stride]
        mean, (height, width) = weights @ scores / weights.sum(), scores.shape
        rows = (scores - mean) * np.sqrt(weights / weights.sum())[:, None]
        count, fold = min(width, MOST_AXES, max(1, height // 2)), np.arange(height) % _FOLDS
        variances = np.sum(
            [
                np.sum((rows[fold == k] @ leading_axes(rows[fold != k], count)) ** 2, axis=0)
                for k in range(_FOLDS)
            ],
            axis=0,
        )
        left = (np.sum(rows**2) - variances.sum()) / (width - count) if width > count else variances.min()
        noise = max(left, _LEAST_NOISE)
        directions = leading_axes(rows, count) * np.sqrt(np.maximum(variances - noise, 0))
        return cls(scale, FoldIn(mean, directions, 1 / noise))

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Return standard scores with each hole at its conditional mean."""
        return _conditioned(self.fold_in, scores)

    def each_from_the_others(self, row: Cells, is_used: np.ndarray) -> np.ndarray:
        """Predict each cell of one row from the used cells other than itself. No column may be logged."""
        scores = in_unit_size(row, self.scale.centres, self.scale.spreads)
        return self.scale.restored(
            self.fold_in.each_from_the_others(row.columns, scores, is_used), row.columns
        )

    def drawn(self, scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return standard scores with the holes of each row drawn together, by Matheron's rule."""
        directions, noise = self.fold_in.directions, 1 / self.fold_in.time
        free = random.standard_normal((len(scores), directions.shape[1])) @ directions.T
        free += np.sqrt(noise) * random.standard_normal(scores.shape)
        return np.where(np.isnan(scores), free + _conditioned(self.fold_in, scores - free), scores)


def _conditioned(fold_in: FoldIn, scores: np.ndarray) -> np.ndarray:
    """Each row solves a system with an unknown for each hole or, if those are many, each direction."""
    is_hole, filled = np.isnan(scores), scores.copy()
    counts, (width, rank) = np.count_nonzero(is_hole, axis=1), fold_in.directions.shape
    is_few = (counts <= min(rank, width / 2)) & (width <= MOST_AXES)
    if len(wanted := np.flatnonzero(~is_few & (counts > 0))):
        rows, columns = np.nonzero(~is_hole[wanted])
        cells = Cells(rows, columns, scores[wanted[rows], columns], np.broadcast_to(1.0, len(rows)))
        filled[wanted] = np.where(is_hole[wanted], fold_in.rows(cells, len(wanted)), scores[wanted])
    if is_few.any():
        precision = np.linalg.inv(fold_in.directions @ fold_in.directions.T + np.eye(width) / fold_in.time)
        pulls = np.where(is_hole, 0, fold_in.mean - scores) @ precision
    for count in np.unique(counts[is_few & (counts > 0)]):
        alike = np.flatnonzero(counts == count)[:, None]
        places = np.nonzero(is_hole[alike[:, 0]])[1].reshape(len(alike), count)
        moves = np.linalg.solve(precision[places[..., None], places[:, None]], pulls[alike, places, None])
        filled[alike, places] = fold_in.mean[places] + moves[..., 0]
    return filled
