"""The search over initializations. A later candidate is run only if the earlier ones leave room for it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tacitfit._flow.driver import Run, follow
from tacitfit._flow.progress import Meter
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Fold, MatrixPoint, record, spectra, visible
from tacitfit._lowrank.flow.stepping import BATCH, FactorFlow, MatrixLoss, Start, Step
from tacitfit._lowrank.sensing.greedy import GreedyFlow
from tacitfit._lowrank.sensing.problem import Sensing
from tacitfit._lowrank.tuning.stop_rules import is_exact, stop_flow, stop_greedy
from tacitfit._selection import matrix_rules as rules


@dataclass(frozen=True)
class Candidate:
    """The run from one start. `best_models` has each fold's model at the least held-out loss."""

    start: Start
    run: Run[MatrixPoint]
    last_model: Model
    best_models: list[Model]
    inactive: tuple[int, FactorFlow] | None = None
    """The last point at which no column had entered, and the flow there."""

    @property
    def best(self) -> MatrixPoint:
        return min(self.run.points, key=lambda point: point.held_loss)


def open_flow(problem: MatrixLoss, start: Start) -> FactorFlow:
    if start.scale == rules.VANISHING:
        assert isinstance(problem, Sensing)
        return GreedyFlow(problem, start)
    return FactorFlow(problem, start)


def run_from(start: Start, folds: list[Fold], meter: Meter) -> Candidate:
    """Follow the flow on every fold, in steps that the first one chooses, and pool their held-out errors."""
    lead, *others = flows = [open_flow(fold.problem, start) for fold in folds]
    rule = partial(stop_greedy, lead) if isinstance(lead, GreedyFlow) else partial(stop_flow, start.scale)
    least, best_models = math.inf, [flow.model for flow in flows]

    inactive = None

    def steps() -> Iterator[Step]:
        for step in lead.explore():
            for flow in others:
                flow.take(step)
            yield step

    def errors(model: Model) -> np.ndarray:
        models = [model, *(flow.model for flow in others)]
        return np.concatenate([fold.errors(each) for fold, each in zip(folds, models, strict=True)])

    def points() -> Iterator[MatrixPoint]:
        nonlocal least, best_models, inactive
        for number, point in enumerate(record(lead, steps(), errors)):
            if start.scale and lead.masses().max() < rules.INACTIVE:
                inactive = number, lead.continued_on(lead.problem)
            if point.held_loss < least:
                least, best_models = point.held_loss, [flow.model for flow in flows]
            yield point

    run = follow(points(), rule, max_steps=rules.MAX_STEPS, meter=meter)
    return Candidate(start, run, visible(lead), best_models, inactive)


def search_starts(folds: list[Fold], start_at: Callable[[float], Start], meter: Meter) -> list[Candidate]:
    """Run each start that is worth trying, until one fits the data exactly."""
    tried: list[Candidate] = []
    for start in _starts(tried, start_at, can_vanish=isinstance(folds[0].problem, Sensing)):
        tried.append(run_from(start, folds, meter))
        if is_exact(tried[-1].run.points[-1]):
            break
    return tried


def _starts(tried: list[Candidate], start_at: Callable[[float], Start], can_vanish: bool) -> Iterator[Start]:
    """The caller adds each start's run to `tried` before it asks for the next."""
    if can_vanish:
        yield start_at(rules.VANISHING)
    yield start_at(rules.SMALL)
    small = tried[-1].best
    strong, gap = _strong_directions(small)
    is_nearly_exact = small.held_loss <= rules.NEARLY_EXACT
    if not is_nearly_exact and gap <= rules.CLEAR_GAP:
        yield start_at(rules.LARGE)
    if small.held_loss > min(each.best.held_loss for each in tried):
        return
    # With few entries, spurious directions enter before the strong ones have settled, and fit their error.
    if small.train_loss < rules.OVERFITTED * small.held_loss and gap > rules.GAP:
        yield replace(start_at(rules.SMALL), max_width=strong)
    if is_nearly_exact or small.train_loss < rules.INTERPOLATED * small.held_loss:
        yield start_at(rules.TINY)


def _strong_directions(point: MatrixPoint) -> tuple[int, float]:
    """Count the singular values above the widest gap that could end the signal, and return that gap too."""
    values = spectra([point])[0]
    if not values.any():
        return 0, 0.0
    gaps = values / np.maximum(np.append(values[1:], 0), 1e-9 * values[0])
    gaps[values < rules.WEAKEST_STRONG * values[0]] = 0
    # Columns join the flow in batches, and the lag between two batches leaves a gap of its own.
    gaps[BATCH - 1 :: BATCH] = 0
    return int(np.argmax(gaps)) + 1, float(gaps.max())
