"""The link from a dual value to its weight: the closed form of the flow of u and v.

Along the flow, u^N (`grown`) rises with the dual radius r and v^N (`mirror`) falls:

    depth 2:    start * exp(+-rate * r)
    depth N:    start * (1 -+ r) ** -power,    power = N / (N - 2)

The weight is their difference. The non-negative model has no mirror, and its radius has a sign.
"""

import math
from typing import NamedTuple

from tacitfit._compiling import lean_inner, lean_kernel


class Link(NamedTuple):
    start: float
    power: float  # 0 stands for depth 2
    rate: float
    positive: bool


def make_link(depth: int, start: float, unit: float, positive: bool) -> Link:
    """The link on which a weight reaches the size `unit` at a radius near 1."""
    power = 0.0 if depth == 2 else depth / (depth - 2)
    return Link(float(start), power, max(1.0, math.log(unit / start)), bool(positive))


def is_corner(link: Link, unit: float) -> bool:
    """Whether every weight over a thousandth of `unit` has a radius within a thousandth of 1."""
    return link.power > 0 and (link.start / (1e-3 * unit)) ** (1 / link.power) < 1e-3


def clock_speed(link: Link, depth: int, start: float) -> float:
    """The engine's time per unit of the paper's, on a problem where one weight starts at `start`."""
    return 8 / link.rate if depth == 2 else 2 * depth * (depth - 2) * start ** (1 - 2 / depth)


@lean_inner
def _raised(base: float, power: float) -> float:
    return base * base * base if power == 3.0 else base**power


@lean_inner
def mirror_at(link: Link, radius: float) -> float:
    if link.positive:
        return 0.0
    if link.power == 0.0:
        return link.start * math.exp(-link.rate * radius)
    return link.start / _raised(1 + radius, link.power)


@lean_inner
def radius_of(link: Link, grown: float) -> float:
    if link.power == 0.0:
        return math.log(grown / link.start) / link.rate
    return 1 - (link.start / grown) ** (1 / link.power)


@lean_kernel
def radius_below(link: Link, weight: float) -> float:
    """A radius up to which weights stay under `weight`; tight once it is well above the start."""
    if link.positive:
        return radius_of(link, weight)
    if link.power == 0.0:
        return math.asinh(weight / (2 * link.start)) / link.rate
    return -math.expm1(-math.log1p(weight / (2 * link.start)) / link.power)


@lean_inner
def _gap(link: Link, radius: float, grown: float) -> float:
    """1 - radius. From a tiny start the radius rounds to 1, and only the weight still knows the gap."""
    return 1 - radius if radius < 1 - 1e-7 else (link.start / grown) ** (1 / link.power)


@lean_inner
def growth_slope(link: Link, radius: float, grown: float) -> float:
    return link.rate * grown if link.power == 0.0 else link.power * grown / _gap(link, radius, grown)


@lean_inner
def mirror_slope(link: Link, radius: float, mirror: float) -> float:
    if link.positive:
        return 0.0
    return link.rate * mirror if link.power == 0.0 else link.power * mirror / (1 + radius)


@lean_inner
def from_grown(link: Link, radius: float, grown: float) -> tuple[float, float]:
    """The weight, and its integral over the radius."""
    mirror = mirror_at(link, radius)
    if link.power == 0.0:
        return grown - mirror, (grown + mirror - (0 if link.positive else 2 * link.start)) / link.rate
    return grown - mirror, (grown * _gap(link, radius, grown) + mirror * (1 + radius)) / (link.power - 1)


@lean_inner
def from_radius(link: Link, radius: float) -> tuple[float, float]:
    """As `from_grown`, for a radius short of the pole at 1."""
    if link.power != 0.0:
        return from_grown(link, radius, link.start / _raised(1 - radius, link.power))
    if link.positive:
        return from_grown(link, radius, link.start * math.exp(link.rate * radius))
    excess = math.expm1(link.rate * radius)  # keeps its digits when the start is huge
    scale = link.start * excess / (excess + 1)
    return scale * (excess + 2), scale * excess / link.rate


@lean_inner
def knee(link: Link, stiffness: float) -> float:
    """The value of `grown` past which a weight holds its own dual back: stiffness * slope = 1."""
    if link.power == 0.0:
        grown = 1 / (stiffness * link.rate)
    else:
        grown = link.start * (stiffness * link.power * link.start) ** (-link.power / (link.power + 1))
    # Near zero the signed link is straight, so however stiff it is, it has no knee there.
    return grown if link.positive else max(grown, 2 * link.start)
