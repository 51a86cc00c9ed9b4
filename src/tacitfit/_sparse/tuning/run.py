"""One run of the flow, from one rung, scored on the folds as it goes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tacitfit._flow.driver import follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._selection.sparse_stopping import Mark, PastTheMinimum
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.path.stretch import Stretch
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.rung import Rung

_MOST_REFINEMENTS, _PIECES = 3, 8


@dataclass(frozen=True)
class Settings:
    blends: np.ndarray
    stop: str | float
    max_features: int | None


@dataclass(frozen=True)
class Run:
    rung: Rung
    engine: Engine
    times: np.ndarray
    stretches: list[list[Stretch]]
    """For each fold, and last for the full fit. They may reach a little past the last time."""
    scores: np.ndarray
    """(folds, times, blends)."""
    stop_reason: StopReason
    marks: list[Mark]

    def weights(self, fold: int, index: int, blend: float) -> np.ndarray:
        """A fold's standardized weights (first columns of its working set, outputs) at one time."""
        for stretch in self.stretches[fold]:
            if index < len(stretch.awake):
                break
            index -= len(stretch.awake)
        last, averaged = stretch.weights[:, index]
        return (1 - blend) * last + blend * averaged

    def full_fit(self, blend: float) -> np.ndarray:
        """Its weights (times, working set, outputs)."""
        return joined(self.stretches[-1], blend)[: len(self.times)]

    def columns_used(self, blend: float) -> np.ndarray:
        return _columns_used(self.engine.problem, self.full_fit(blend))


def joined(stretches: list[Stretch], blend: float) -> np.ndarray:
    parts, done = [stretch.blended(blend) for stretch in stretches], 0
    weights = np.zeros((sum(map(len, parts)), *parts[-1].shape[1:]))
    for part in parts:
        weights[done : done + len(part), : part.shape[1]] = part
        done += len(part)
    return weights


def _columns_used(problem: SparseProblem, weights: np.ndarray) -> np.ndarray:
    return weights[:, int(problem.response.intercept) :].any(axis=2).sum(axis=1)


def run_rung(problem: SparseProblem, held_out: HeldOut, rung: Rung, settings: Settings, meter: Meter) -> Run:
    if not problem.has_signal:
        return _run_nothing(problem, held_out, rung, settings)
    engine, speed = rung.engine(problem)
    times = rung.times(engine.first_time(), None if isinstance(settings.stop, str) else settings.stop * speed)
    run = _follow_grid(engine, held_out, rung, settings, meter, speed, times)
    for _ in range(_MOST_REFINEMENTS if settings.max_features else 0):
        # Several columns can wake in one step. If that leaps over max_features, take it again in pieces.
        counts, crossing = run.columns_used(0.0), len(run.times) - 2
        if crossing < 1 or not counts[crossing] < (settings.max_features or 0) < counts[crossing + 1]:
            break
        times = np.insert(
            times, crossing, np.linspace(times[crossing - 1], times[crossing], _PIECES + 1)[1:-1]
        )
        run = _follow_grid(rung.engine(problem)[0], held_out, rung, settings, meter, speed, times)
    return run


def _run_nothing(problem: SparseProblem, held_out: HeldOut, rung: Rung, settings: Settings) -> Run:
    """The null model alone, for a problem on which the flow would never move."""
    engine = rung.null_engine(problem)
    null_models = [flow.stay() for flow in engine.flows]
    scores, stretches = _score(engine, held_out, null_models, settings), [[each] for each in null_models]
    return Run(
        Rung(rung.depth, min(rung.start, 1.0)),
        engine,
        np.zeros(1),
        stretches,
        scores,
        StopReason.NO_SIGNAL,
        [],
    )


def _score(engine: Engine, held_out: HeldOut, stretches: list[Stretch], settings: Settings) -> np.ndarray:
    predictors = [
        flow.held_out(each.weights) for flow, each in zip(engine.flows[:-1], stretches, strict=False)
    ]
    return held_out.scores(np.concatenate(predictors, axis=-1), settings.blends)


def _follow_grid(
    engine: Engine,
    held_out: HeldOut,
    rung: Rung,
    settings: Settings,
    meter: Meter,
    speed: float,
    times: np.ndarray,
) -> Run:
    problem, rounds, scores = engine.problem, [], []

    def marks() -> Iterator[Mark]:
        for steps, stretches in engine.rounds(times):
            rounds.append(stretches)
            scores.append(_score(engine, held_out, stretches, settings))
            held = (scores[-1].T @ held_out.shares).min(axis=0)
            train = np.array([stretch.train_losses for stretch in stretches]).max(axis=0)
            awake = sum(stretch.awake for stretch in stretches) / len(stretches)
            columns = _columns_used(problem, stretches[-1].weights[0])
            yield from map(Mark, *np.array([steps / speed, train, held, awake, columns]).tolist())

    is_timed = not isinstance(settings.stop, str)
    exact_loss = problem.response.family.exact_fit * problem.units.loss
    rule = PastTheMinimum(exact_loss, settings.max_features or math.inf, problem.varying_groups, rung.dense)
    followed = follow(
        marks(),
        rule.too_many_columns if is_timed else rule,
        max_steps=len(times) + 2,
        meter=lambda status: meter(f"{rung}, {status}"),
    )
    reason, passed = followed.stop_reason, np.array([mark.time for mark in followed.points])
    if engine.out_of_memory:
        reason = StopReason.OUT_OF_MEMORY
    elif not is_timed and len(passed) > len(times):
        reason = StopReason.AT_REST
    by_fold = [list(fold) for fold in zip(*rounds, strict=True)]
    return Run(
        rung,
        engine,
        passed,
        by_fold,
        np.concatenate(scores, axis=1)[:, : len(passed)],
        reason,
        followed.points,
    )
