"""A table's columns and pairs as a binned design, whose groups are the parts of each term."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._estimators.sparse.training_range import dense_columns
from tacitfit._features.curves.axes import Axis, axes_of
from tacitfit._features.curves.bases import Basis, Part, main_basis, pair_basis, side_basis
from tacitfit._features.curves.screening import ColumnTests, column_tests
from tacitfit._features.gaps import Encoded
from tacitfit._operators.binned_design import MOST_CELLS, BinnedDesign, Bins
from tacitfit._operators.binned_tables import interpolate
from tacitfit._operators.dense_design import slices
from tacitfit._sparse.path.linearly_implicit import Groups

KNOTS, _PAIR_KNOTS = 48, 16
"""Twice as many of either predict no better, and take longer."""
_CELLS_AT_A_TIME = 2**21
MOST_PAIR_LEVELS = 64
"""A pair has a cell for each level and knot, and with more levels most cells would have no rows."""
_LEVELS = {Part.LINE: 0.5, Part.MISSING: 0.5, Part.SMOOTH: 0.02, Part.ROUGH: 0.02, Part.PAIR: 1.0}
"""The p-values at which parts enter. A needless line costs little, but a needless bend misleads."""

Key = tuple[int, ...]
"""A term, as the numbers of its axes: one, two, or none for the intercept."""


class Side(NamedTuple):
    axis: Axis
    bins: Bins
    basis: np.ndarray


class Block(NamedTuple):
    axes: tuple[Axis, ...]
    bins: tuple[Bins, ...]
    basis: Basis


class Expansion:
    """It bins each axis when a term first needs it, and only once."""

    def __init__(self, prepared: Prepared) -> None:
        assert prepared.curves is not None
        response, self._workers = prepared.response, prepared.design.workers
        self.rows, self.share = (
            Encoded(prepared.design, prepared.gaps),
            response.weights / response.weights.sum(),
        )
        self.axes = list(axes_of(prepared.encoder, self.rows, self.share, prepared.curves.may_bend))
        self.features = np.array([axis.features[0] for axis in self.axes])
        self.is_kept = np.isin(self.features, prepared.layout.kept)
        self._priority = (
            np.ones(len(self.axes)) if prepared.priority is None else prepared.priority[self.features]
        )
        self.is_open = (self._priority > 0) & ~self.is_kept
        """A mask of the axes that the flow may choose."""
        one = np.full(1, float(response.intercept))
        intercept = Block((), (Bins(np.zeros(len(self.share)), 1, False),), Basis(one, one, np.zeros(1, int)))
        self._blocks: dict[Key, Block] = {(): intercept}
        self._sides: dict[int, Side] = {}

    def tests(self, numbers: np.ndarray, residuals: np.ndarray) -> ColumnTests:
        """Test some axes' features against residuals (folds, outputs, rows), with no expansion."""
        (folds, outputs, rows), used = residuals.shape, np.flatnonzero(self.share)
        vectors, parts = residuals.reshape(-1, rows)[:, used], []
        features, order = np.unique(self.features[numbers], return_inverse=True)
        for some in slices(len(features), _CELLS_AT_A_TIME // rows + 1):
            parts.append(column_tests(dense_columns(self.rows.matrix, features[some]).T[:, used], vectors))
        joined = np.concatenate(parts, axis=2)[:, :, order]
        return ColumnTests(*joined.reshape(3, folds, outputs, -1).sum(axis=2))

    def binned(self, number: int, knots: int) -> tuple[Axis, Bins]:
        axis, places = self.axes[number].learned(self.rows, self.share, knots)
        if axis.size > MOST_CELLS:
            raise ValueError(
                f"{axis.name!r} has {axis.size:,} levels, and curves take at most {MOST_CELLS:,}."
            )
        return axis, Bins(places, axis.size + axis.has_missing, axis.knots is not None)

    def side(self, number: int, effect: np.ndarray | None = None) -> Side:
        """Return an axis as its pairs see it. The first call may give its own `effect` (cells, outputs)."""
        if number not in self._sides:
            axis, bins = self.binned(number, _PAIR_KNOTS)
            if axis.size > MOST_PAIR_LEVELS:
                raise ValueError(
                    f"interactions names {axis.name!r}, which has {axis.size:,} levels. "
                    f"A pair takes at most {MOST_PAIR_LEVELS}, so merge the rare ones."
                )
            if effect is not None and axis.knots is not None:
                effect = interpolate(effect, [self.block((number,)).axes[0].between_knots(axis.knots)])
            self._sides[number] = Side(axis, bins, side_basis(axis, effect))
        return self._sides[number]

    def block(self, key: Key) -> Block:
        if key not in self._blocks:
            if len(key) == 1:
                axis, bins = self.binned(key[0], KNOTS)
                block = Block((axis,), (bins,), main_basis(axis, self.is_kept[key[0]]))
            else:
                axes, both_bins, sides = zip(*map(self.side, key), strict=True)
                block = Block(axes, both_bins, pair_basis(axes, sides))
            scale, (values, variances, parts) = self._priority[list(key)].min(), block.basis
            self._blocks[key] = block._replace(basis=Basis(scale * values, scale**2 * variances, parts))
        return self._blocks[key]

    def design(self, is_allowed: dict[Key, np.ndarray]) -> tuple[BinnedDesign, Groups]:
        """Return the columns of some terms, each of which has a mask of the folds in which it may enter."""
        blocks, sizes = list(map(self.block, is_allowed)), np.array(list(map(len, is_allowed)))
        is_free = (sizes < 2) & [self.is_kept[list(key)].all() for key in is_allowed]
        bases, variances, parts = zip(*(block.basis for block in blocks), strict=True)
        terms, labels = np.repeat(np.arange(len(blocks)), list(map(len, parts))), np.concatenate(parts)
        starts = np.flatnonzero(np.diff(terms, prepend=-1) | np.diff(labels, prepend=-1))
        levels = np.array([_LEVELS[part] for part in Part])[labels[starts]]
        levels = levels * np.array(list(is_allowed.values())).T[:, terms[starts]]
        groups = Groups(
            starts,
            terms[starts],
            np.where(is_free[terms[starts]], np.inf, levels),
            (sizes == 1) & ~is_free,
            max(int(np.count_nonzero(self.is_open)), 1),
            np.concatenate(variances),
            self._to_features(blocks),
        )
        bins = [block.bins for block in blocks]
        return BinnedDesign(bins, bases, self.share, sizes[terms] > 0, self._workers), groups

    def _to_features(self, blocks: list[Block]) -> sp.csr_array:
        """Return the map from derived weights to level differences, and to each curve's overall slope."""
        entries, start = [np.empty((3, 0))], 0
        for axes, _, (values, _, parts) in blocks:
            columns = np.arange(start, start := start + len(parts))
            if len(axes) == 1 and axes[0].kind == "levels":
                features, reference = np.arange(*axes[0].features), np.ones(len(parts) - 1)
                entries.append(np.array([values[1:], features, columns[1:]]))
                entries.append(np.array([-values[0] * reference, features, columns[0] * reference]))
            elif len(axes) == 1 and not axes[0].is_cycle:
                entries.append(np.array([axes[0].slopes(values), 0 * columns + axes[0].features[0], columns]))
        values, *places = np.hstack(entries)
        return sp.csr_array((values, np.array(places, int)), (self.rows.matrix.shape[1], start))
