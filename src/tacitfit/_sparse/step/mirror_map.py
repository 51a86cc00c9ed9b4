"""The mirror map from a dual value to its weight: the closed form of the flow of u and v.

Along the flow, u^N (`grown`) rises with the dual radius r and v^N (`shrunk`) falls:

    depth 2:    start * exp(+-rate * r)
    depth N:    start * (1 -+ r) ** -power,    power = N / (N - 2)

The weight is their difference. The non-negative model has no v, and its radius has a sign.
"""

import math
from typing import NamedTuple

from tacitfit._compiling import lean_inner, lean_kernel


class MirrorMap(NamedTuple):
    start: float
    power: float  # 0 stands for depth 2
    rate: float
    positive: bool


NO_MIRROR_MAP = MirrorMap(1.0, 0.0, 1.0, False)
"""Stands in where none is used."""


def make_mirror_map(depth: int, start: float, unit: float, positive: bool) -> MirrorMap:
    """The mirror map on which a weight reaches the size `unit` at a radius near 1."""
    power = 0.0 if depth == 2 else depth / (depth - 2)
    return MirrorMap(float(start), power, max(1.0, math.log(unit / start)), bool(positive))


def is_corner(mirror_map: MirrorMap, unit: float) -> bool:
    """Whether every weight over a thousandth of `unit` has a radius within a thousandth of 1."""
    return mirror_map.power > 0 and (mirror_map.start / (1e-3 * unit)) ** (1 / mirror_map.power) < 1e-3


def clock_speed(mirror_map: MirrorMap, depth: int, start: float) -> float:
    """The engine's time per unit of the paper's, on a problem where one weight starts at `start`."""
    return 8 / mirror_map.rate if depth == 2 else 2 * depth * (depth - 2) * start ** (1 - 2 / depth)


@lean_inner
def _raised(base: float, power: float) -> float:
    return base * base * base if power == 3.0 else base**power


@lean_inner
def shrunk_at(mirror_map: MirrorMap, radius: float) -> float:
    if mirror_map.positive:
        return 0.0
    if mirror_map.power == 0.0:
        return mirror_map.start * math.exp(-mirror_map.rate * radius)
    return mirror_map.start / _raised(1 + radius, mirror_map.power)


@lean_inner
def radius_of(mirror_map: MirrorMap, grown: float) -> float:
    if mirror_map.power == 0.0:
        return math.log(grown / mirror_map.start) / mirror_map.rate
    return 1 - (mirror_map.start / grown) ** (1 / mirror_map.power)


@lean_kernel
def radius_below(mirror_map: MirrorMap, weight: float) -> float:
    """A radius up to which weights stay under `weight`; tight once it is well above the start."""
    if mirror_map.positive:
        return radius_of(mirror_map, weight)
    if mirror_map.power == 0.0:
        return math.asinh(weight / (2 * mirror_map.start)) / mirror_map.rate
    return -math.expm1(-math.log1p(weight / (2 * mirror_map.start)) / mirror_map.power)


@lean_inner
def _gap(mirror_map: MirrorMap, radius: float, grown: float) -> float:
    """1 - radius. From a tiny start the radius rounds to 1, and only the weight still knows the gap."""
    return 1 - radius if radius < 1 - 1e-7 else (mirror_map.start / grown) ** (1 / mirror_map.power)


@lean_inner
def growth_slope(mirror_map: MirrorMap, radius: float, grown: float) -> float:
    return (
        mirror_map.rate * grown
        if mirror_map.power == 0.0
        else mirror_map.power * grown / _gap(mirror_map, radius, grown)
    )


@lean_inner
def shrink_slope(mirror_map: MirrorMap, radius: float, shrunk: float) -> float:
    if mirror_map.positive:
        return 0.0
    return mirror_map.rate * shrunk if mirror_map.power == 0.0 else mirror_map.power * shrunk / (1 + radius)


@lean_inner
def from_grown(mirror_map: MirrorMap, radius: float, grown: float) -> tuple[float, float]:
    """The weight, and its integral over the radius."""
    shrunk = shrunk_at(mirror_map, radius)
    if mirror_map.power == 0.0:
        return grown - shrunk, (
            grown + shrunk - (0 if mirror_map.positive else 2 * mirror_map.start)
        ) / mirror_map.rate
    return grown - shrunk, (grown * _gap(mirror_map, radius, grown) + shrunk * (1 + radius)) / (
        mirror_map.power - 1
    )


@lean_inner
def from_radius(mirror_map: MirrorMap, radius: float) -> tuple[float, float]:
    """As `from_grown`, for a radius short of the pole at 1."""
    if mirror_map.power != 0.0:
        return from_grown(mirror_map, radius, mirror_map.start / _raised(1 - radius, mirror_map.power))
    if mirror_map.positive:
        return from_grown(mirror_map, radius, mirror_map.start * math.exp(mirror_map.rate * radius))
    excess = math.expm1(mirror_map.rate * radius)  # keeps its digits when the start is huge
    scale = mirror_map.start * excess / (excess + 1)
    return scale * (excess + 2), scale * excess / mirror_map.rate


@lean_inner
def knee(mirror_map: MirrorMap, stiffness: float) -> float:
    """The value of `grown` past which a weight holds its own dual back: stiffness * slope = 1."""
    if mirror_map.power == 0.0:
        grown = 1 / (stiffness * mirror_map.rate)
    else:
        grown = mirror_map.start * (stiffness * mirror_map.power * mirror_map.start) ** (
            -mirror_map.power / (mirror_map.power + 1)
        )
    # Near zero the signed mirror map is straight, so however stiff it is, it has no knee there.
    return grown if mirror_map.positive else max(grown, 2 * mirror_map.start)


@lean_inner
def tangent_at(
    mirror_map: MirrorMap, stiffness: float, goal: float, least: float
) -> tuple[float, float, float]:
    """Solve radius + stiffness * weight = goal, and return the radius, its weight and their slope.

    The radius is kept from falling under `least`. Newton's method comes down to it without overshooting.
    """
    radius = max(min(goal, radius_of(mirror_map, max(goal, 0.0) / stiffness + mirror_map.start)), least)
    radius = min(radius, 1 - 1e-12) if mirror_map.power else radius
    while True:
        weight, shrunk = from_radius(mirror_map, radius)[0], shrunk_at(mirror_map, radius)
        slope = growth_slope(mirror_map, radius, weight + shrunk) + shrink_slope(mirror_map, radius, shrunk)
        lower = max(radius - (radius + stiffness * weight - goal) / (1 + stiffness * slope), least)
        if not (radius - lower) * slope > 1e-2 * weight:
            return radius, weight, slope
        radius = lower
