"""The starts that a fit tries. Each is a rung, and is climbed only if the earlier ones leave room for it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Errors, MatrixPoint, record, spectra, visible
from tacitfit._lowrank.flow.stepping import BATCH, FactorFlow, MatrixLoss, Start
from tacitfit._lowrank.sensing.problem import Sensing
from tacitfit._lowrank.sensing.staircase import Staircase
from tacitfit._lowrank.tuning.stop_rules import is_exact, stop_flow, stop_staircase
from tacitfit._selection import matrix_rules as rules


@dataclass(frozen=True)
class StartRun:
    start: Start
    run: Run[MatrixPoint]
    last_model: Model
    best_model: Model

    @property
    def best(self) -> MatrixPoint:
        return min(self.run.points, key=lambda point: point.held_loss)


def open_flow(problem: MatrixLoss, start: Start) -> FactorFlow:
    if start.scale == rules.VANISHING:
        assert isinstance(problem, Sensing)
        return Staircase(problem, start)
    return FactorFlow(problem, start)


def climb(problem: MatrixLoss, held_out: Errors, start: Start, meter: Meter) -> StartRun:
    flow = open_flow(problem, start)
    rule = partial(stop_staircase, flow) if isinstance(flow, Staircase) else partial(stop_flow, start.scale)
    least, best_model = math.inf, flow.model

    def points() -> Iterator[MatrixPoint]:
        nonlocal least, best_model
        for point in record(flow, flow.explore(), held_out):
            if point.held_loss < least:
                least, best_model = point.held_loss, flow.model
            yield point

    run = follow(points(), rule, max_steps=rules.MAX_STEPS, meter=meter)
    return StartRun(start, run, visible(flow), best_model)


def climb_ladder(
    problem: MatrixLoss, held_out: Errors, start_at: Callable[[float], Start], meter: Meter
) -> list[StartRun]:
    rungs: list[StartRun] = []
    for start in _starts(rungs, start_at, can_vanish=isinstance(problem, Sensing)):
        rungs.append(climb(problem, held_out, start, meter))
        if is_exact(rungs[-1].run.points[-1]):
            break
    return rungs


def _starts(rungs: list[StartRun], start_at: Callable[[float], Start], can_vanish: bool) -> Iterator[Start]:
    """The caller adds each start's rung to `rungs` before it asks for the next."""
    if can_vanish:
        yield start_at(rules.VANISHING)
    yield start_at(rules.SMALL)
    small = rungs[-1].best
    unexplained = small.held_loss / max(rungs[-1].run.points[0].held_loss, rules.EXACT)
    strong, gap = _strong_directions(small, unexplained)
    is_nearly_exact = small.held_loss <= rules.NEARLY_EXACT
    if not is_nearly_exact and not (gap > rules.CLEAR_GAP and unexplained < rules.MOSTLY_NOISE):
        yield start_at(rules.LARGE)
    if small.held_loss > min(rung.best.held_loss for rung in rungs):
        return
    # With few entries, spurious directions wake before the strong ones have settled, and fit their error.
    if small.train_loss < rules.OVERFITTED * small.held_loss and gap > rules.GAP:
        yield replace(start_at(rules.SMALL), max_width=strong)
    if is_nearly_exact or small.train_loss < rules.INTERPOLATED * small.held_loss:
        yield start_at(rules.TINY)


def _strong_directions(point: MatrixPoint, unexplained: float) -> tuple[int, float]:
    """How many singular values stand above the widest gap that could end the signal; and that gap."""
    values = spectra([point])[0]
    if not values.any():
        return 0, 0.0
    shares = values**2 / np.sum(values**2)
    gaps = values / np.maximum(np.append(values[1:], 0), 1e-9 * values[0])
    gaps[values < rules.WEAKEST_STRONG * values[0]] = 0
    gaps[1 - np.cumsum(shares) > rules.MOST_LEFT_BEYOND_GAP * unexplained] = 0
    # Columns join the flow in batches, and the lag between two batches leaves a gap of its own.
    gaps[BATCH - 1 :: BATCH] = 0
    return int(np.argmax(gaps)) + 1, float(gaps.max())
