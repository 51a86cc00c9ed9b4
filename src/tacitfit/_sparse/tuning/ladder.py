"""The ladder of depths and starts, climbed only as far as the data asks."""

import math
from dataclasses import dataclass

import numpy as np

from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._selection.candidates import Candidate, Margin, gain, pick
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.choice import Choice, best_of
from tacitfit._sparse.tuning.fitted import Fitted, fitted_model
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings, run_rung
from tacitfit._sparse.tuning.rung import Rung


@dataclass(frozen=True)
class Ladder:
    """None leaves a choice to the ladder."""

    depth: int | None
    start: float | None
    may_be_dense: bool
    ensemble: bool = False

    def rungs(self, problem: SparseProblem) -> list[Rung]:
        """From the sparsest to the densest."""
        depths = [self.depth] if self.depth else [3, 2]
        if self.start == math.inf:
            return [Rung(depths[-1], self.start)]
        if self.start:
            return [Rung(depth, self.start) for depth in depths]
        # Columns that are not standardized have weights in their own units.
        first = Rung(depths[0], _tiny_start(depths[0]) / problem.units.variance)
        return [first] + [Rung(depths[-1], math.inf)] * self.may_be_dense


def _tiny_start(depth: int) -> float:
    """So small that weights wake one by one, even those a thousandth of the largest."""
    return 1e-30 if depth == 2 else 10.0 ** round(-5 * depth / (depth - 2))


def fit_problem(problem: SparseProblem, ladder: Ladder, settings: Settings, meter: Meter) -> Fitted:
    held_out, choices = HeldOut(problem), []
    for rung in ladder.rungs(problem):
        choices.append(best_of(run_rung(problem, held_out, rung, settings, meter), held_out, settings))
        if not problem.has_signal or (
            len(choices) == 1 and not rung.dense and _clearly_sparse(problem, choices[0])
        ):
            break
    candidates = [Candidate(str(each.run.rung), each.predictions, lambda each=each: each) for each in choices]
    best = pick(candidates, held_out, Margin(0.05, 1)).refit()
    if isinstance(settings.stop, str):
        lower_by, error = gain(held_out(best.at(0).predictions)[0], held_out(best.predictions)[0])
        best = best.stopped_by(settings.stop) if lower_by > error else best.at(0)
    return fitted_model(best, [])


def _clearly_sparse(problem: SparseProblem, choice: Choice) -> bool:
    """Whether the folds agree on the support, and shrinking its weights does little good."""
    if problem.response.family.separable and choice.run.stop_reason is StopReason.FITTED_EXACTLY:
        return False  # a few columns that separate the rows may do so by luck
    is_used = choice.supports()[1]
    shared = (is_used[:-1] & is_used[-1]).sum(axis=1) / np.maximum(
        (is_used[:-1] | is_used[-1]).sum(axis=1), 1
    )
    return choice.blend <= 0.25 and bool(np.mean(shared) > 0.65)
