"""One run of the flow, from one candidate, scored on the folds as it goes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np

from tacitfit._flow.driver import follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._selection.sparse_stopping import Mark, PastTheMinimum
from tacitfit._sparse.path.engine import Engine, Round
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.held_out import HeldOut

_MOST_REFINEMENTS, _PIECES = 3, 8
"""A step in which the columns leap over `max_features` is cut into pieces, down to a 500th of it."""


@dataclass(frozen=True)
class Settings:
    """What every run of a fit shares: the amounts of iterate averaging to score, and when to stop."""

    averages: np.ndarray
    stop: str | float
    max_features: int | None
    rival: Mark | None = None
    """See `PastTheMinimum`."""


@dataclass(frozen=True)
class Run:
    """The path of one candidate in every fold, with its held-out losses."""

    candidate: Candidate
    engine: Engine
    times: np.ndarray
    rounds: list[Round]
    """They may reach a little past the last time."""
    scores: np.ndarray
    """The held-out losses (folds, times, averages)."""
    stop_reason: StopReason
    marks: Sequence[Mark] = ()

    def weights(self, index: int, average: float) -> np.ndarray:
        """Return the weights at one time, on scaled columns: (folds, first of the working set, outputs)."""
        for each in self.rounds:
            if index < len(each.times):
                break
            index -= len(each.times)
        return (1 - average) * each.weights[:, 0, index] + average * each.weights[:, 1, index]

    def full_fit(self, average: float) -> np.ndarray:
        """Return the weights (times, working set, outputs) of the fit on all rows."""
        return joined(self.rounds, average)[: len(self.times)]

    def columns_used(self, average: float) -> np.ndarray:
        """Return the number of columns in the fit on all rows, at each time."""
        return _columns_used(self.engine.problem, self.full_fit(average))


def joined(rounds: list[Round], average: float) -> np.ndarray:
    """Return the last fold's weights at all the times of some rounds, on the last round's working set."""
    parts, done = [(1 - average) * each.weights[-1, 0] + average * each.weights[-1, 1] for each in rounds], 0
    weights = np.zeros((sum(map(len, parts)), *parts[-1].shape[1:]))
    for part in parts:
        weights[done : done + len(part), : part.shape[1]] = part
        done += len(part)
    return weights


def _columns_used(problem: SparseProblem, weights: np.ndarray) -> np.ndarray:
    return weights[:, int(problem.response.intercept) :].any(axis=2).sum(axis=1)


def run_candidate(
    problem: SparseProblem, held_out: HeldOut, candidate: Candidate, settings: Settings, meter: Meter
) -> Run:
    """Follow a candidate's flow in every fold until the stop rule or a fixed time ends it."""
    if not problem.has_signal:
        return _run_nothing(problem, held_out, candidate, settings)
    engine, speed = candidate.engine(problem)
    times = candidate.times(
        engine.first_time(), None if isinstance(settings.stop, str) else settings.stop * speed
    )
    run = follow_grid(engine, held_out, candidate, settings, meter, speed, times)
    for _ in range(_MOST_REFINEMENTS if settings.max_features else 0):
        counts, crossing = run.columns_used(0.0), len(run.times) - 2
        if crossing < 1 or not counts[crossing] < (settings.max_features or 0) < counts[crossing + 1]:
            break
        times = np.insert(
            times, crossing, np.linspace(times[crossing - 1], times[crossing], _PIECES + 1)[1:-1]
        )
        run = follow_grid(candidate.engine(problem)[0], held_out, candidate, settings, meter, speed, times)
    return run


def _run_nothing(problem: SparseProblem, held_out: HeldOut, candidate: Candidate, settings: Settings) -> Run:
    """Return the null model alone, for a problem on which the flow would never move."""
    engine = candidate.null_engine(problem)
    null, finite = engine.null_round(), Candidate(candidate.depth, min(candidate.start, 1.0))
    scores = held_out.scores(engine, null.weights, settings.averages)
    return Run(finite, engine, null.times, [null], scores, StopReason.NO_SIGNAL)


def follow_grid(
    engine: Engine,
    held_out: HeldOut,
    candidate: Candidate,
    settings: Settings,
    meter: Meter,
    speed: float,
    times: np.ndarray,
    stop_rule: Callable[[Sequence[Mark]], StopReason | None] | None = None,
) -> Run:
    """Advance an engine over some times and score it, until `PastTheMinimum` or another rule ends the run."""
    problem, rounds, scores, is_timed = engine.problem, [], [], not isinstance(settings.stop, str)
    # A dense round's directions depend on its last time, so only a whole round repeats a tuned run's weights.
    beyond = candidate.times(times[-1], None)[1:] if is_timed and candidate.dense else times[:0]

    def marks() -> Iterator[Mark]:
        curves = np.full((len(settings.averages), 1), np.inf)
        for each in engine.rounds(np.append(times, beyond)):
            rounds.append(each)
            scores.append(held_out.scores(engine, each.weights, settings.averages))
            curves = np.concatenate([curves[:, -1:], scores[-1].T @ held_out.shares], axis=1)
            held, fell = curves[:, 1:].min(axis=0), (curves[:, 1:] < curves[:, :-1]).any(axis=0)
            columns = _columns_used(problem, each.weights[-1, 0]) if settings.max_features else 0 * held
            train, full = each.train_losses.max(axis=0), each.train_losses[-1]
            fields = each.times / speed, train, held, each.active, columns, full, fell
            yield from starmap(Mark, zip(*(field.tolist() for field in fields), strict=True))

    exact_loss = problem.response.family.exact_fit * problem.units.loss
    most = settings.max_features or math.inf
    least = -math.inf if stop_rule or is_timed else problem.least_loss
    rule = PastTheMinimum(
        exact_loss,
        most,
        problem.varying_groups,
        candidate.dense,
        held_out.likelihood_ratio,
        least,
        settings.rival,
    )
    followed = follow(
        islice(marks(), len(times) + 1),
        stop_rule or (rule.too_many_columns if is_timed else rule),
        max_steps=len(times) + 2,
        meter=lambda status: meter(f"{candidate}, {status}"),
    )
    reason, passed = followed.stop_reason, np.array([mark.time for mark in followed.points])
    if engine.out_of_memory:
        reason = StopReason.OUT_OF_MEMORY
    elif not is_timed and len(passed) > len(times):
        reason = StopReason.AT_REST
    engine.release()
    scored = np.concatenate(scores, axis=1)[:, : len(passed)]
    return Run(candidate, engine, passed, rounds, scored, reason, followed.points)
