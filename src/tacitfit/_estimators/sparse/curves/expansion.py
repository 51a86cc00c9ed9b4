"""A table's columns and pairs as a binned design, whose groups are the parts of each term."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.curves.axes import Axis, axes_of
from tacitfit._features.curves.bases import Basis, Part, main_basis, pair_basis, side_basis
from tacitfit._features.gaps import Encoded
from tacitfit._operators.binned_design import MOST_CELLS, BinnedDesign, Bins
from tacitfit._operators.binned_tables import interpolate
from tacitfit._sparse.path.linearly_implicit import Groups

KNOTS, _PAIR_KNOTS = 48, 16
MOST_PAIR_LEVELS = 64
"""A pair has a cell for each level and knot, and with more levels most cells would have no rows."""
_LEVELS = {Part.LINE: 0.5, Part.MISSING: 0.25, Part.SMOOTH: 0.02, Part.ROUGH: 0.02, Part.PAIR: 1.0}
"""The p-values at which parts enter. A needless line costs little, but a needless bend misleads."""

Key = tuple[int, ...]
"""A term, as the numbers of its one or two axes."""


class Side(NamedTuple):
    axis: Axis
    bins: Bins
    basis: np.ndarray


class Block(NamedTuple):
    axes: tuple[Axis, ...]
    bins: list[Bins]
    basis: Basis


class Expansion:
    """It bins each axis when a term first needs it, and only once."""

    def __init__(self, prepared: Prepared, may_bend: np.ndarray) -> None:
        self._prepared, self.rows = prepared, Encoded(prepared.design, prepared.gaps)
        self.share = prepared.response.weights / prepared.response.weights.sum()
        self.axes = list(axes_of(prepared.encoder, self.rows, self.share, may_bend))
        self.features = np.array([axis.features[0] for axis in self.axes])
        self.is_kept = np.isin(self.features, prepared.layout.kept)
        self.priority = (
            np.ones(len(self.axes)) if prepared.priority is None else prepared.priority[self.features]
        )
        self._blocks: dict[Key, Block] = {}
        self.effects: dict[int, np.ndarray] = {}
        """Each axis' fitted values (cells, outputs), once there are some."""
        self.side = cache(self._side)

    def block(self, key: Key) -> Block:
        if key not in self._blocks:
            if len(key) == 1:
                axis, bins = self.binned(key[0], KNOTS)
                block = Block((axis,), [bins], main_basis(axis, self.is_kept[key[0]]))
            else:
                axes, all_bins, sides = zip(*map(self.side, key), strict=True)
                block = Block(axes, list(all_bins), pair_basis(axes, sides))
            scale, (values, variances, parts) = self.priority[list(key)].min(), block.basis
            self._blocks[key] = block._replace(basis=Basis(scale * values, scale**2 * variances, parts))
        return self._blocks[key]

    def binned(self, number: int, knots: int) -> tuple[Axis, Bins]:
        axis, places = self.axes[number].learned(self.rows, self.share, knots)
        if axis.size > MOST_CELLS:
            raise ValueError(
                f"{axis.name!r} has {axis.size:,} levels, and curves take at most {MOST_CELLS:,}."
            )
        return axis, Bins.of(places, axis.size + axis.has_missing, axis.knots is not None)

    def _side(self, number: int) -> Side:
        axis, bins = self.binned(number, _PAIR_KNOTS)
        if axis.size > MOST_PAIR_LEVELS:
            raise ValueError(
                f"interactions names {axis.name!r}, which has {axis.size:,} levels. "
                f"A pair takes at most {MOST_PAIR_LEVELS}, so merge the rare ones."
            )
        if (effect := self.effects.get(number)) is not None:
            fine = self.block((number,)).axes[0]
            effect = (
                effect[: axis.size]
                if axis.knots is None
                else interpolate(effect, [np.interp(axis.knots, fine.knots, np.arange(fine.size))])
            )
        return Side(axis, bins, side_basis(axis, effect))

    def design(self, keys: Sequence[Key], is_allowed: np.ndarray) -> tuple[BinnedDesign, Groups]:
        """Return the terms' columns, and last the intercept's. `is_allowed` is a mask (folds, terms)."""
        blocks, is_free = (
            list(map(self.block, keys)),
            [len(key) == 1 and self.is_kept[key[0]] for key in keys],
        )
        is_searched = [len(key) == 1 and not self.is_kept[key[0]] for key in keys]
        one = np.full(1, float(self._prepared.response.intercept))
        blocks.append(
            Block((), [Bins.of(np.zeros(len(self.share)), 1, False)], Basis(one, one, np.zeros(1, int)))
        )
        is_free, is_searched = [*is_free, True], [*is_searched, False]
        bases, variances, parts = zip(*(block.basis for block in blocks), strict=True)
        terms, labels = np.repeat(np.arange(len(blocks)), list(map(len, parts))), np.concatenate(parts)
        starts = np.flatnonzero(np.diff(terms, prepend=-1) | np.diff(labels, prepend=-1))
        may_enter = np.pad(is_allowed, ((0, 0), (0, 1)))[:, terms[starts]]
        levels = np.array([_LEVELS[part] for part in Part])[labels[starts]] * may_enter
        groups = Groups(
            starts,
            terms[starts],
            np.where(np.array(is_free)[terms[starts]], np.inf, levels),
            np.array(is_searched),
            max(int(np.sum(~self.is_kept & (self.priority > 0))), 1),
            np.concatenate(variances),
        )
        bins, workers = [block.bins for block in blocks], self._prepared.design.workers
        return BinnedDesign(bins, bases, self.share, terms < len(keys), workers), groups
