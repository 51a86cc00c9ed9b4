"""The search over candidates: try each depth and initialization that could help, and choose among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from tacitfit._flow.progress import Meter
from tacitfit._selection import sparse_rules as rules
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.choice import Choice, best_of
from tacitfit._sparse.tuning.ensemble import dense_members, stacked
from tacitfit._sparse.tuning.fitted import Fitted, fitted_model
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings, run_candidate

_GENTLE_START = 1e-6
"""At depth 2, correlated columns enter together from here, as in an elastic net."""


@dataclass(frozen=True)
class Search:
    """The candidates that the user's arguments allow. A `depth` or `start` of None is left to the search."""

    depth: int | None
    start: float | None
    may_be_dense: bool
    ensemble: bool = False

    def first(self, problem: SparseProblem) -> Candidate:
        """Return the simplest candidate, which is always run."""
        if self.start == math.inf:
            return Candidate(self.depth or 2, self.start)
        # Columns that are not standardized have weights in their own units.
        return Candidate(self.depth or 3, self.start or _tiny_start(self.depth or 3) / problem.units.variance)

    def dense(self) -> list[Candidate]:
        """Return the large start, if it is allowed."""
        return [Candidate(self.depth or 2, math.inf)] * (self.may_be_dense and not self.start)

    def gentle(self, problem: SparseProblem) -> list[Candidate]:
        """Return depth 2, for classes on a wide table or where it must stand in for the large start."""
        if self.start:
            return [Candidate(2, self.start)] * (not self.depth and self.start < math.inf)
        may_overreach = problem.response.family.punishes_confidence and not problem.is_long
        is_wanted = may_overreach or not self.may_be_dense or self.depth == 2
        return [Candidate(2, _GENTLE_START / problem.units.variance)] * (
            is_wanted and self.depth in (None, 2)
        )


def _tiny_start(depth: int) -> float:
    """Return a start so small that columns enter one by one, even with a thousandth of the largest weight."""
    return 1e-30 if depth == 2 else 10.0 ** round(-5 * depth / (depth - 2))


def fit_problem(problem: SparseProblem, search: Search, settings: Settings, meter: Meter) -> Fitted:
    """Run the candidates with cross-validation, and return the chosen model or the stacked ensemble."""
    held_out, tried = HeldOut(problem), []
    # One output has its `least_loss`. On a wide table, the held-out loss can fall a second time.
    needs_rival = problem.is_long and len(problem.response.offset) > 1

    def fit(candidate: Candidate, rival: Choice | None = None) -> Choice:
        mark = rival.run.marks[rival.index] if rival and needs_rival else None
        tried.append(run_candidate(problem, held_out, candidate, replace(settings, rival=mark), meter))
        return best_of(tried[-1], held_out, settings)

    first = fit(search.first(problem))
    if not isinstance(settings.stop, str) or not problem.has_signal:
        parts = [(1.0, first)]
    elif search.ensemble:
        others = dense_members(problem) if search.may_be_dense else search.gentle(problem)
        parts = stacked([first, *map(fit, others)], settings)
    else:
        best = _single_model(first, search, settings, fit)
        parts = [(1.0, best.stopped_by(settings.stop) if best.beats_the_null else best.at(0))]
    could_spread = len(tried) > 1 and search.may_be_dense and not search.ensemble and parts[0][1].index > 0
    return fitted_model(parts, tried, could_spread=could_spread)


def _single_model(
    first: Choice, search: Search, settings: Settings, fit: Callable[[Candidate, Choice], Choice]
) -> Choice:
    """Return the first run's best point, or a richer candidate's if that predicts better."""
    best = first.with_prior_average(settings)
    if first.is_clearly_sparse or _has_rows_to_spare(best):
        return best
    # Depth 2 is simpler than the large start but far slower, and is not run once that has won.
    for candidate in search.dense() + search.gentle(first.run.engine.problem):
        if not best.run.candidate.dense:
            best = _choose(best, fit(candidate, best).with_prior_average(settings))
    return best


def _choose(simpler: Choice, richer: Choice) -> Choice:
    """Apply the one-standard-error rule to the candidates that beat the empty model."""
    rivals = [each for each in (simpler, richer) if each.beats_the_null] or [simpler]
    is_slight = richer.run.candidate.dense and richer.loss > (1 - rules.LARGE_GAIN) * simpler.loss
    losses = [each.held_out(each.predictions)[0] for each in rivals]
    return rivals[choose_simplest(losses, simpler.held_out.repeats, rules.DENSE_ERRORS if is_slight else 1.0)]


def _has_rows_to_spare(choice: Choice) -> bool:
    """Say whether even the unpenalized fit would be nearly as good as the true weights.

    Estimating a weight costs a held-out likelihood ratio of about 1. Rare classes leave a small loss to
    compare that with, and survival a large one, so the rows must also outnumber the columns.
    """
    problem, held_out, share = choice.run.engine.problem, choice.held_out, rules.SLIGHT_VARIANCE
    columns, outputs = problem.design.shape[1], len(problem.response.offset)
    slight = held_out.likelihood_ratio((1 + share) * choice.loss, choice.loss)
    return choice.beats_the_null and columns * outputs < slight and columns < share * held_out.size
