"""All folds advance together in rounds, so that one pass over X serves them all.

A round predicts who will wake, steps on the working sets, and then checks with a pass that nobody
outside them woke. A fold in which somebody did takes the round again.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path import screening
from tacitfit._sparse.path.column_store import INTERCEPT
from tacitfit._sparse.path.fold_flow import Flow, Stretch, advance_all
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.path.screening import Outlook
from tacitfit._sparse.step.link import radius_below

SHORTEST_ROUND, LONGEST_ROUND = 1.3, 3.0
"""As ratios of time."""
_SPARE_ROOM = 48

Round = tuple[np.ndarray, list[Stretch]]
"""Times, and each fold's points at them."""


class Lockstep:
    def __init__(self, problem: Problem, flow: Flow) -> None:
        self._problem, self._flow = problem, flow
        self._folds = problem.start()
        self._map = problem.design.workers.map
        self.out_of_memory = False

    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        """The null model at time 0, then `times` a few at a time. It ends early if `out_of_memory`."""
        yield np.zeros(1), [fold.stay(self._flow.blends) for fold in self._folds]
        every = range(len(self._folds))
        outlooks = self._map(lambda f: self._first_outlook(f, times[0]), every)
        now = 0.0
        while len(times):
            count = self._steps_ahead(outlooks, times, now)
            steps, times = times[:count], times[count:]
            joiners = {f: outlooks[f].soonest(steps[-1] - now, self._room(f)) for f in every}
            stretches: dict[int, Stretch] = {}
            while joiners:
                if not self._join(joiners):
                    self.out_of_memory = True
                    return
                stepped = advance_all(
                    [self._folds[f] for f in joiners], self._flow, steps, self._problem.design.workers
                )
                stretches.update(zip(joiners, stepped, strict=True))
                checked = self._check({f: stretches[f] for f in joiners})
                for f, (_, outlook) in checked.items():
                    outlooks[f] = outlook
                joiners = {f: late for f, (late, _) in checked.items() if len(late)}
            for f in every:
                self._folds[f].state = stretches[f].end
            now = steps[-1]
            yield steps, [stretches[f] for f in every]

    def first_time(self) -> float:
        """Before any weight matters."""
        units, link = self._flow.units, self._flow.link
        radius = radius_below(link._replace(positive=False), 1e-3 * units.weight / units.variance)
        return max(0.9 * radius, min(30 * radius, 0.01)) / units.gradient

    def coefs(self, stretches: list[Stretch], blend: float) -> sp.csr_array:
        """The full fit's weights on the raw columns: one row per time, outputs by columns."""
        width, entries, done = self._problem.design.shape[1], [], 0
        for stretch in stretches:
            weights = stretch.blended(blend) * (stretch.scale * (stretch.columns != INTERCEPT))[:, None]
            time, column, output = np.nonzero(weights)
            entries.append(
                (weights[time, column, output], done + time, output * width + stretch.columns[column])
            )
            done += len(weights)
        values, *positions = map(np.concatenate, zip(*entries, strict=True))
        return sp.csr_array((values, positions), shape=(done, weights.shape[2] * width))

    def _room(self, f: int) -> int:
        """How many groups may join at once. Of correlated columns, most that look due never wake."""
        return (
            int(np.count_nonzero(self._folds[f].state.point.weights)) // len(self._folds[f].state.residual)
            + _SPARE_ROOM
        )

    def _steps_ahead(self, outlooks: list[Outlook], times: np.ndarray, now: float) -> int:
        """A round ends before more groups are due than there is room for."""
        crowded = [
            np.partition(outlook.waits, room)[room]
            if len(outlook.waits) > (room := self._room(f))
            else np.inf
            for f, outlook in enumerate(outlooks)
        ]
        begin = now or times[0]
        end = max(now + sorted(crowded)[len(crowded) // 2], SHORTEST_ROUND * begin)
        end = min(end, self._longest_round() * begin)
        return max(int(np.searchsorted(times, end, side="right")), 1)

    def _longest_round(self) -> float:
        """A long round saves passes, but wastes steps if it is redone or runs past the stop."""
        (rows, columns), working = self._problem.design.shape, len(self._folds[-1].columns)
        step_cost, pass_cost = 60 * working * min(working, rows), rows * columns + 4e6
        return min(max(1 + pass_cost / max(step_cost, 1), SHORTEST_ROUND), LONGEST_ROUND)

    def _join(self, joiners: dict[int, np.ndarray]) -> bool:
        layout = self._problem.layout
        columns = {f: layout.columns(groups) for f, groups in joiners.items()}
        if not self._problem.store.fetch(np.concatenate(list(columns.values()))):
            return False
        for f, groups in joiners.items():
            self._folds[f].join(groups, columns[f], layout.sizes(groups))
        return True

    def _first_outlook(self, f: int, first_time: float) -> Outlook:
        wait, slopes = LONGEST_ROUND * first_time, self._problem.first_radii[f]
        negligible = self._flow.negligible(wait, self._folds[f].state.point)
        now = np.where(slopes > -np.inf, 0.0, -np.inf)
        return screening.forecast(self._flow.link, now, wait * slopes, wait, negligible)

    def _check(self, stretches: dict[int, Stretch]) -> dict[int, tuple[np.ndarray, Outlook]]:
        """For each fold, the groups that should have been in its working set, and the outlook from here."""
        problem, flow, folds = self._problem, self._flow, [self._folds[f] for f in stretches]
        if all(len(fold.groups) == len(problem.layout) for fold in folds):
            nobody = np.empty(0, int)
            return dict.fromkeys(stretches, (nobody, Outlook(nobody, np.empty(0))))
        residuals = [np.vstack([s.end.residual_integral, s.end.residual]) for s in stretches.values()]
        products = dict(zip(stretches, problem.correlate(folds, residuals), strict=True))

        def screen(f: int) -> tuple[np.ndarray, Outlook]:
            time, point = stretches[f].end.time, stretches[f].end.point
            wait, inside = (LONGEST_ROUND - 1) * time, self._folds[f].groups
            duals, slopes = products[f].reshape(2, -1, products[f].shape[1])
            radii = screening.radii(
                problem.layout, duals, slopes, problem.scales[f], wait, flow.link.positive
            )
            radii[:, inside] = -np.inf
            negligible = flow.negligible(time, point)
            late = screening.overdue(flow.link, radii[0], negligible, flow.stepper.lateness)
            outlook = screening.forecast(flow.link, radii[0], radii[1], wait, negligible)
            return late.soonest(np.inf, len(inside) + _SPARE_ROOM), outlook

        return dict(zip(stretches, self._map(screen, stretches), strict=True))
