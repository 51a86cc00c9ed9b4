"""One run of the flow on some terms, stopped by held-out loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tacitfit._estimators.sparse.curves.expansion import Expansion, Key
from tacitfit._flow.driver import follow
from tacitfit._flow.progress import Meter
from tacitfit._flow.reasons import StopReason
from tacitfit._flow.stopping import choose_index
from tacitfit._sparse.path.linearly_implicit import LinearlyImplicit
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Settings

_PATIENCE, _LEAST_GAIN = 2, 0.5
"""A run ends when so many steps add less to the held-out likelihood ratio than half a lucky column."""
_FEWEST_STEPS, _MOST_STEPS = 6, 50
"""Weights take the first few to leave their start. The last is at 1e15 times the first time."""
_SOARED = 1.5
"""Held-out loss over its least, at which what the training rows still ask for is not signal."""


class Mark(NamedTuple):
    """The folds at one time, and at the best average for it."""

    time: float
    train_loss: float
    fold_losses: np.ndarray
    held_loss: float
    average: float
    weights: np.ndarray
    has_more_signal: bool


@dataclass(frozen=True)
class Run:
    keys: Sequence[Key]
    marks: list[Mark]
    index: int
    stop_reason: StopReason
    standard_errors: np.ndarray
    """Of the held-out loss at each time."""
    tables: list[np.ndarray]
    """Each term's values (cells, folds, outputs) at the stop, and last the intercept's."""
    predictors: np.ndarray
    """(folds, outputs, rows), at the stop."""
    held: np.ndarray
    """(outputs, held-out rows)."""

    def averaged(self, earlier: "Run", share: float) -> "Run":
        """Return this run with `share` of its model taken from one whose terms are its first."""
        *tables, intercept = earlier.tables
        weights, mark = earlier.marks[earlier.index].weights, self.marks[self.index]
        weights = np.insert(weights, [-1] * (mark.weights.shape[2] - weights.shape[2]), 0, axis=2)
        tables += [0 * table for table in self.tables[len(tables) : -1]]

        def mixed(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            return own + share * (other - own)

        marks = [
            each._replace(weights=mixed(mark.weights, weights)) if each is mark else each
            for each in self.marks
        ]
        return replace(
            self,
            marks=marks,
            tables=list(map(mixed, self.tables, [*tables, intercept])),
            predictors=mixed(self.predictors, earlier.predictors),
            held=mixed(self.held, earlier.held),
        )


def run_flow(
    problem: SparseProblem,
    held_out: HeldOut,
    expansion: Expansion,
    is_allowed: dict[Key, np.ndarray],
    settings: Settings,
    meter: Meter,
) -> Run:
    """`is_allowed` has the terms, each with a mask of the folds in which it may enter."""
    keys, response = list(is_allowed), problem.response
    design, groups = expansion.design(keys, np.array(list(is_allowed.values())).T)
    repeats = np.ones(len(response.weights))
    repeats[response.weights > 0] = response.repeats(np.flatnonzero(response.weights))
    flow = LinearlyImplicit(design, problem.losses, groups, repeats)
    sizes = [len(held) for _, held in problem.splits]
    folds = np.repeat(np.arange(len(sizes)), sizes)

    def marks() -> Iterator[Mark]:
        before, mean_weights, mean_held = 0.0, np.zeros(1), np.zeros(1)
        for time, train_loss, weights, predictors, errors, has_more_signal in flow.points():
            held, share = predictors[folds, :, held_out.rows].T, 1 - before / time if time else 1.0
            mean_weights = mean_weights + share * (weights - mean_weights)
            mean_held, before = mean_held + share * (held - mean_held), time
            losses = [held_out(held + average * (mean_held - held))[0] for average in settings.averages]
            best = int(np.argmin([each.sum() for each in losses]))
            by_fold, average = np.bincount(folds, losses[best]), float(settings.averages[best])
            weights = flow.pruned(weights + average * (mean_weights - weights), errors)
            yield Mark(
                time, train_loss, by_fold / held_out.shares, by_fold.sum(), average, weights, has_more_signal
            )

    def stop_rule(marks: Sequence[Mark]) -> StopReason | None:
        now, losses = marks[-1], [mark.held_loss for mark in marks]
        if now.train_loss <= response.family.exact_fit * marks[0].train_loss:
            return StopReason.FITTED_EXACTLY
        if len(marks) < _FEWEST_STEPS or (now.has_more_signal and now.held_loss < _SOARED * min(losses)):
            return None
        gain = held_out.likelihood_ratio(min(losses[:-_PATIENCE]), min(losses))
        return StopReason.PAST_THE_MINIMUM if gain < _LEAST_GAIN else None

    followed = follow(marks(), stop_rule, max_steps=_MOST_STEPS, meter=lambda text: meter(f"curves, {text}"))
    points, reason = followed.points, followed.stop_reason
    losses = np.array([mark.held_loss for mark in points])
    deviations = np.array([mark.fold_losses for mark in points]) - losses[:, None]
    errors = np.sqrt(deviations**2 @ held_out.shares / max(len(sizes) - 1, 1))
    index = choose_index(losses, errors, settings.stop)
    weights = points[index].weights
    tables = design.tables(weights.reshape(-1, weights.shape[2]).T)
    predictors = flow.predict(weights)
    return Run(
        keys,
        points,
        index,
        StopReason.NO_SIGNAL if reason is StopReason.REQUESTED_TIME else reason,
        errors,
        [table.reshape(-1, *weights.shape[:2]) for table in tables],
        predictors,
        predictors[folds, :, held_out.rows].T,
    )
