"""Which runs an ensemble makes, and the share that each gets."""

import math

import numpy as np

from tacitfit._selection import sparse_rules as rules
from tacitfit._selection.stacking import stacking_weights
from tacitfit._sparse.path.preconditioner import FEWEST_FOR_SPECTRUM, Basis
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import Candidate
from tacitfit._sparse.tuning.choice import Choice
from tacitfit._sparse.tuning.run import Settings

STEADY_MEMBER = Candidate(2, math.inf, damping=rules.DAMPING)
_FOCUSED_MEMBER = Candidate(2, math.inf, focus=1.0, damping=rules.DAMPING / 2)


def further_members(problem: SparseProblem, columns_stand_out: bool) -> list[Candidate]:
    """Where the first run found no column that stands out, their correlations are mostly noise."""
    is_raw_useful = problem.scaling.standardize and _share_a_unit(problem)
    bases = [Basis.RAW] * is_raw_useful + [Basis.SMOOTH, Basis.BENDS] * _is_spectrum(problem)
    return [_FOCUSED_MEMBER] * columns_stand_out + [Candidate(2, math.inf, basis) for basis in bases]


def _share_a_unit(problem: SparseProblem) -> bool:
    scales = problem.scaling.without_priority(problem.scales[-1])
    scales[problem.layout.kept] = 0.0
    return bool(np.median(scales[scales > 0]) < rules.ONE_UNIT * scales[scales > 0].min())


def _is_spectrum(problem: SparseProblem) -> bool:
    """Whether neighbouring columns are nearly alike. It takes one pass."""
    scales, shares = problem.scales[-1].copy(), problem.shares[-1]
    scales[problem.layout.kept] = 0.0
    scales[::2] *= -1
    if (count := np.count_nonzero(scales)) < FEWEST_FOR_SPECTRUM:
        return False
    zigzag = problem.design.multiply(scales[:, None])[:, 0]
    return bool(shares @ (zigzag - shares @ zigzag) ** 2 < rules.SMOOTH * count * problem.units.variance)


def stacked(choices: list[Choice], settings: Settings) -> list[tuple[float, Choice]]:
    """The members that get a share, the largest first."""
    members = [each.steadied(settings).stopped_by(settings.stop) for each in choices]
    # A dense run's first step costs next to nothing in loss, and ranks the rows where the null model cannot.
    members = [
        each.at(max(each.index, each.run.candidate.dense * (len(each.run.times) > 1))) for each in members
    ]
    shares = stacking_weights([member.predictions for member in members], members[0].held_out, rules.EVENNESS)
    parts = [(float(shares[m]), members[m]) for m in np.argsort(-shares, kind="stable") if shares[m]]
    if settings.max_features:
        used = np.concatenate(
            [columns[masks[-1]] for columns, masks in (part.supports() for _, part in parts)]
        )
        if len(np.unique(used)) > settings.max_features:
            return [(1.0, parts[0][1])]
    return parts
