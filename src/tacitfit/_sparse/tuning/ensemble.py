"""The ensemble: which dense runs join the sparse one, and their average by stacking."""

import math

import numpy as np

from tacitfit._selection import sparse_rules as rules
from tacitfit._selection.one_standard_error import choose_simplest
from tacitfit._selection.stacking import stacking_weights
from tacitfit._sparse.path.preconditioner import WINDOW, Emphasis
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.choice import Choice
from tacitfit._sparse.tuning.run import Settings


def dense_members(problem: SparseProblem) -> list[Candidate]:
    """Return the runs from the large start, each with its own preconditioner."""
    emphases = [Emphasis.LIGHT_TAILS, Emphasis.CORRELATION, Emphasis.SQUARED_CORRELATION]
    if problem.scaling.standardize:
        emphases += [Emphasis.UNSCALED]
    if _is_spectrum(problem):
        emphases += [Emphasis.SMOOTH, Emphasis.SLOPES, Emphasis.BENDS]
    return [Candidate(2, math.inf, emphasis) for emphasis in emphases]


def _is_spectrum(problem: SparseProblem) -> bool:
    """Say whether neighbouring columns are nearly alike, from one pass over X."""
    scales, shares = problem.scales[-1].copy(), problem.shares[-1]
    scales[problem.layout.kept] = 0.0
    scales[::2] *= -1
    if (count := np.count_nonzero(scales)) < 2 * len(WINDOW):  # most would lie at an edge
        return False
    zigzag = problem.design.multiply(scales[:, None])[:, 0]
    return bool(shares @ (zigzag - shares @ zigzag) ** 2 < rules.SMOOTH * count * problem.units.variance)


def stacked(choices: list[Choice], settings: Settings) -> list[tuple[float, Choice]]:
    """Return the members that stacking gives a weight, with their weights, the largest first.

    A clearly sparse first member is returned alone if the one-standard-error rule prefers it to the stack.
    """
    members, held_out = [each.stopped_by(settings.stop) for each in choices], choices[0].held_out
    # A dense run's first step costs next to nothing in loss, and ranks the rows where the null model cannot.
    members = [
        each.at(max(each.index, each.run.candidate.dense * (len(each.run.times) > 1))) for each in members
    ]
    predictions = [member.predictions for member in members]
    weights = stacking_weights(predictions, held_out, rules.STACKING_RIDGE)
    losses = [held_out(each)[0] for each in (predictions[0], np.tensordot(weights, predictions, 1))]
    if choices[0].is_clearly_sparse and choose_simplest(losses, held_out.repeats) == 0:
        return [(1.0, members[0])]
    parts = [(float(weights[m]), members[m]) for m in np.argsort(-weights, kind="stable") if weights[m]]
    if settings.max_features:
        used = [columns[masks[-1]] for columns, masks in (part.supports() for _, part in parts)]
        if len(np.unique(np.concatenate(used))) > settings.max_features:
            return [(1.0, parts[0][1])]
    return parts
