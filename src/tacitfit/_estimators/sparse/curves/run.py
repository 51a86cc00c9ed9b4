"""One run of the flow on some terms, and the model at its stop."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tacitfit._estimators.sparse.curves.expansion import Expansion, Key
from tacitfit._features.curves.bases import Part
from tacitfit._flow.path import Path
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._selection.sparse_stopping import Mark
from tacitfit._sparse.path.linearly_implicit import START, LinearlyImplicit
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.candidate import LONGEST_RATIO, Candidate
from tacitfit._sparse.tuning.choice import Choice, best_of
from tacitfit._sparse.tuning.fitted import path_of
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings, follow_grid

CANDIDATE = Candidate(2, START)
_PATIENCE, _LEAST_GAIN = 3, 0.5
"""A run ends when so many steps add less to the held-out likelihood ratio than half a lucky column."""
_FEWEST_STEPS, _MOST_STEPS = 6, 50
"""Weights take the first few to leave their start. The last is at 1e15 times the first time."""
_SOARED = 1.5
"""Held-out loss over its least, at which what the training rows still ask for is not signal."""


@dataclass(frozen=True)
class Stopped:
    """Each fold's model at the stop of a run, and last the full fit's, in the units of the engine."""

    tables: dict[Key, np.ndarray]
    """Each term's values (folds, cells, outputs). The intercept is the term of no axes."""
    bent: set[Key]
    """The terms that are more than a line in the full fit."""
    predictor: np.ndarray
    """The full fit's (outputs, rows)."""
    held: np.ndarray
    """(outputs, held-out rows)."""
    coef: np.ndarray
    """The weights on the features, in the user's units."""
    average: float
    path: Path

    def averaged(self, simpler: Self, share: float) -> Self:
        """Return this model with `share` of it taken from one that has only some of its terms."""

        def mixed(own: np.ndarray, other: np.ndarray | float) -> np.ndarray:
            return (1 - share) * own + share * other

        return replace(
            self,
            tables={key: mixed(table, simpler.tables.get(key, 0.0)) for key, table in self.tables.items()},
            bent=self.bent | simpler.bent if share else self.bent,
            predictor=mixed(self.predictor, simpler.predictor),
            held=mixed(self.held, simpler.held),
            coef=mixed(self.coef, simpler.coef),
        )


def run_flow(
    problem: SparseProblem,
    held_out: HeldOut,
    expansion: Expansion,
    is_allowed: dict[Key, np.ndarray],
    settings: Settings,
    meter: Meter,
    optional: Collection[Key],
) -> tuple[Stopped, np.ndarray]:
    """Fit some terms, each in the folds of its mask. Return the model, and every fold's predictor.

    Of the `optional` terms, only as many stay as lower the held-out loss.
    """
    is_allowed = is_allowed | {(): np.ones(len(problem.losses), bool)}
    design, groups = expansion.design(is_allowed)
    engine = LinearlyImplicit(problem, design, groups)

    def stop_rule(marks: Sequence[Mark]) -> StopReason | None:
        now, losses = marks[-1], [mark.held_loss for mark in marks]
        if now.train_loss <= problem.response.family.exact_fit * marks[0].train_loss:
            return StopReason.FITTED_EXACTLY
        if len(marks) < _FEWEST_STEPS or (engine.has_more_signal and now.held_loss < _SOARED * min(losses)):
            return None
        gain = held_out.likelihood_ratio(min(losses[:-_PATIENCE]), min(losses))
        return StopReason.PAST_THE_MINIMUM if gain < _LEAST_GAIN else None

    times = engine.first_time() * LONGEST_RATIO ** np.arange(_MOST_STEPS)
    run = follow_grid(engine, held_out, CANDIDATE, settings, meter, 1.0, times, stop_rule)
    choice = best_of(run, held_out, settings).stopped_by(settings.stop)
    keys, parts = list(is_allowed), [expansion.block(key).basis.parts for key in is_allowed]
    terms = np.repeat(np.arange(len(keys)), list(map(len, parts)))
    weights, held = _trimmed(choice, groups.variances, terms, np.array([key in optional for key in keys]))
    is_bent = weights[-1].any(axis=1) & (np.concatenate(parts) >= Part.SMOOTH)
    tables, predictors, path = design.tables(weights), engine.predictors(weights.mT), path_of(choice, [])
    stopped = Stopped(
        dict(zip(keys, tables, strict=True)),
        {keys[term] for term in terms[is_bent]},
        predictors[-1].copy(),
        held,
        path._points.dense(choice.index).reshape(weights.shape[2], -1),
        choice.average,
        path,
    )
    return stopped, predictors


def _trimmed(
    choice: Choice, variances: np.ndarray, terms: np.ndarray, is_optional: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and held-out predictor with each fold's 1, 2, 4 or more strongest optional terms."""
    sizes = [np.bincount(terms, variances * np.sum(each**2, axis=1)) * is_optional for each in choice.weights]
    ranks = (np.argsort(np.argsort(np.negative(sizes), kind="stable")) * is_optional)[:, terms, None]
    counts = 2 ** np.arange(int(np.count_nonzero(sizes, axis=1).max()).bit_length() + 1)
    options = (choice.weights * (ranks < count) for count in counts)
    scored = ((each, choice.held_out.predict(choice.run.engine, each)) for each in options)
    return min(scored, key=lambda option: choice.held_out(option[1])[0].sum())
