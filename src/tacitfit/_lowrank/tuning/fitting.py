"""Choosing the start and the stop on held-out data, and then following the same steps on all of it."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.stopping import choose_index
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Fold, MatrixPoint, held_out_curve, record, visible
from tacitfit._lowrank.flow.stepping import BATCH, LEAST_LOSS, FactorFlow, MatrixLoss, Start, Step
from tacitfit._lowrank.tuning.averaging import Parts, averaged, choose_average, weighted_errors
from tacitfit._lowrank.tuning.starts import Candidate, open_flow, run_from, search_starts
from tacitfit._lowrank.tuning.stop_rules import is_exact
from tacitfit._selection import matrix_rules as rules
from tacitfit._selection.one_standard_error import choose_simplest

DEFAULT_MAX_RANK = 128


class Data(Protocol):
    def whole(self) -> MatrixLoss: ...

    def folds(self) -> list[Fold]:
        """Return no folds if there are too few values to hold some out and fit the rest."""


@dataclass(frozen=True)
class MatrixSettings:
    """An `init_scale` of None searches over starts. A time for `stop` is in the data's units."""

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
        """Return the settings for the data divided by `unit`."""
        return self if isinstance(self.stop, str) else replace(self, stop=self.stop * unit)

    def start(self, scale: float) -> Start:
        width = DEFAULT_MAX_RANK if scale > rules.WIDE_FROM else BATCH if scale > rules.VANISHING else 0
        return Start(scale, width, self.widest, self.seed)


@dataclass(frozen=True)
class Fit:
    """`chosen` is the run from the chosen start, and `best_index` the chosen point of that run."""

    model: Model
    singular_values: np.ndarray
    chosen: Candidate
    best_index: int | None
    loss: float
    """The model's held-out loss, or the training loss if nothing was held out."""
    errors: np.ndarray | None
    """The model's errors on the held-out data, before its refit on them."""
    rank_threshold: float


def fit_flow(data: Data, settings: MatrixSettings, meter: Meter) -> Fit:
    if not isinstance(settings.stop, str):
        return _fit_until(data.whole(), settings, settings.stop, meter)
    if not (folds := data.folds()):
        return _fit_null(data.whole(), settings)
    if settings.init_scale is None:
        tried = search_starts(folds, settings.start, meter)
    else:
        tried = [run_from(settings.start(settings.init_scale), folds, meter)]
    problem, last = folds[0].problem, tried[-1]
    # A run that agrees with every value has nothing to learn from the held-out ones.
    if (exact := is_exact(last.run.points[-1])) or settings.is_pilot:
        point, model = (last.run.points[-1], last.last_model) if exact else (last.best, last.best_models[0])
        runs = [[(1.0, problem.tidied(model))]]
        return _finished(problem, runs, last, last.run.points.index(point), point.errors, settings.widest)

    first_step = problem.first_step
    del folds, problem  # frees the training entries
    # The smaller the start and the narrower the factors, the lower the rank.
    tried.sort(key=lambda each: (each.start.max_width, each.start.scale))
    chosen = tried[choose_simplest([np.square(each.best.errors) for each in tried])]
    index = choose_index(*held_out_curve(chosen.run.points), settings.stop)
    if settings.stop == "best":
        errors = [point.errors for each in tried for point in each.run.points]
        weights = choose_average(errors, [len(each.run.points) for each in tried])
    else:
        tried, errors = [chosen], [point.errors for point in chosen.run.points]
        weights = (np.arange(len(errors)) == index).astype(float)
    whole, by_run = data.whole(), np.split(weights, np.cumsum([len(each.run.points) for each in tried])[:-1])
    runs = [
        _replayed(whole, each, its_weights, first_step, meter)
        for each, its_weights in zip(tried, by_run, strict=True)
        if its_weights.any()
    ]
    held = weighted_errors(weights, errors)
    return _finished(whole, runs, chosen, index, held, settings.widest)


def _replayed(
    whole: MatrixLoss, candidate: Candidate, weights: np.ndarray, first_step: float, meter: Meter
) -> Parts:
    """Take a run's steps again on all the data, and return its models at the points that have a weight."""
    # Until a column enters, the steps only turn the columns towards the data, which need not be done twice.
    done, flow = candidate.inactive or (-1, None)
    flow = flow.continued_on(whole) if flow else open_flow(whole, candidate.start)
    stretch = whole.first_step / first_step  # more data make the flow faster
    parts = [(early, whole.tidied(visible(flow)))] if (early := float(weights[: done + 1].sum())) else []
    later = zip(
        candidate.run.points[done + 1 :], np.trim_zeros(weights[done + 1 :], "b").tolist(), strict=False
    )
    for point, weight in later:
        flow.take(replace(point.step, length=point.step.length * stretch))
        meter("refit on all the data")
        if weight:
            parts.append((weight, whole.tidied(visible(flow))))
    return parts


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
        flow.problem, [[(1.0, model)]], Candidate(start, run, model, [model]), None, None, start.max_width
    )


def _finished(
    problem: MatrixLoss,
    runs: list[Parts],
    chosen: Candidate,
    best_index: int | None,
    errors: np.ndarray | None,
    max_rank: int,
) -> Fit:
    loss = chosen.run.points[-1].train_loss if errors is None else float(np.mean(errors**2, dtype=float))
    model, values = averaged(runs, len(problem.preconditioners) == 1, max_rank)
    # The norm of a matrix whose values have a mean square of one, as the data's do.
    unit_norm = problem.size / math.sqrt(max(problem.null_loss, LEAST_LOSS))
    threshold = unit_norm * max(rules.RANK_SHARE * math.sqrt(loss), rules.RANK_FLOOR)
    return Fit(model, values, chosen, best_index, loss, errors, threshold)
