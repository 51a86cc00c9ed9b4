"""Choosing a time and a blend on a run, and comparing two such choices, by held-out loss."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tacitfit._flow.stopping import choose_index
from tacitfit._sparse.path.column_store import INTERCEPT
from tacitfit._sparse.tuning.rung import Run, Settings


def mean_and_error(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis, which is the folds. One fold has no spread to measure, and gives an error of 0."""
    mean = shares @ scores
    return mean, np.sqrt(shares @ (scores - mean) ** 2 / max(len(shares) - 1, 1))


@dataclass(frozen=True)
class Choice:
    run: Run
    shares: np.ndarray
    index: int
    blend: float
    scores: np.ndarray
    """At this blend, (folds and the full fit, times), for as long as `max_features` is met."""

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Held-out loss and its standard error against time."""
        return mean_and_error(self.scores[:-1], self.shares)

    @property
    def loss(self) -> float:
        return float(self.curve[0][self.index])

    def beats(self, other: "Choice", errors: float) -> bool:
        """Whether the held-out loss is lower by this many standard errors of the fold-by-fold difference."""
        gain, error = mean_and_error(
            other.scores[:-1, other.index] - self.scores[:-1, self.index], self.shares
        )
        return bool(gain > errors * error + 1e-12 * self.curve[0][0])

    def at(self, index: int) -> "Choice":
        return replace(self, index=index)

    def stopped_by(self, stop: str | float) -> "Choice":
        return self.at(choose_index(*self.curve, stop))

    def support(self, fold: int) -> np.ndarray:
        columns, weights = self.run.weights(fold, self.index, self.blend)
        return columns[weights.any(axis=1) & (columns != INTERCEPT)]


def best_of(run: Run, settings: Settings, shares: np.ndarray, intercept: bool) -> Choice:
    """The least held-out loss over times and blends, or for a fixed time over blends."""
    choices = []
    for blend, scores in zip(settings.blends.tolist(), np.moveaxis(run.scores, 2, 0), strict=True):
        if settings.max_features:
            too_many = run.columns_used(blend, intercept) > settings.max_features
            scores = scores[:, : np.argmax(np.append(too_many, True))]
        choice = Choice(run, shares, 0, blend, scores)
        choices.append(choice.stopped_by("best" if settings.stop == "1se" else settings.stop))
    return min(choices, key=lambda choice: choice.loss)
