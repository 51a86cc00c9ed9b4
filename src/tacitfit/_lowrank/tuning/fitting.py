"""Choosing the start and the stop on held-out data, and then following the same steps on all of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.stopping import choose_index
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Errors, MatrixPoint, held_out_curve, record, visible
from tacitfit._lowrank.flow.stepping import BATCH, LEAST_LOSS, FactorFlow, MatrixLoss, Start, Step
from tacitfit._lowrank.tuning.blend import Parts, blend_weights, blended
from tacitfit._lowrank.tuning.ladder import (
    MAX_STEPS,
    TINY,
    VANISHING,
    StartRun,
    climb,
    climb_ladder,
    open_flow,
)
from tacitfit._lowrank.tuning.stop_rules import is_exact

DEFAULT_MAX_RANK = 128
# A component counts towards the rank if its size passes this share of the error's, and of the data's.
_RANK_SHARE, _RANK_FLOOR = 0.04, 1e-4


class Data(Protocol):
    def whole(self) -> MatrixLoss: ...

    def split(self, fraction: float, seed: int) -> tuple[MatrixLoss, Errors] | None:
        """A problem without `fraction` of the data, and errors on that part; None if either is empty."""


@dataclass(frozen=True)
class MatrixSettings:
    """`init_scale` None climbs the ladder. A time for `stop` is in the flow's units."""

    init_scale: float | None
    stop: str | float
    max_rank: int | None
    validation_fraction: float
    seed: int

    @property
    def widest(self) -> int:
        return self.max_rank or DEFAULT_MAX_RANK

    def start(self, scale: float) -> Start:
        # From a small start few columns wake, so most of a wide one's work would be wasted.
        width = DEFAULT_MAX_RANK if scale > 1e-10 else BATCH if scale > VANISHING else 0
        return Start(scale, width, self.widest, self.seed)


@dataclass(frozen=True)
class Fit:
    """`rung` is the start that did best, and `best_index` the chosen point of its run."""

    model: Model
    singular_values: np.ndarray
    rung: StartRun
    best_index: int | None
    loss: float
    """The blend's held-out loss, or the training loss if nothing was held out."""
    rank_threshold: float


@dataclass(frozen=True)
class _Choice:
    """`weights` has an array for each rung, with a weight for each point of its run."""

    rungs: list[StartRun]
    weights: list[np.ndarray]
    best: StartRun
    index: int
    loss: float


def fit_flow(data: Data, settings: MatrixSettings, meter: Meter) -> Fit:
    if not isinstance(settings.stop, str):
        return _fit_until(data.whole(), settings, settings.stop, meter)
    split = data.split(settings.validation_fraction, settings.seed)
    if split is None:
        return _fit_null(data.whole(), settings)
    problem, held_out = split
    if settings.init_scale is None:
        rungs = climb_ladder(problem, held_out, settings.start, meter)
    else:
        rungs = [climb(problem, held_out, settings.start(settings.init_scale), meter)]
    last = rungs[-1]
    if is_exact(end := last.run.points[-1]):
        # It already agrees with every value, so the held-out ones have nothing to add.
        runs = [[(1.0, problem.tidied(last.last_model))]]
        return _finished(problem, runs, last, len(last.run.points) - 1, end.held_loss, settings.widest)

    choice, first_step = _choose(rungs, settings.stop), problem.first_step
    del split  # with the next line, frees the training entries
    problem = data.whole()
    runs = [
        list(_replay(problem, rung, weights, problem.first_step / first_step, meter))
        for rung, weights in zip(choice.rungs, choice.weights, strict=True)
        if weights.any()
    ]
    return _finished(problem, runs, choice.best, choice.index, choice.loss, settings.widest)


def _choose(rungs: list[StartRun], stop: str) -> _Choice:
    best = min(rungs, key=lambda rung: rung.best.held_loss)
    index = choose_index(*held_out_curve(best.run.points), stop)
    points = [point for rung in rungs for point in rung.run.points]
    errors = np.array([point.errors for point in points])
    if stop == "best":
        weights = blend_weights(errors)
    else:
        weights = np.array([point is best.run.points[index] for point in points], float)
    loss = float(np.mean(np.square(weights.astype(errors.dtype) @ errors), dtype=float))
    ends = np.cumsum([len(rung.run.points) for rung in rungs])
    return _Choice(rungs, np.split(weights, ends[:-1]), best, index, loss)


def _replay(
    problem: MatrixLoss, rung: StartRun, weights: np.ndarray, stretch: float, meter: Meter
) -> Iterator[tuple[float, Model]]:
    """The weighted points of `rung`, on more data. `stretch` shortens steps as the noise in it grows."""
    flow, count = open_flow(problem, rung.start), np.flatnonzero(weights)[-1] + 1
    steps = [replace(point.step, length=point.step.length * stretch) for point in rung.run.points[:count]]
    for number, _ in enumerate(flow.replay(steps)):
        meter(f"refit on all the data, step {number + 1} of {count}")
        if weights[number]:
            yield float(weights[number]), problem.tidied(visible(flow))


def _fit_until(problem: MatrixLoss, settings: MatrixSettings, time: float, meter: Meter) -> Fit:
    assert settings.init_scale is not None
    flow = FactorFlow(problem, start := settings.start(settings.init_scale))
    run = follow(record(flow, flow.explore(time), None), lambda _: None, max_steps=MAX_STEPS, meter=meter)
    return _untuned(flow, start, run)


def _fit_null(problem: MatrixLoss, settings: MatrixSettings) -> Fit:
    flow = FactorFlow(problem, start := settings.start(TINY))
    run = Run(
        list(record(flow, [Step(0)], None)), "too few values to hold any out, so no factors were fitted"
    )
    return _untuned(flow, start, run)


def _untuned(flow: FactorFlow, start: Start, run: Run[MatrixPoint]) -> Fit:
    model = flow.problem.tidied(visible(flow))
    return _finished(
        flow.problem, [[(1.0, model)]], StartRun(start, run, model, model), None, flow.loss, start.max_width
    )


def _finished(
    problem: MatrixLoss, runs: list[Parts], rung: StartRun, best_index: int | None, loss: float, max_rank: int
) -> Fit:
    model, values = blended(runs, len(problem.mobilities) == 1, max_rank)
    # The norm of a matrix whose values have a mean square of one, as the data's do.
    unit_norm = problem.size / math.sqrt(max(problem.null_loss, LEAST_LOSS))
    threshold = unit_norm * max(_RANK_SHARE * math.sqrt(loss), _RANK_FLOOR)
    return Fit(model, values, rung, best_index, loss, threshold)
