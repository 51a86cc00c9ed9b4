"""One run of the flow, at one depth and start, scored on the folds as it goes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tacitfit._flow.driver import follow
from tacitfit._flow.progress import Meter
from tacitfit._sparse.dense_limit import DenseLimit
from tacitfit._sparse.fold_flow import Flow, Stretch
from tacitfit._sparse.link import clock_speed, linear_link, make_link
from tacitfit._sparse.lockstep import Lockstep
from tacitfit._sparse.problem import Problem
from tacitfit._sparse.steppers import BackwardEuler, ErrorControlled, Stepper
from tacitfit._sparse.stop_rule import Mark, PastTheMinimum

TIME_RATIO, FINE_TIME_RATIO, DENSE_TIME_RATIO = 1.2, 1.03, 1.5
_LONGEST_RUN = 1e9
"""As a ratio of the last time to the first."""


class Rung(NamedTuple):
    depth: int
    start: float
    """On the scaled problem. Infinity is the large-start limit."""


@dataclass(frozen=True)
class Settings:
    blends: np.ndarray
    stop_time: float | None
    max_features: int | None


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
    cut_short: bool
    marks: list


def run_rung(problem: Problem, rung: Rung, settings: Settings, meter: Meter) -> Run:
    units, dense = problem.units, rung.start == math.inf
    stepper: Stepper = BackwardEuler() if settings.stop_time is None else ErrorControlled(1e-3, units.weight)
    engine: Lockstep | DenseLimit
    if dense:
        flow = Flow(linear_link(units.weight / units.variance), units, stepper, settings.blends, trim=False)
        engine, speed, ratio = DenseLimit(problem, flow), 2 * units.variance, DENSE_TIME_RATIO
    else:
        link = make_link(rung.depth, rung.start * units.weight, units.weight / units.variance, problem.positive)
        engine = Lockstep(problem, Flow(link, units, stepper, settings.blends))
        speed, ratio = clock_speed(link, rung.depth, rung.start), TIME_RATIO
    speed /= units.gradient
    first = engine.first_time()
    if settings.stop_time is None:
        ratio = FINE_TIME_RATIO if settings.max_features else ratio
        times = first * ratio ** np.arange(math.log(_LONGEST_RUN * (1e4 if dense else 1), ratio))
    else:
        last = settings.stop_time * speed
        times = last / ratio ** np.arange(max(math.ceil(math.log(last / first, ratio)), 0), -1, -1)
    stretches: list[list[Stretch]] = [[] for _ in problem.folds]
    shares = problem.fold_shares

    def marks() -> Iterator[Mark]:
        for steps, round_ in engine.rounds(times):
            for kept, stretch in zip(stretches, round_, strict=True):
                kept.append(stretch)
            held = np.tensordot(shares, [stretch.scores for stretch in round_[:-1]], 1).min(axis=1)
            awake = np.mean([stretch.awake for stretch in round_], axis=0)
            columns = round_[-1].last[:, problem.response.intercept :].any(axis=2).sum(axis=1)
            train = np.max([stretch.train_losses for stretch in round_], axis=0)
            yield from map(Mark, steps / speed, train, held, awake, columns)

    exact_loss = problem.response.exact_fit * problem.null_loss
    rule = PastTheMinimum(exact_loss, settings.max_features or math.inf, dense)
    run = follow(
        marks(),
        rule if settings.stop_time is None else lambda _: None,
        max_steps=len(times) + 2,
        meter=meter,
    )
    reason = run.stop_reason
    if engine.out_of_memory and len(run.points) == sum(len(stretch.last) for stretch in stretches[-1]):
        reason = "cut short: the awake columns outgrew their memory budget"
    scores = np.array([np.concatenate([stretch.scores for stretch in fold]) for fold in stretches])
    return Run(
        rung,
        engine,
        np.array([mark.time for mark in run.points]),
        stretches,
        scores[:, : len(run.points)],
        reason,
        reason.startswith("cut short"),
        run.points,
    )
