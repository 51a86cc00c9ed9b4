"""All folds advance together in rounds, so that one pass over X serves them all.

A round predicts who will wake, steps on the working sets, and then checks with a pass that nobody
outside them woke. A fold in which somebody did takes the round again.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from tacitfit._sparse.path import screening
from tacitfit._sparse.path.column_store import INTERCEPT
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.fold_flow import State
from tacitfit._sparse.path.screening import Outlook
from tacitfit._sparse.path.stretch import Stretch
from tacitfit._sparse.step.link import is_corner, radius_below

SHORTEST_ROUND, LONGEST_ROUND = 1.3, 3.0
"""As ratios of time."""
_LEAST_SPARE, _MOST_SPARE, _SPARE_CELLS = 8, 48, 2**19
"""Columns that may join in case they wake. Few do where they are long, and a pass is cheap beside them."""
_NOBODY = np.empty(0, int)


class Lockstep(Engine):
    def rounds(self, times: np.ndarray) -> Iterator[Round]:
        yield np.zeros(1), [flow.stay() for flow in self.flows]
        every, now = range(len(self.flows)), 0.0
        outlooks = self.problem.design.workers.map(lambda f: self._first_outlook(f, times[0]), every)
        while len(times):
            rooms = [self._room(f) for f in every]
            count = self._steps_ahead(outlooks, rooms, times, now)
            steps, times = times[:count], times[count:]
            joiners = {f: outlooks[f].soonest(steps[-1] - now, rooms[f]) for f in every}
            stepped: dict[int, tuple[Stretch, State]] = {}
            while joiners:
                if not self._join(joiners):
                    self.out_of_memory = True
                    return
                stepped.update(
                    zip(joiners, self._advance([self.flows[f] for f in joiners], steps), strict=True)
                )
                checked = self._check({f: stepped[f][1] for f in joiners})
                for f, (_, outlook) in checked.items():
                    outlooks[f] = outlook
                joiners = {f: late for f, (late, _) in checked.items() if len(late)}
            for f in every:
                self.flows[f].state = stepped[f][1]
            now = steps[-1]
            yield steps, [stepped[f][0] for f in every]

    def first_time(self) -> float:
        units, link = self.stepper.units, self.stepper.link
        if is_corner(link, units.large_weight):
            return 0.9 / units.gradient
        radius = radius_below(link._replace(positive=False), 1e-3 * units.large_weight)
        return max(0.9 * radius, min(30 * radius, 0.01)) / units.gradient

    def coefs(self, weights: np.ndarray) -> sp.csr_array:
        width, flow, count = self.problem.design.shape[1], self.flows[-1], weights.shape[1]
        raw = weights * (flow.view().scale * (flow.columns != INTERCEPT))[:count, None]
        time, column, output = np.nonzero(raw)
        positions = time, output * width + flow.columns[column]
        return sp.csr_array((raw[time, column, output], positions), shape=(len(raw), raw.shape[2] * width))

    def _spare(self) -> int:
        rows, columns = self.problem.design.shape
        return min(max(_SPARE_CELLS // rows, columns // 32, _LEAST_SPARE), _MOST_SPARE)

    def _room(self, f: int) -> int:
        """How many groups may join at once. Of correlated columns, most that look due never wake."""
        awake = np.count_nonzero(self.flows[f].state.point.weights)
        return int(awake) // len(self.problem.response.offset) + self._spare()

    def _steps_ahead(self, outlooks: list[Outlook], rooms: list[int], times: np.ndarray, now: float) -> int:
        """A round ends before more groups are due than there is room for."""
        crowded = sorted(outlook.wait_for(room) for outlook, room in zip(outlooks, rooms, strict=True))
        begin = now or times[0]
        end = max(now + crowded[len(crowded) // 2], SHORTEST_ROUND * begin)
        end = min(end, self._longest_round() * begin)
        return max(int(times.searchsorted(end, side="right")), 1)

    def _longest_round(self) -> float:
        """A long round saves passes, but wastes steps if it is redone or runs past the stop."""
        (rows, columns), working = self.problem.design.shape, len(self.flows[-1].columns)
        step_cost, pass_cost = 60 * working * min(working, rows), rows * columns + 4e6
        return min(max(1 + pass_cost / max(step_cost, 1), SHORTEST_ROUND), LONGEST_ROUND)

    def _join(self, joiners: dict[int, np.ndarray]) -> bool:
        layout = self.problem.layout
        columns = {f: layout.columns(groups) for f, groups in joiners.items()}
        if not self.problem.store.fetch(np.concatenate(list(columns.values()))):
            return False
        for f, groups in joiners.items():
            if len(groups):
                self.flows[f].join(groups, columns[f], layout.sizes(groups))
        return True

    def _first_outlook(self, f: int, first_time: float) -> Outlook:
        wait, slopes = LONGEST_ROUND * first_time, self.problem.first_radii[f]
        negligible = self.stepper.negligible(wait, self.flows[f].state.point)
        now = np.where(slopes > -np.inf, 0.0, -np.inf)
        return screening.forecast(self.stepper, now, wait * slopes, wait, negligible)

    def _check(self, ends: dict[int, State]) -> dict[int, tuple[np.ndarray, Outlook]]:
        """For each fold, the groups that should have been in its working set, and the outlook from here."""
        problem, stepper = self.problem, self.stepper
        if all(len(self.flows[f].groups) == len(problem.layout) for f in ends):
            return dict.fromkeys(ends, (_NOBODY, Outlook(_NOBODY, np.empty(0))))
        residuals = np.array([end.residuals for end in ends.values()]).reshape(
            len(ends), -1, problem.design.shape[0]
        )
        products = dict(zip(ends, problem.correlate(residuals, list(ends)), strict=True))

        def screen(f: int) -> tuple[np.ndarray, Outlook]:
            time, point, inside = ends[f].time, ends[f].point, self.flows[f].groups
            wait, (duals, slopes) = (
                (LONGEST_ROUND - 1) * time,
                products[f].reshape(2, -1, problem.design.shape[1]),
            )
            now, later = screening.radii(
                problem.layout, duals, slopes, problem.scales[f], wait, problem.positive
            )
            now[inside] = later[inside] = -np.inf
            negligible = stepper.negligible(time, point)
            late = screening.overdue(stepper, now, negligible).soonest(np.inf, len(inside) + self._spare())
            return late, screening.forecast(stepper, now, later, wait, negligible)

        return dict(zip(ends, problem.design.workers.map(screen, ends), strict=True))
