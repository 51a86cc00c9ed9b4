"""The search of depths and starts, climbed only as far as the data asks."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tacitfit._flow.progress import Meter
from tacitfit._selection import sparse_rules as rules
from tacitfit._selection.candidates import Margin, beats
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.choice import Choice, best_of
from tacitfit._sparse.tuning.ensemble import STEADY_MEMBER, further_members, stacked
from tacitfit._sparse.tuning.fitted import Fitted, fitted_model
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings, run_candidate

_GENTLE_START = 1e-6
"""At depth 2, correlated columns wake together from here, as in an elastic net."""


@dataclass(frozen=True)
class Search:
    """None leaves a choice to the search."""

    depth: int | None
    start: float | None
    may_be_dense: bool
    ensemble: bool = False

    def first(self, problem: SparseProblem) -> Candidate:
        if self.start == math.inf:
            return Candidate(self.depth or 2, self.start)
        # Columns that are not standardized have weights in their own units.
        return Candidate(self.depth or 3, self.start or _tiny_start(self.depth or 3) / problem.units.variance)

    def dense(self) -> list[Candidate]:
        return [Candidate(self.depth or 2, math.inf)] * (self.may_be_dense and not self.start)

    def gentle(self, problem: SparseProblem) -> list[Candidate]:
        """Depth 2, where it pays or must stand in for the dense candidate."""
        if self.start:
            return [Candidate(2, self.start)] * (not self.depth and self.start < math.inf)
        is_wanted = problem.response.family.punishes_confidence or not self.may_be_dense or self.depth == 2
        return [Candidate(2, _GENTLE_START / problem.units.variance)] * (
            is_wanted and self.depth in (None, 2)
        )


def _tiny_start(depth: int) -> float:
    """So small that weights wake one by one, even those a thousandth of the largest."""
    return 1e-30 if depth == 2 else 10.0 ** round(-5 * depth / (depth - 2))


def fit_problem(problem: SparseProblem, search: Search, settings: Settings, meter: Meter) -> Fitted:
    held_out, tried = HeldOut(problem), []

    def fit(candidate: Candidate) -> Choice:
        tried.append(run_candidate(problem, held_out, candidate, settings, meter))
        return best_of(tried[-1], held_out, settings)

    best = fit(search.first(problem))
    if not isinstance(settings.stop, str):
        parts = [(1.0, best)]
    elif search.ensemble and problem.has_signal:
        parts = _averaged(best, search, settings, fit)
    elif not problem.has_signal or _is_clear(best):
        parts = [(1.0, best.stopped_by(settings.stop))]
    else:
        parts = [(1.0, _single_model(best.steadied(settings), search, settings, fit))]
    could_spread = len(tried) > 1 and search.may_be_dense and not search.ensemble and parts[0][1].index > 0
    return fitted_model(parts, tried, could_spread=could_spread)


def _averaged(
    first: Choice, search: Search, settings: Settings, fit: Callable[[Candidate], Choice]
) -> list[tuple[float, Choice]]:
    """One strong column among many weak ones also looks clear, so the first run must beat a dense one."""
    problem = first.run.engine.problem
    rivals = [fit(STEADY_MEMBER)] if search.may_be_dense else []
    if _is_clear(first) and all(_beats(first, rival, rules.ALONE_MARGINS) for rival in rivals):
        return [(1.0, first.stopped_by(settings.stop))]
    stands_out = _has_evidence(first) or not search.may_be_dense
    others = further_members(problem, stands_out) if search.may_be_dense else search.gentle(problem)
    return stacked([*[first] * stands_out, *rivals, *map(fit, others)], settings)


def _single_model(
    best: Choice, search: Search, settings: Settings, fit: Callable[[Candidate], Choice]
) -> Choice:
    for candidate in search.dense():
        best = _better(best, fit(candidate), rules.DENSE_MARGINS)
    for candidate in [] if best.run.candidate.dense else search.gentle(best.run.engine.problem):
        best = _better(best, fit(candidate).steadied(settings), rules.GENTLE_MARGINS)
    return best.stopped_by(settings.stop) if _has_evidence(best) else best.at(0)


def _better(simpler: Choice, other: Choice, margins: tuple[Margin, ...]) -> Choice:
    """A simpler model that would be emptied needs no margin to lose."""
    if not _has_evidence(other):
        return simpler
    needed = margins if _has_evidence(simpler) else (Margin(),)
    return other if _beats(other, simpler, needed) else simpler


def _beats(winner: Choice, loser: Choice, margins: tuple[Margin, ...]) -> bool:
    return beats(winner.predictions, loser.predictions, winner.held_out, margins, winner.held_out.repeats)


def _is_clear(choice: Choice) -> bool:
    return choice.is_clearly_sparse and _has_evidence(choice)


def _has_evidence(choice: Choice) -> bool:
    has_free_scale = choice.run.engine.problem.response.family.has_free_scale
    if_dense = rules.DENSE_EVIDENCE_OF_NUMBERS if has_free_scale else rules.DENSE_EVIDENCE
    needed = if_dense if choice.run.candidate.dense else rules.SPARSE_EVIDENCE
    return bool(choice.held_out.likelihood_ratio(*choice.curve[0][[0, choice.index]]) > needed)
