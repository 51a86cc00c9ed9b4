"""The ladder of depths and starts, climbed only as far as the data asks."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._sparse.path.dense_limit import CHEAP_TO_FACTOR, fits_budget
from tacitfit._sparse.path.problem import Problem
from tacitfit._sparse.tuning.choice import Choice, best_of
from tacitfit._sparse.tuning.rung import Rung, Settings, run_rung
from tacitfit._sparse.tuning.stop_rule import FITTED_EXACTLY

_CELLS_THAT_MAY_ALL_WAKE = 2**23
_LEAST_EVIDENCE = 8


@dataclass(frozen=True)
class Ladder:
    """None leaves a choice to the ladder."""

    depth: int | None
    start: float | None
    may_be_dense: bool

    def rungs(self, problem: Problem) -> list[Rung]:
        """From the sparsest to the densest."""
        depths = [self.depth] if self.depth else [3, 2]
        if self.start == math.inf:
            return [Rung(depths[-1], self.start)]
        if self.start:
            return [Rung(depth, self.start) for depth in depths]
        variance = problem.units.variance  # columns that are not standardized have weights in their own units
        rungs = [Rung(depths[0], _tiny_start(depths[0]) / variance)]
        if depths[-1] == 2:
            is_small = math.prod(problem.design.shape) <= _CELLS_THAT_MAY_ALL_WAKE
            rungs.append(Rung(2, (1e-6 if is_small else 1e-9) / variance))
        return rungs + [Rung(depths[-1], math.inf)] * self.may_be_dense


def _tiny_start(depth: int) -> float:
    """So small that weights wake one by one, even those a thousandth of the largest."""
    return 1e-30 if depth == 2 else 10.0 ** round(-5 * depth / (depth - 2))


@dataclass(frozen=True)
class Climb:
    choice: Choice
    shortfalls: list[str]
    """The rungs that were skipped or cut short, and why."""


def climb(problem: Problem, ladder: Ladder, settings: Settings, meter: Meter) -> Climb:
    best: Choice | None = None
    shortfalls = []
    for rung in ladder.rungs(problem):
        if rung.dense and (reason := _reason_to_skip_dense(problem, best)):
            if best is None:
                raise ValueError(f"init_scale=inf factors a matrix for each fold, and {reason}.")
            shortfalls.append(f"{rung} was skipped: {reason}")
            continue
        run = run_rung(problem, rung, settings, meter)
        if run is None:
            continue
        if run.cut_short:
            shortfalls.append(f"{rung} was {run.stop_reason}")
        choice = best_of(run, settings, problem.fold_shares, problem.response.intercept)
        is_first = best is None
        if best is None or choice.beats(best, errors=0.5):
            best = choice
        settings = replace(
            settings, deep_enough=best.scores[-1, best.index], to_beat=best.scores[:-1, best.index]
        )
        if is_first and not rung.dense and _clearly_sparse(problem, choice):
            break
    assert best is not None
    if isinstance(settings.stop, str):
        best = best.stopped_by(settings.stop) if _beats_the_empty_model(problem, best) else best.at(0)
    return Climb(best, shortfalls)


def _beats_the_empty_model(problem: Problem, choice: Choice) -> bool:
    """A standard error from a few folds is rough: alone, it lets pure noise pass one time in four."""
    empty, response = choice.at(0), problem.response
    if not choice.beats(empty, errors=1):
        return False
    held_out = sum(response.sample_size(fold.scorer.held) for fold in problem.folds[:-1])
    return held_out * response.evidence(empty.loss, choice.loss) > _LEAST_EVIDENCE


def _reason_to_skip_dense(problem: Problem, best: Choice | None) -> str | None:
    if not fits_budget(problem.design, len(problem.folds)):
        return "X is past the budget for it"
    rank = min(problem.design.shape)
    if best and rank > CHEAP_TO_FACTOR and best.index and len(best.support(-1)) < rank / 2:
        return "it is costly here, and the best fit uses few columns"
    return None


def _clearly_sparse(problem: Problem, choice: Choice) -> bool:
    """Whether the folds agree on the support, and shrinking its weights does little good."""
    if problem.response.separable and choice.run.stop_reason == FITTED_EXACTLY:
        return False  # a few columns that separate the rows may do so by luck
    *folds, full = (choice.support(fold) for fold in range(len(choice.scores)))
    shared = [len(np.intersect1d(full, fold)) / max(len(np.union1d(full, fold)), 1) for fold in folds]
    return choice.blend <= 0.25 and bool(np.mean(shared) > 0.65)
