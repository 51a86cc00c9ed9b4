"""A stepper that holds a quadratic model of the loss, on the blocks that are active or nearly so."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tacitfit._sparse.step import proximal_newton
from tacitfit._sparse.step.blocks import Blocks
from tacitfit._sparse.step.mirror_map import is_corner, radius_below
from tacitfit._sparse.step.model_step import Flow, Space
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.proximal_newton import CURRENT, STALE
from tacitfit._sparse.step.quadratic_model import QuadraticModel
from tacitfit._sparse.step.steppers import Point, Stepper, Strides

_MOST_CELLS = 2**21
"""In a fold's Hessians."""
_FACTOR_OVER_PRODUCT = 1000
"""A model's size cubed, over the cells that a product reads, at which conjugate gradients cost as much."""
_SPARE, _SPARE_ON_GRAM = 16, 64
"""Columns that a model covers in case they enter. They cost little where no rows are read."""


def _suits_a_model(objective: Objective, count: int) -> bool:
    columns, outputs = objective.columns, len(objective.predictor)
    if objective.is_gram:
        return count**2 <= _MOST_CELLS
    cells = len(columns.data) + objective.predictor.shape[1] if columns.is_sparse else columns.dense.size
    return count**2 * outputs <= _MOST_CELLS and count**3 <= _FACTOR_OVER_PRODUCT * cells


@dataclass(frozen=True)
class ProximalNewton(Stepper):
    """Nearly the same steps, each for a gradient or two, however collinear the columns are."""

    @property
    def enters_at_one(self) -> bool:
        return is_corner(self.mirror_map, self.units.large_weight)

    def __call__(self, objective: Objective, blocks: Blocks, point: Point, times: np.ndarray) -> Strides:
        if len(point.dual) == blocks.free:
            return super().__call__(objective, blocks, point, times)
        (dual, weights), outputs, flow = point[:2], len(objective.predictor), self._flow(times[-1], point)
        points, measures = np.empty((2, len(times) - 1, len(dual))), np.empty((2, len(times) - 1))
        residual_sum, space, model = np.zeros(objective.predictor.shape), Space.of(objective), point.model
        loss, done = proximal_newton.measure(objective, space, weights), 0
        state, made = STALE if model is None else CURRENT, -1
        while done < len(times) - 1:
            if model is None or state != CURRENT:
                goal = dual + (times[done + 1] - times[done]) * space.flat[0]
                # A model that was too small for this very step only grows, so that the step ends.
                columns, starts = self._cover(
                    objective, blocks, goal, weights, model if made == done else None
                )
                if not _suits_a_model(objective, len(columns)):
                    break
                model, made = QuadraticModel.of(objective, blocks.free // outputs, columns, starts), done
            arrays = times, dual, weights, points, measures, residual_sum
            done, state, loss = proximal_newton.advance(
                objective, model, flow, space.sized(model), blocks, done, loss, *arrays
            )
        losses, curvatures = measures[:, :done].tolist()
        negligible = np.array(list(map(self.units.negligible, times[1:].tolist(), losses, curvatures)))
        if done == len(times) - 1:
            end = Point(
                dual,
                weights,
                losses[-1],
                curvatures[-1],
                model=model if state == CURRENT else None,
                is_mapped=False,
            )
            return Strides(end, points, measures[0], negligible, residual_sum)
        if made >= 0 or not point.is_mapped:
            self._remap(blocks, dual, weights)
        rest = super().__call__(objective, blocks, point, times[done:])
        points[:, done:], measures[0, done:] = rest.points, rest.losses
        negligible = np.append(negligible, rest.negligible)
        return Strides(rest.end, points, measures[0], negligible, residual_sum + rest.residual_sum)

    def _remap(self, blocks: Blocks, dual: np.ndarray, weights: np.ndarray) -> None:
        """Give each active block the dual of its weights. From past the pole, Newton's method would fail."""
        for begin, end in pairwise(blocks.starts[blocks.free :]):
            if length := float(np.linalg.norm(weights[begin:end])):
                radius = radius_below(self.mirror_map, length)
                dual[begin:end] = weights[begin:end] * (radius * math.sqrt(end - begin) / length)

    def _flow(self, time: float, point: Point) -> Flow:
        mirror_map, negligible, corner = self.mirror_map, self.negligible(time, point), self.enters_at_one
        least, entry = (1.0 if corner else radius_below(mirror_map, negligible / part) for part in (30, 3))
        return Flow(mirror_map, corner, least, entry, self.units.gradient)

    def _cover(
        self,
        objective: Objective,
        blocks: Blocks,
        goal: np.ndarray,
        weights: np.ndarray,
        last: QuadraticModel | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a model's columns and starts: the active blocks, the `last` model's, and the next due."""
        outputs, firsts = len(objective.predictor), blocks.starts[blocks.free : -1]
        starts, free = (blocks.starts[blocks.free :] - blocks.free) // outputs, blocks.free // outputs
        spare, count = _SPARE_ON_GRAM if objective.is_gram else _SPARE, starts[-1]
        if count > 2 * spare:
            sizes, is_in = starts[1:] - starts[:-1], np.logical_or.reduceat(weights, firsts)
            if last is not None:
                is_in[firsts.searchsorted(last.columns[last.starts[:-1]] * outputs)] = True
            radii = goal[firsts] if self.mirror_map.positive else np.add.reduceat(goal * goal, firsts) / sizes
            (others,) = (~is_in).nonzero()
            others = others[np.argsort(-radii[others])]
            room = sizes[others].cumsum().searchsorted(spare + sizes @ is_in // 3)
            bar = radii[others[: room + 1]].min(initial=np.inf)
            is_in |= radii >= min(bar * (1 - 1e-7), bar * (1 + 1e-7))  # duplicates join together
            return free + is_in.repeat(sizes).nonzero()[0], np.append(0, sizes[is_in].cumsum())
        return np.arange(free, free + count), starts
