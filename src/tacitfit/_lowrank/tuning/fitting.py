"""Choosing the start and the stop on held-out data, and then following the same steps on all of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Protocol

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.stopping import choose_index
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Errors, MatrixPoint, held_out_curve, record, visible
from tacitfit._lowrank.flow.stepping import BATCH, LEAST_LOSS, FactorFlow, MatrixLoss, Start, Step
from tacitfit._lowrank.tuning.blend import Parts, blended
from tacitfit._lowrank.tuning.ladder import StartRun, climb, climb_ladder, open_flow
from tacitfit._lowrank.tuning.stop_rules import is_exact
from tacitfit._selection import matrix_rules as rules
from tacitfit._selection.candidates import Candidate
from tacitfit._selection.path_blend import combine_points

DEFAULT_MAX_RANK = 128


class Data(Protocol):
    def whole(self) -> MatrixLoss: ...

    def split(self) -> tuple[MatrixLoss, Errors] | None:
        """The loss without the held-out data, and errors on that part; None if either is empty."""


@dataclass(frozen=True)
class MatrixSettings:
    """`init_scale` None climbs the ladder. A time for `stop` is in the data's units."""

    init_scale: float | None
    stop: str | float
    max_rank: int | None
    validation_fraction: float
    seed: int
    is_pilot: bool = False
    """If so, the best point of the last run will do, with no refit."""

    @property
    def widest(self) -> int:
        return self.max_rank or DEFAULT_MAX_RANK

    def in_units_of(self, unit: float) -> "MatrixSettings":
        """For the data divided by `unit`."""
        return self if isinstance(self.stop, str) else replace(self, stop=self.stop * unit)

    def start(self, scale: float) -> Start:
        # From a small start few columns wake, so most of a wide one's work would be wasted.
        width = DEFAULT_MAX_RANK if scale > rules.WIDE_FROM else BATCH if scale > rules.VANISHING else 0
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
    errors: np.ndarray | None
    """The blend's errors on the held-out data, before its refit on them."""
    rank_threshold: float


class _Replay:
    """A run's steps, taken again on all the data. Its points must be asked for in order."""

    def __init__(
        self, whole: Callable[[], MatrixLoss], rung: StartRun, first_step: float, meter: Meter
    ) -> None:
        self._whole, self._rung, self._first_step, self._meter = whole, rung, first_step, meter
        self._taken = 0

    @cached_property
    def _flow(self) -> FactorFlow:
        return open_flow(self._whole(), self._rung.start)

    def model_at(self, index: int) -> Model:
        flow = self._flow
        stretch = flow.problem.first_step / self._first_step  # more data make the flow faster
        points, self._taken = self._rung.run.points[self._taken : index + 1], index + 1
        for _ in flow.replay(replace(point.step, length=point.step.length * stretch) for point in points):
            self._meter("refit on all the data")
        return flow.problem.tidied(visible(flow))

    def candidates(self) -> list[Candidate[Model]]:
        return [
            Candidate(
                f"start {self._rung.start.scale:g}, step {k + 1}", point.errors, partial(self.model_at, k)
            )
            for k, point in enumerate(self._rung.run.points)
        ]


def fit_flow(data: Data, settings: MatrixSettings, meter: Meter) -> Fit:
    if not isinstance(settings.stop, str):
        return _fit_until(data.whole(), settings, settings.stop, meter)
    split = data.split()
    if split is None:
        return _fit_null(data.whole(), settings)
    problem, held_out = split
    if settings.init_scale is None:
        rungs = climb_ladder(problem, held_out, settings.start, meter)
    else:
        rungs = [climb(problem, held_out, settings.start(settings.init_scale), meter)]
    last = rungs[-1]
    # A run that agrees with every value has nothing to learn from the held-out ones.
    if (exact := is_exact(last.run.points[-1])) or settings.is_pilot:
        point, model = (last.run.points[-1], last.last_model) if exact else (last.best, last.best_model)
        runs = [[(1.0, problem.tidied(model))]]
        return _finished(problem, runs, last, last.run.points.index(point), point.errors, settings.widest)

    whole = cache(data.whole)
    by_run = [_Replay(whole, rung, problem.first_step, meter).candidates() for rung in rungs]
    del split, problem  # frees the training entries
    best = min(range(len(rungs)), key=lambda number: rungs[number].best.held_loss)
    index = choose_index(*held_out_curve(rungs[best].run.points), settings.stop)
    runs, errors = _refitted(by_run if settings.stop == "best" else [[by_run[best][index]]])
    return _finished(whole(), runs, rungs[best], index, errors, settings.widest)


def _refitted(by_run: list[list[Candidate[Model]]]) -> tuple[list[Parts], np.ndarray]:
    """The points of the best average, each refitted and with its share; and that average's errors."""
    shares = combine_points([point for run in by_run for point in run])
    ends = np.cumsum(list(map(len, by_run)))
    chosen = [
        [(float(share), point) for share, point in zip(part, run, strict=True) if share]
        for part, run in zip(np.split(shares, ends[:-1]), by_run, strict=True)
    ]
    errors = np.sum([share * point.held_out for run in chosen for share, point in run], axis=0)
    return [[(share, point.refit()) for share, point in run] for run in chosen if run], errors


def _fit_until(problem: MatrixLoss, settings: MatrixSettings, time: float, meter: Meter) -> Fit:
    assert settings.init_scale is not None
    flow = FactorFlow(problem, start := settings.start(settings.init_scale))
    run = follow(
        record(flow, flow.explore(time), None), lambda _: None, max_steps=rules.MAX_STEPS, meter=meter
    )
    return _untuned(flow, start, run)


def _fit_null(problem: MatrixLoss, settings: MatrixSettings) -> Fit:
    flow = FactorFlow(problem, start := settings.start(rules.TINY))
    run = Run(list(record(flow, [Step(0)], None)), StopReason.TOO_FEW_VALUES)
    return _untuned(flow, start, run)


def _untuned(flow: FactorFlow, start: Start, run: Run[MatrixPoint]) -> Fit:
    model = flow.problem.tidied(visible(flow))
    return _finished(
        flow.problem, [[(1.0, model)]], StartRun(start, run, model, model), None, None, start.max_width
    )


def _finished(
    problem: MatrixLoss,
    runs: list[Parts],
    rung: StartRun,
    best_index: int | None,
    errors: np.ndarray | None,
    max_rank: int,
) -> Fit:
    loss = rung.run.points[-1].train_loss if errors is None else float(np.mean(errors**2, dtype=float))
    model, values = blended(runs, len(problem.mobilities) == 1, max_rank)
    # The norm of a matrix whose values have a mean square of one, as the data's do.
    unit_norm = problem.size / math.sqrt(max(problem.null_loss, LEAST_LOSS))
    threshold = unit_norm * max(rules.RANK_SHARE * math.sqrt(loss), rules.RANK_FLOOR)
    return Fit(model, values, rung, best_index, loss, errors, threshold)
