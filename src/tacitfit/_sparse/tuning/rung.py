"""One run of the flow, at one depth and start, scored on the folds as it goes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tacitfit._flow.driver import follow
from tacitfit._flow.progress import Meter
from tacitfit._sparse.path.dense_limit import DenseLimit
from tacitfit._sparse.path.fold_flow import Flow, Stretch
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.step.link import clock_speed, linear_link, make_link
from tacitfit._sparse.step.steppers import BackwardEuler
from tacitfit._sparse.tuning.dense_preview import is_far_behind
from tacitfit._sparse.tuning.stop_rule import Mark, PastTheMinimum

TIME_RATIO, DENSE_TIME_RATIO = 1.2, 1.5
_MOST_REFINEMENTS, _PIECES = 3, 8
_LONGEST_RUN, _LONGEST_DENSE_RUN = 1e9, 1e13
"""As ratios of the last time to the first."""


class Rung(NamedTuple):
    depth: int
    start: float
    """On the scaled problem. Infinity is the large-start limit."""

    @property
    def dense(self) -> bool:
        return self.start == math.inf

    def __str__(self) -> str:
        return "the large start" if self.dense else f"depth {self.depth} from {self.start:.3g}"


@dataclass(frozen=True)
class Settings:
    blends: np.ndarray
    stop: str | float
    max_features: int | None
    deep_enough: float = 0.0
    """See `PastTheMinimum`."""
    to_beat: np.ndarray | None = None
    """Each fold's held-out loss on the best rung so far."""


@dataclass(frozen=True)
class Run:
    rung: Rung
    engine: Lockstep | DenseLimit
    times: np.ndarray
    stretches: list[list[Stretch]]
    """For each fold, and last for the full fit. They may reach a little past the last time."""
    scores: np.ndarray
    """(folds and the full fit, times, blends)."""
    stop_reason: str

    @property
    def cut_short(self) -> bool:
        return self.stop_reason.startswith("cut short")

    def columns_used(self, blend: float, intercept: bool) -> np.ndarray:
        """By the full fit, at each time."""
        return np.concatenate([each.columns_used(blend, intercept) for each in self.stretches[-1]])

    def weights(self, fold: int, index: int, blend: float) -> tuple[np.ndarray, np.ndarray]:
        """A fold's working columns at one time, and their weights (columns, outputs) when standardized."""
        for stretch in self.stretches[fold]:
            if index < len(stretch.last):
                break
            index -= len(stretch.last)
        return stretch.columns, stretch.blended(blend)[index]


def _engine(problem: Problem, rung: Rung, settings: Settings) -> tuple[Lockstep | DenseLimit, float]:
    """The engine for a rung, and its time per unit of the public clock."""
    units = problem.units
    large_weight = units.weight / units.variance
    stepper = BackwardEuler()
    if rung.dense:
        flow = Flow(linear_link(large_weight), units, stepper, settings.blends, dense=True)
        return DenseLimit(problem, flow), 2 * units.variance / units.gradient
    link = make_link(rung.depth, rung.start * units.weight, large_weight, problem.positive)
    engine = Lockstep(problem, Flow(link, units, stepper, settings.blends))
    return engine, clock_speed(link, rung.depth, rung.start) / units.gradient


def _time_grid(first: float, speed: float, rung: Rung, settings: Settings) -> np.ndarray:
    ratio = DENSE_TIME_RATIO if rung.dense else TIME_RATIO
    if isinstance(settings.stop, str):
        return first * ratio ** np.arange(math.log(_LONGEST_DENSE_RUN if rung.dense else _LONGEST_RUN, ratio))
    last = settings.stop * speed
    # The same grid as a run that chooses its stop, so that a fit to its chosen time repeats it.
    return np.append(first * ratio ** np.arange(math.log(last / first, ratio) - 1e-6), last)


def run_nothing(problem: Problem, rung: Rung, settings: Settings) -> Run:
    """The null model alone, for a problem on which the flow would never move."""
    engine = Lockstep(problem, Flow(linear_link(1.0), problem.units, BackwardEuler(), settings.blends))
    times, null_models = next(engine.rounds(np.empty(0)))
    scores = np.array([stretch.scores for stretch in null_models])
    rung = Rung(rung.depth, min(rung.start, 1.0))
    return Run(
        rung, engine, times, [[each] for each in null_models], scores, "no column varies with the target"
    )


def run_rung(problem: Problem, rung: Rung, settings: Settings, meter: Meter) -> Run | None:
    """None if the rung is plainly behind an earlier one."""
    engine, speed = _engine(problem, rung, settings)
    if (
        isinstance(engine, DenseLimit)
        and settings.to_beat is not None
        and is_far_behind(problem, engine, settings.to_beat, _time_grid(1.0, speed, rung, settings))
    ):
        return None
    times = _time_grid(engine.first_time(), speed, rung, settings)
    run = _follow_grid(problem, rung, settings, meter, engine, speed, times)
    for _ in range(_MOST_REFINEMENTS if settings.max_features else 0):
        # Several columns can wake in one step. If that leaps over max_features, take it again in pieces.
        counts, crossing = run.columns_used(0.0, problem.response.intercept), len(run.times) - 2
        if crossing < 1 or not counts[crossing] < (settings.max_features or 0) < counts[crossing + 1]:
            break
        times = np.insert(
            times, crossing, np.linspace(times[crossing - 1], times[crossing], _PIECES + 1)[1:-1]
        )
        run = _follow_grid(problem, rung, settings, meter, *_engine(problem, rung, settings), times)
    return run


def _follow_grid(
    problem: Problem,
    rung: Rung,
    settings: Settings,
    meter: Meter,
    engine: Lockstep | DenseLimit,
    speed: float,
    times: np.ndarray,
) -> Run:
    stretches: list[list[Stretch]] = [[] for _ in problem.folds]
    shares = problem.fold_shares

    def marks() -> Iterator[Mark]:
        for steps, round_ in engine.rounds(times):
            for kept, stretch in zip(stretches, round_, strict=True):
                kept.append(stretch)
            by_blend = np.stack([stretch.scores for stretch in round_[:-1]], axis=-1) @ shares
            held, at_best_blend = by_blend.min(axis=1), (np.arange(len(steps)), by_blend.argmin(axis=1))
            awake = np.mean([stretch.awake for stretch in round_], axis=0)
            columns = round_[-1].columns_used(0.0, problem.response.intercept)
            train = np.max(
                [round_[-1].scores[at_best_blend], *(each.train_losses for each in round_)], axis=0
            )
            yield from map(Mark, steps / speed, train, held, awake, columns)

    timed = not isinstance(settings.stop, str)
    exact_loss = problem.response.exact_fit * problem.units.loss
    rule = PastTheMinimum(
        exact_loss,
        settings.max_features or math.inf,
        problem.varying_groups,
        rung.dense,
        settings.deep_enough,
    )
    run = follow(
        marks(),
        rule.too_many_columns if timed else rule,
        max_steps=len(times) + 2,
        meter=lambda status: meter(f"{rung}, {status}"),
    )
    reason = run.stop_reason
    if engine.out_of_memory:
        reason = "cut short: the awake columns outgrew their memory budget"
    elif not timed and len(run.points) > len(times):
        reason = "the flow came to rest"
    scores = np.array([np.concatenate([stretch.scores for stretch in fold]) for fold in stretches])
    passed = np.array([mark.time for mark in run.points])
    return Run(rung, engine, passed, stretches, scores[:, : len(passed)], reason)
