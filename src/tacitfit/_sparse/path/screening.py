"""After a pass over X: which groups outside a working set woke unseen, and which will wake next."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.step.link import Link, from_radius, radius_below

_BINS = 128


class Outlook(NamedTuple):
    """Groups, and for each the wait until it should wake (negative if it is overdue)."""

    groups: np.ndarray
    waits: np.ndarray

    def soonest(self, within: float, most: int) -> np.ndarray:
        if len(self.waits) > most:
            last = np.partition(self.waits, most)[most]
            within = min(within, last + 1e-7 * abs(last))  # duplicate columns must join together
        return self.groups[self.waits <= within]


def radii(
    layout: Layout, duals: np.ndarray, slopes: np.ndarray, scale: np.ndarray, wait: float, positive: bool
) -> np.ndarray:
    """Each group's radius now and after `wait`, from raw products (outputs, columns); -inf if constant."""
    out = np.empty((2, len(layout)))
    _radii(layout.members, layout.starts, duals, slopes, scale, wait, positive, out)
    return out


@kernel
def _radii(
    members: np.ndarray,
    starts: np.ndarray,
    duals: np.ndarray,
    slopes: np.ndarray,
    scale: np.ndarray,
    wait: float,
    positive: bool,
    out: np.ndarray,
) -> None:
    if len(duals) == 1 and len(members) == len(starts) - 1:
        for g in range(len(members)):
            j = members[g]
            now, later = duals[0, j] * scale[j], (duals[0, j] + wait * slopes[0, j]) * scale[j]
            if not positive:
                now, later = abs(now), abs(later)
            out[0, g], out[1, g] = (now, later) if scale[j] else (-np.inf, -np.inf)
        return
    for g in range(len(starts) - 1):
        now, later, varies = 0.0, 0.0, False
        for j in members[starts[g] : starts[g + 1]]:
            varies = varies or scale[j] > 0
            for k in range(len(duals)):
                now += (duals[k, j] * scale[j]) ** 2
                later += ((duals[k, j] + wait * slopes[k, j]) * scale[j]) ** 2
        size = len(duals) * (starts[g + 1] - starts[g])
        out[0, g], out[1, g] = (
            (math.sqrt(now / size), math.sqrt(later / size)) if varies else (-np.inf, -np.inf)
        )


@kernel
def waking_radius(link: Link, radii: np.ndarray, negligible: float) -> float:
    """A radius such that the weights of all groups below it have a negligible length together."""
    top = radius_below(link, negligible)
    if top <= 0:
        return -np.inf
    common = radius_below(link, negligible / math.sqrt(2 * len(radii)))
    if common <= 0:
        return -np.inf
    counts, width = np.zeros(_BINS), max(top - common, 1e-300) / _BINS
    for radius in radii:
        if common < radius < top:
            counts[min(int((radius - common) / width), _BINS - 1)] += 1
    squares = negligible**2 / 2  # at most what lies below `common`
    for b in range(_BINS):
        if counts[b]:
            squares += counts[b] * from_radius(link, common + (b + 0.5) * width)[0] ** 2
            if squares > negligible**2:
                return common + b * width
    return top


def overdue(link: Link, now: np.ndarray, negligible: float, lateness: float) -> Outlook:
    """The groups past the waking radius, if any is so far past that the steps must be redone."""
    if now.max() <= waking_radius(link, now, 3 * negligible) * (1 + lateness):
        return Outlook(np.empty(0, int), np.empty(0))
    return forecast(link, now, now, 0.0, negligible)


def forecast(link: Link, now: np.ndarray, later: np.ndarray, wait: float, negligible: float) -> Outlook:
    """The groups due within `wait`, if their radii go on rising as they do now."""
    groups, waits = np.empty(len(now), np.int64), np.empty(len(now))
    count = _list_due(link, now, later, wait, negligible, groups, waits)
    return Outlook(groups[:count].copy(), waits[:count].copy())


@kernel
def _list_due(
    link: Link,
    now: np.ndarray,
    later: np.ndarray,
    wait: float,
    negligible: float,
    groups: np.ndarray,
    waits: np.ndarray,
) -> int:
    radius, count = 0.97 * waking_radius(link, later, negligible), 0
    for g in range(len(now)):
        groups[count] = g
        count += max(now[g], later[g]) > radius
    for at, due in enumerate(groups[:count]):
        waits[at] = -now[due] if now[due] > radius else wait * (radius - now[due]) / (later[due] - now[due])
    return count
