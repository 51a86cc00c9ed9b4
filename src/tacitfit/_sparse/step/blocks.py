"""The mirror map applied to a working set.

A block is a run of weights that enter together: one column, or a group, times the outputs. Its radius is
the length of its dual over the root of its size, and its weights lie along its dual. The first
blocks are single free weights (intercepts and kept columns), which have no mirror map and a dual of zero.
"""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import inner, lean_inner, lean_kernel
from tacitfit._sparse.step.mirror_map import (
    MirrorMap,
    from_grown,
    from_radius,
    growth_slope,
    radius_of,
    shrink_slope,
    shrunk_at,
)
from tacitfit._sparse.step.vectors import dot


class Blocks(NamedTuple):
    starts: np.ndarray
    """Block b is weights[starts[b]:starts[b + 1]]."""
    free: int


class Tangent(NamedTuple):
    """The mirror map's derivative at a point. All but `direction` hold one value per block."""

    direction: np.ndarray
    radius: np.ndarray
    grown: np.ndarray
    along: np.ndarray
    """Weight gained per unit of dual along the block's direction: infinite if free, 0 if inactive."""
    across: np.ndarray


class Limits(NamedTuple):
    """What shapes the moves within one time step."""

    stiffness: np.ndarray
    """Per block: the step times the loss's curvature."""
    knee: np.ndarray
    knee_radius: np.ndarray
    inactive_radius: float
    """Below this a block's weights are too small to matter, and are held at zero."""


@lean_inner
def radius_in(mirror_map: MirrorMap, dual: np.ndarray, begin: int, end: int) -> float:
    if end - begin > 1:
        return math.sqrt(dot(dual, dual, begin, end) / (end - begin))
    return dual[begin] if mirror_map.positive else abs(dual[begin])


@lean_inner
def length_in(values: np.ndarray, begin: int, end: int) -> float:
    return abs(values[begin]) if end - begin == 1 else math.sqrt(dot(values, values, begin, end))


@lean_kernel
def hold_back(
    mirror_map: MirrorMap, blocks: Blocks, dual: np.ndarray, weights: np.ndarray, most: float
) -> None:
    """Cut the radius of each block that has no weight to `most`."""
    starts = blocks.starts
    for b in range(blocks.free, len(starts) - 1):
        begin, end = starts[b], starts[b + 1]
        radius = radius_in(mirror_map, dual, begin, end)
        if radius > most and length_in(weights, begin, end) == 0:
            for e in range(begin, end):
                dual[e] *= most / radius


@inner
def linearize(
    mirror_map: MirrorMap, blocks: Blocks, limits: Limits, dual: np.ndarray, weights: np.ndarray
) -> Tangent:
    starts, count = blocks.starts, len(blocks.starts) - 1
    direction = np.ones(len(dual))
    radii, grown, along, across = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    for b in range(blocks.free):
        along[b] = across[b] = np.inf
    for b in range(blocks.free, count):
        begin, end = starts[b], starts[b + 1]
        radius = radii[b] = radius_in(mirror_map, dual, begin, end)
        weight = length_in(weights, begin, end)
        if weight == 0 and radius < limits.inactive_radius:
            continue
        root_size, shrunk = math.sqrt(end - begin), shrunk_at(mirror_map, radius)
        grown[b] = weight + shrunk
        along[b] = (
            growth_slope(mirror_map, radius, grown[b]) + shrink_slope(mirror_map, radius, shrunk)
        ) / root_size
        across[b] = weight / (radius * root_size) if end - begin > 1 and weight > 0 else along[b]
        if not mirror_map.positive:
            for e in range(begin, end):
                direction[e] = (dual[e] / radius if radius > 0 else 1.0) / root_size
    return Tangent(direction, radii, grown, along, across)


@lean_inner
def first_to_vanish(
    mirror_map: MirrorMap, blocks: Blocks, limits: Limits, tangent: Tangent, change: np.ndarray
) -> float:
    """The share of a change of duals at which a weight past the knee first falls to nothing; at most 1."""
    starts, (directions, radii, grown, _, _), share = blocks.starts, tangent, 1.0
    for b in range(blocks.free, len(starts) - 1):
        if radii[b] > limits.knee_radius[b] and grown[b] > 2 * limits.knee[b]:
            rise = dot(directions, change, starts[b], starts[b + 1]) / math.sqrt(starts[b + 1] - starts[b])
            if rise < 0:
                share = min(share, grown[b] / (-rise * growth_slope(mirror_map, radii[b], grown[b])))
    return share


@lean_inner
def _past_the_knee(mirror_map: MirrorMap, grown: float, stiffness: float, goal: float) -> float:
    """A Newton step, from below, on radius + stiffness * grown = goal."""
    radius = radius_of(mirror_map, grown)
    shortfall = goal - radius - stiffness * grown
    return grown + max(shortfall, 0.0) / (stiffness + 1 / growth_slope(mirror_map, radius, grown))


@lean_inner
def move(
    mirror_map: MirrorMap,
    blocks: Blocks,
    limits: Limits,
    tangent: Tangent,
    base: np.ndarray,
    dual: np.ndarray,
    change: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, float]:
    """Add `change` to `dual` and write the new mapped `weights`.

    The mirror map is too steep for a Newton step to be taken as it stands, so a block past the knee takes
    its step in the weight instead. Returns the mirror map's share of the time step's objective, and the
    size of the terms that it was summed from.
    """
    starts, (stiffnesses, knees, knee_radii, inactive_radius) = blocks.starts, limits
    directions, radii, grown, along, across = tangent
    inactive_integral = from_radius(mirror_map, inactive_radius)[1]
    energy, magnitude = 0.0, 0.0
    for b in range(blocks.free, len(starts) - 1):
        begin, end = starts[b], starts[b + 1]
        for e in range(begin, end):
            dual[e] += change[e]
        aimed = radius = radius_in(mirror_map, dual, begin, end)
        if aimed < inactive_radius and aimed <= knee_radii[b]:
            for e in range(begin, end):
                weights[e] = 0.0
            energy -= math.sqrt(end - begin) * inactive_integral
            continue
        root_size = math.sqrt(end - begin)
        rise = dot(directions, change, begin, end) / root_size
        if (end - begin > 1 and along[b] <= 2 * across[b]) or (
            radii[b] + rise < 0 and not mirror_map.positive
        ):
            rise = aimed - radii[b]
        else:
            radius = radii[b] + rise  # turning must not lengthen a block whose mirror map is steep
        if radius <= knee_radii[b]:
            weight, integral = from_radius(mirror_map, radius)
        else:
            stiffness, reached = stiffnesses[b] / root_size, 0.0
            if grown[b] > 0:
                reached = max(grown[b] + growth_slope(mirror_map, radii[b], grown[b]) * rise, 0.0)
            reached = _past_the_knee(
                mirror_map, max(reached, knees[b]), stiffness, radius + stiffness * reached
            )
            radius = radius_of(mirror_map, reached)
            weight, integral = from_grown(mirror_map, radius, reached)
        for e in range(begin, end):
            unit = 1.0 if mirror_map.positive else dual[e] / aimed if aimed > 0 else 0.0
            dual[e], weights[e] = unit * radius, unit * weight / root_size
            energy += (dual[e] - base[e]) * weights[e]
        energy -= root_size * integral
        magnitude += root_size * (abs(integral) + abs(radius) * weight)
        magnitude += 0.01 * stiffnesses[b] * weight**2  # collinear weights cancel in the loss
    return energy, magnitude
