"""The starts that a fit tries. Each is a rung, and is climbed only if the earlier ones leave room for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._lowrank.flow import Flow, Problem, Start
from tacitfit._lowrank.model import Model
from tacitfit._lowrank.recording import Errors, Point, record, visible
from tacitfit._lowrank.sensing import Sensing
from tacitfit._lowrank.staircase import Staircase
from tacitfit._lowrank.stop_rules import is_exact, stop_flow, stop_staircase

MAX_STEPS = 400
# A small start wakes one direction at a time, which suits a clear low rank. A large one wakes many
# together, which suits a slowly falling spectrum. The tiny and vanishing ones are for noiseless data.
VANISHING, TINY, SMALL, LARGE = 0.0, 1e-28, 1e-16, 1e-7
_NEARLY_EXACT = 1e-4


@dataclass(frozen=True)
class Rung:
    start: Start
    run: Run[Point]
    last: Model

    @property
    def best(self) -> Point:
        return min(self.run.points, key=lambda point: point.held_loss)


def open_flow(problem: Problem, start: Start) -> Flow:
    if start.scale == VANISHING:
        assert isinstance(problem, Sensing)
        return Staircase(problem, start)
    return Flow(problem, start)


def climb(problem: Problem, held_out: Errors, start: Start, meter: Meter) -> Rung:
    flow = open_flow(problem, start)
    rule = partial(stop_staircase, flow) if isinstance(flow, Staircase) else partial(stop_flow, start.scale)
    run = follow(record(flow, flow.explore(), held_out), rule, max_steps=MAX_STEPS, meter=meter)
    return Rung(start, run, visible(flow))


def climb_ladder(climb_from: Callable[[float], Rung], can_vanish: bool) -> list[Rung]:
    rungs = [climb_from(VANISHING)] if can_vanish else []
    if rungs and is_exact(rungs[0].best):
        return rungs
    rungs.append(climb_from(SMALL))
    small = rungs[-1].best
    if is_exact(small):
        return rungs
    if small.held_loss > _NEARLY_EXACT:
        rungs.append(climb_from(LARGE))
    looks_noiseless = small.held_loss <= _NEARLY_EXACT or small.train_loss < 0.05 * small.held_loss
    if looks_noiseless and small.held_loss <= min(rung.best.held_loss for rung in rungs):
        rungs.append(climb_from(TINY))
    return rungs
