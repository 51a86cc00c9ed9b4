"""After a pass over X: which groups outside a working set woke unseen, and which will wake next."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel, lean_kernel
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.step.link import Link, from_radius, radius_below
from tacitfit._sparse.step.steppers import ActiveSet, Stepper

_BINS = 128
_EARLY = 0.97
"""A group joins at this share of the waking radius, since the forecast is rough."""


class Outlook(NamedTuple):
    """Groups, and for each the wait until it should wake (negative if it is overdue)."""

    groups: np.ndarray
    waits: np.ndarray

    def wait_for(self, count: int) -> float:
        """Until more groups than this are due."""
        return np.partition(self.waits, count)[count] if len(self.waits) > count else np.inf

    def soonest(self, within: float, most: int) -> np.ndarray:
        last = self.wait_for(most)
        return self.groups[self.waits <= min(within, last + 1e-7 * abs(last))]  # duplicates join together


def radii(
    layout: Layout, duals: np.ndarray, slopes: np.ndarray, scale: np.ndarray, wait: float, positive: bool
) -> np.ndarray:
    """Each group's radius now and after `wait`, from raw products (outputs, columns); -inf if constant."""
    out = np.empty((2, len(layout)))
    _radii(layout.members, layout.starts, duals, slopes, scale, wait, positive, out)
    return out


@lean_kernel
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
        for at in range(starts[g], starts[g + 1]):
            j = members[at]
            varies = varies or scale[j] > 0
            for k in range(len(duals)):
                first, last = duals[k, j] * scale[j], (duals[k, j] + wait * slopes[k, j]) * scale[j]
                now, later = now + first * first, later + last * last
        size = len(duals) * (starts[g + 1] - starts[g])
        out[0, g], out[1, g] = (
            (math.sqrt(now / size), math.sqrt(later / size)) if varies else (-np.inf, -np.inf)
        )


def _waking_radius(stepper: Stepper, radii: np.ndarray, negligible: float) -> float:
    return 1.0 if isinstance(stepper, ActiveSet) else _radius_that_matters(stepper.link, radii, negligible)


@kernel
def _radius_that_matters(link: Link, radii: np.ndarray, negligible: float) -> float:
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


def overdue(stepper: Stepper, now: np.ndarray, negligible: float) -> Outlook:
    """The groups past the waking radius, if any is so far past that the steps must be redone."""
    if now.max() <= _waking_radius(stepper, now, 3 * negligible) * (1 + stepper.lateness):
        return Outlook(np.empty(0, int), np.empty(0))
    return forecast(stepper, now, now, 0.0, negligible)


def forecast(stepper: Stepper, now: np.ndarray, later: np.ndarray, wait: float, negligible: float) -> Outlook:
    """The groups due within `wait`, if their radii go on rising as they do now."""
    groups, waits = np.empty(len(now), np.int64), np.empty(len(now))
    count = _list_due(now, later, wait, _EARLY * _waking_radius(stepper, later, negligible), groups, waits)
    return Outlook(groups[:count].copy(), waits[:count].copy())


@lean_kernel
def _list_due(
    now: np.ndarray, later: np.ndarray, wait: float, radius: float, groups: np.ndarray, waits: np.ndarray
) -> int:
    count = 0
    for g in range(len(now)):
        groups[count] = g
        count += max(now[g], later[g]) > radius
    for at in range(count):
        due = groups[at]
        waits[at] = -now[due] if now[due] > radius else wait * (radius - now[due]) / (later[due] - now[due])
    return count
