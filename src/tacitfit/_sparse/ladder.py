"""The ladder of depths and starts, climbed only as far as the data asks."""

import math
from dataclasses import dataclass

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._sparse.choice import Choice, best_of
from tacitfit._sparse.dense_limit import fits_budget
from tacitfit._sparse.problem import Problem
from tacitfit._sparse.rung import Rung, Settings, run_rung


@dataclass(frozen=True)
class Climb:
    choice: Choice
    shortfalls: list[str]
    """The rungs that were skipped or cut short, and why."""


def small_start(depth: int) -> float:
    """So small that a weight a thousandth of the largest still wakes well before the noise does."""
    return 1e-8 if depth == 2 else 10.0 ** round(-5 * depth / (depth - 2))


def rungs_for(depth: int | None, start: float | None, may_be_dense: bool) -> list[Rung]:
    """From the sparsest to the densest. None leaves a choice to the ladder."""
    depths = [depth] if depth else [3, 2]
    if start == math.inf:
        return [Rung(depths[-1], start)]
    if start:
        return [Rung(each, start) for each in depths]
    return [Rung(each, small_start(each)) for each in depths] + [Rung(depths[-1], math.inf)] * may_be_dense


def climb(problem: Problem, rungs: list[Rung], settings: Settings, meter: Meter) -> Climb:
    best: Choice | None = None
    shortfalls = []
    for rung in rungs:
        if rung.dense and not fits_budget(problem.design, len(problem.folds)):
            if best is None:
                raise ValueError("X is too large for init_scale=inf, which factors a matrix for each fold.")
            shortfalls.append(f"{rung} was skipped: X is past its budget")
            continue
        run = run_rung(problem, rung, settings, meter)
        if run.cut_short:
            shortfalls.append(f"{rung} was {run.stop_reason}")
        choice = best_of(run, settings, problem.fold_shares, problem.response.intercept)
        if best is None or _clearly_better(choice, best):
            best = choice
        if _clearly_sparse(best):
            break
    assert best is not None
    if isinstance(settings.stop, str):
        best = best.stopped_by(settings.stop) if _beats_the_empty_model(best) else best.at(0)
    return Climb(best, shortfalls)


def _clearly_better(denser: Choice, sparser: Choice) -> bool:
    gain, error = denser.gain_over(sparser)
    return gain > 0.5 * error


def _beats_the_empty_model(choice: Choice) -> bool:
    gain, error = choice.gain_over(choice.at(0))
    return gain > error


def _clearly_sparse(choice: Choice) -> bool:
    """Whether the folds agree on the support, and shrinking its weights does not help."""
    if choice.blend > 0.3 or choice.run.rung.dense:
        return False
    *folds, full = (choice.support(fold) for fold in range(len(choice.scores)))
    shared = np.mean(
        [len(np.intersect1d(full, fold)) / max(len(np.union1d(full, fold)), 1) for fold in folds]
    )
    return bool(shared > 0.8)
