"""After a pass over X: which groups outside the working set entered unseen, and which will enter next."""

import math
from typing import NamedTuple

import numpy as np

from tacitfit._compiling import kernel, lean_kernel
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.step.mirror_map import MirrorMap, from_radius, radius_below
from tacitfit._sparse.step.steppers import Point, Stepper

_BINS = 128
_EARLY = 0.97
"""A group joins at this share of the entering radius, since the forecast is rough."""


class Outlook(NamedTuple):
    """Groups, and for each the wait until it should enter in some fold (negative if it is overdue)."""

    groups: np.ndarray
    waits: np.ndarray

    @classmethod
    def of(cls, waits: np.ndarray, is_outside: np.ndarray) -> "Outlook":
        (groups,) = ((waits < np.inf) & is_outside).nonzero()
        return cls(groups, waits[groups])

    def wait_for(self, count: int) -> float:
        """Until more groups than this are due."""
        return np.partition(self.waits, count)[count] if len(self.waits) > count else np.inf

    def soonest(self, within: float, most: int) -> np.ndarray:
        last = self.wait_for(most)
        return self.groups[self.waits <= min(within, last + 1e-7 * abs(last))]  # duplicates join together


_NOBODY = Outlook(np.empty(0, int), np.empty(0))


class Screen:
    def __init__(self, layout: Layout, scales: np.ndarray, stepper: Stepper) -> None:
        self._layout, self._scales, self._stepper = layout, scales, stepper
        self.is_outside = np.ones(len(layout), bool)
        self._waits, self._radii = np.full(len(layout), np.inf), np.empty((2, len(layout)))

    def at_start(self, slopes: np.ndarray, points: list[Point], wait: float) -> Outlook:
        """From how fast each fold's radii rise at first."""
        for slope, point in zip(slopes, points, strict=True):
            now, later = np.minimum(slope, 0.0, out=self._radii[0]), wait * slope
            self._forecast(now, later, wait, self._stepper.negligible(wait, point), self._waits)
        return self.take_outlook()

    def check(
        self, products: np.ndarray, points: dict[int, Point], time: float, wait: float
    ) -> tuple[list[int], Outlook]:
        """The folds that must redo their steps, and the groups that are overdue in them.

        `products` has each fold's raw duals, and then their slopes. The others' forecasts join the outlook.
        """
        layout, stepper, (now, later) = self._layout, self._stepper, self._radii
        late, overdue = list[int](), np.empty(0)
        for (fold, point), raw in zip(points.items(), products, strict=True):
            groups = layout.members, layout.starts, self.is_outside
            duals, slopes = raw[: len(raw) // 2], raw[len(raw) // 2 :]
            top = _radii(
                *groups, duals, slopes, self._scales[fold], wait, stepper.mirror_map.positive, self._radii
            )
            negligible = stepper.negligible(time, point)
            if top <= self._entry_radius(now, 3 * negligible) * (1 + stepper.lateness):
                self._forecast(now, later, wait, negligible, self._waits)
                continue
            overdue = overdue if late else np.full(len(layout), np.inf)
            self._forecast(now, now, 0.0, negligible, overdue)
            late.append(fold)
        return late, Outlook.of(overdue, self.is_outside) if late else _NOBODY

    def take_outlook(self) -> Outlook:
        outlook = Outlook.of(self._waits, self.is_outside)
        self._waits.fill(np.inf)
        return outlook

    def _forecast(
        self, now: np.ndarray, later: np.ndarray, wait: float, negligible: float, waits: np.ndarray
    ) -> None:
        """Shorten the `waits` of the groups due within `wait`, if their radii go on rising as they do now."""
        _shorten(now, later, wait, _EARLY * self._entry_radius(later, negligible), waits)

    def _entry_radius(self, radii: np.ndarray, negligible: float) -> float:
        if self._stepper.enters_at_one:
            return 1.0
        return _radius_that_matters(self._stepper.mirror_map, radii, negligible)


def first_radii(layout: Layout, slopes: np.ndarray, scales: np.ndarray, positive: bool) -> np.ndarray:
    """How fast each fold's radii rise, from raw products (folds, outputs, columns); -inf if constant."""
    radii, both, every = (
        np.empty((len(slopes), len(layout))),
        np.empty((2, len(layout))),
        np.ones(len(layout), bool),
    )
    for own, slope, scale in zip(radii, slopes, scales, strict=True):
        _radii(layout.members, layout.starts, every, slope, slope, scale, 0.0, positive, both)
        own[:] = both[0]
    return radii


@lean_kernel
def _radii(
    members: np.ndarray,
    starts: np.ndarray,
    wanted: np.ndarray,
    duals: np.ndarray,
    slopes: np.ndarray,
    scale: np.ndarray,
    wait: float,
    positive: bool,
    out: np.ndarray,
) -> float:
    """Write each group's radius now and after `wait`, and return the largest now."""
    top = -np.inf
    if len(duals) == 1 and len(members) == len(starts) - 1:
        for g in range(len(members)):
            j = np.uint64(members[g])
            now, later = duals[0, j] * scale[j], (duals[0, j] + wait * slopes[0, j]) * scale[j]
            if not positive:
                now, later = abs(now), abs(later)
            if not (scale[j] and wanted[g]):
                now = later = -np.inf
            out[0, g], out[1, g], top = now, later, max(top, now)
        return top
    for g in range(len(starts) - 1):
        now, later, varies = 0.0, 0.0, False
        for at in range(starts[g], starts[g + 1] * wanted[g]):
            j = members[at]
            varies = varies or scale[j] > 0
            for k in range(len(duals)):
                first, last = duals[k, j] * scale[j], (duals[k, j] + wait * slopes[k, j]) * scale[j]
                now, later = now + first * first, later + last * last
        size = len(duals) * (starts[g + 1] - starts[g])
        now, later = (math.sqrt(now / size), math.sqrt(later / size)) if varies else (-np.inf, -np.inf)
        out[0, g], out[1, g], top = now, later, max(top, now)
    return top


@lean_kernel
def _shorten(now: np.ndarray, later: np.ndarray, wait: float, radius: float, waits: np.ndarray) -> None:
    for g in range(len(now)):
        due = wait * (radius - now[g]) / (later[g] - now[g]) if later[g] > radius else np.inf
        waits[g] = min(waits[g], -now[g] if now[g] > radius else due)


@kernel
def _radius_that_matters(mirror_map: MirrorMap, radii: np.ndarray, negligible: float) -> float:
    """A radius such that the weights of all groups below it have a negligible length together."""
    top = radius_below(mirror_map, negligible)
    if top <= 0:
        return -np.inf
    common = radius_below(mirror_map, negligible / math.sqrt(2 * len(radii)))
    if common <= 0:
        return -np.inf
    counts, width = np.zeros(_BINS), max(top - common, 1e-300) / _BINS
    for radius in radii:
        if common < radius < top:
            counts[min(int((radius - common) / width), _BINS - 1)] += 1
    squares = negligible**2 / 2  # at most what lies below `common`
    for b in range(_BINS):
        if counts[b]:
            squares += counts[b] * from_radius(mirror_map, common + (b + 0.5) * width)[0] ** 2
            if squares > negligible**2:
                return common + b * width
    return top
