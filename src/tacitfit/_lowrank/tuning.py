"""Choosing the start and the stop on held-out data, and then following the same steps on all of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.stopping import choose_index
from tacitfit._lowrank.blend import Parts, blend_weights, blended
from tacitfit._lowrank.flow import Flow, Problem, Start, Step
from tacitfit._lowrank.model import Model
from tacitfit._lowrank.recording import Errors, Point, held_out_curve, record, visible

MAX_STEPS = 400
DEFAULT_MAX_RANK = 128
# The ladder of starts. Small ones wake one direction at a time, which suits a clear low rank; the large
# one wakes many together, which suits a slowly falling spectrum; the tiny one is for noiseless data.
SMALL, LARGE, TINY = 1e-16, 1e-7, 1e-28
# Losses are relative to data of unit size.
_EXACT, _NEARLY_EXACT = 1e-11, 1e-4
# A component counts towards the rank if its size passes this share of the error's, and of the data's.
_RANK_SHARE, _RANK_FLOOR = 0.1, 1e-4


class Data(Protocol):
    def whole(self) -> Problem: ...

    def split(self, fraction: float, seed: int) -> tuple[Problem, Errors] | None:
        """A problem without `fraction` of the data, and errors on that part; None if either is empty."""


@dataclass(frozen=True)
class Settings:
    """`init_scale` None climbs the ladder. A time for `stop` is in the flow's units."""

    init_scale: float | None
    stop: str | float
    max_rank: int | None
    validation_fraction: float
    seed: int

    def start(self, scale: float) -> Start:
        # From a small start few columns wake, so most of a wide one's work would be wasted.
        width = DEFAULT_MAX_RANK if scale > 1e-10 else 16
        return Start(scale, width, self.max_rank or DEFAULT_MAX_RANK, self.seed)


@dataclass(frozen=True)
class Rung:
    start: Start
    run: Run[Point]

    @property
    def best(self) -> Point:
        return min(self.run.points, key=lambda point: point.held_loss)


@dataclass(frozen=True)
class Fit:
    """`rung` is the start that did best, and `best_index` the chosen point of its run."""

    model: Model
    singular_values: np.ndarray
    rung: Rung
    best_index: int | None
    loss: float
    """The blend's held-out loss, or the training loss if nothing was held out."""
    rank: int


def fit_flow(data: Data, settings: Settings, meter: Meter) -> Fit:
    if not isinstance(settings.stop, str):
        return _fit_until(data.whole(), settings, settings.stop, meter)
    tuned = _tune(data, settings, meter)
    if tuned is None:
        return _fit_null(data.whole(), settings)
    rungs, first_step = tuned
    best = min(rungs, key=lambda rung: rung.best.held_loss)
    index = choose_index(*held_out_curve(best.run.points), settings.stop)
    points = [point for rung in rungs for point in rung.run.points]
    errors = np.array([point.errors for point in points])
    weights = np.array([point is best.run.points[index] for point in points], float)
    if settings.stop == "best":
        weights = blend_weights(errors)

    problem = data.whole()
    shares = np.split(weights, np.cumsum([len(rung.run.points) for rung in rungs[:-1]], dtype=int))
    runs = [
        list(_replay(problem, rung, share, problem.first_step / first_step, meter))
        for rung, share in zip(rungs, shares, strict=True)
        if share.any()
    ]
    loss = float(np.mean(np.square(weights.astype(errors.dtype) @ errors), dtype=float))
    return _finished(problem, runs, best, index, loss)


def _tune(data: Data, settings: Settings, meter: Meter) -> tuple[list[Rung], float] | None:
    split = data.split(settings.validation_fraction, settings.seed)
    if split is None:
        return None
    problem, held_out = split

    def climb(scale: float) -> Rung:
        flow = Flow(problem, start := settings.start(scale))
        stop_rule = partial(_reason_to_stop, patience=12 - math.log(min(scale, 1)))
        return Rung(
            start, follow(record(flow, flow.explore(), held_out), stop_rule, max_steps=MAX_STEPS, meter=meter)
        )

    rungs = [climb(settings.init_scale or SMALL)]
    small = rungs[0].best
    if settings.init_scale is None and small.held_loss > _EXACT:
        if small.held_loss > _NEARLY_EXACT:
            rungs.append(climb(LARGE))
        noiseless = small.held_loss <= _NEARLY_EXACT or small.train_loss < 0.05 * small.held_loss
        if noiseless and small.held_loss <= rungs[-1].best.held_loss:
            rungs.append(climb(TINY))
    return rungs, problem.first_step


def _reason_to_stop(points: Sequence[Point], patience: float) -> str | None:
    """`patience` is the most steps that a column can sleep, while the losses lie flat."""
    now, best_step = points[-1], 0
    for step, point in enumerate(points):
        if point.held_loss < (1 - 2e-4) * points[best_step].held_loss:
            best_step = step
    best, stale = points[best_step], len(points) - 1 - best_step
    if now.held_loss <= _EXACT:
        return "the held-out data were fitted exactly"
    # The held-out loss also rises in a pause between two wake-ups, but then the training loss rests.
    if stale >= 2 and now.held_loss > 1.005 * best.held_loss and now.train_loss < 0.85 * best.train_loss:
        return "the held-out loss passed its least value"
    spent = len(points) > 4 and now.train_loss < 0.1 * now.held_loss
    if stale > patience or (spent and now.held_loss > 0.996 * points[-4].held_loss):
        return "the held-out loss levelled off"
    return None


def _replay(
    problem: Problem, rung: Rung, weights: np.ndarray, stretch: float, meter: Meter
) -> Iterator[tuple[float, Model]]:
    """The weighted points of `rung`, on more data. `stretch` shortens steps as the noise in it grows."""
    flow, count = Flow(problem, rung.start), np.flatnonzero(weights)[-1] + 1
    steps = [replace(point.step, length=point.step.length * stretch) for point in rung.run.points[:count]]
    for number, _ in enumerate(flow.replay(steps)):
        meter(f"refit on all the data, step {number + 1} of {count}")
        if weights[number]:
            yield float(weights[number]), problem.tidied(visible(flow))


def _fit_until(problem: Problem, settings: Settings, time: float, meter: Meter) -> Fit:
    assert settings.init_scale is not None
    flow = Flow(problem, start := settings.start(settings.init_scale))
    run = follow(record(flow, flow.explore(time), None), lambda _: None, max_steps=MAX_STEPS, meter=meter)
    return _untuned(flow, Rung(start, run))


def _fit_null(problem: Problem, settings: Settings) -> Fit:
    flow = Flow(problem, start := settings.start(TINY))
    points = list(record(flow, [Step(0)], None))
    return _untuned(
        flow, Rung(start, Run(points, "too few values to hold any out, so no factors were fitted"))
    )


def _untuned(flow: Flow, rung: Rung) -> Fit:
    return _finished(flow.problem, [[(1.0, flow.problem.tidied(visible(flow)))]], rung, None, flow.loss)


def _finished(problem: Problem, runs: list[Parts], rung: Rung, best_index: int | None, loss: float) -> Fit:
    model, values = blended(runs, len(problem.mobilities) == 1, rung.start.max_width)
    unexplained = math.sqrt(loss / problem.null_loss) if problem.null_loss > _EXACT else math.inf
    rank = np.count_nonzero(values > problem.size * max(_RANK_SHARE * unexplained, _RANK_FLOOR))
    return Fit(model, values, rung, best_index, loss, int(rank))
