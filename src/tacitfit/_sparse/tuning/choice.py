"""A time and a average on a run, chosen by held-out loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tacitfit._flow.reasons import StopReason
from tacitfit._flow.stopping import choose_index
from tacitfit._selection import sparse_rules as rules
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.tuning.held_out import HeldOut
from tacitfit._sparse.tuning.run import Run, Settings


@dataclass(frozen=True)
class Choice:
    run: Run
    held_out: HeldOut
    index: int
    average: float
    scores: np.ndarray
    """At this average, (folds, times), for as long as `max_features` is met."""

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Held-out loss and its standard error against time. One fold has no spread, and an error of 0."""
        shares = self.held_out.shares
        mean = shares @ self.scores
        return mean, np.sqrt(shares @ (self.scores - mean) ** 2 / max(len(shares) - 1, 1))

    @cached_property
    def predictions(self) -> np.ndarray:
        """For the held-out rows."""
        return self.held_out.predict(self.run.engine, self.weights)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.run.weights(self.index, self.average)

    def supports(self) -> tuple[np.ndarray, np.ndarray]:
        """Of a run that is not dense: some columns of X, and a mask of those that each fold uses."""
        engine, first = self.run.engine, int(self.run.engine.problem.response.intercept)
        assert isinstance(engine, Lockstep)
        return engine.store.indices[first : self.weights.shape[1]], np.any(self.weights[:, first:], axis=2)

    @cached_property
    def is_clearly_sparse(self) -> bool:
        """Whether the folds agree on the support, and shrinking its weights does little good."""
        if self.run.candidate.dense or self.average > rules.CLEAR_AVERAGE:
            return False
        is_separated = self.run.stop_reason is StopReason.FITTED_EXACTLY
        if is_separated and self.run.engine.problem.response.family.separable:
            return False  # a few columns that separate the rows may do so by luck
        is_used = self.supports()[1]
        both, either = (is_used[:-1] & is_used[-1]).sum(axis=1), (is_used[:-1] | is_used[-1]).sum(axis=1)
        return bool(np.mean(both / np.maximum(either, 1)) > rules.CLEAR_OVERLAP)

    def steadied(self, settings: Settings) -> "Choice":
        """At the usual average, unless the evidence for another outweighs the prior."""
        if self.run.candidate.dense or self.is_clearly_sparse:
            return self
        least = self.curve[0][self.index]

        def cost(average: float, loss: float) -> float:
            return (
                self.held_out.likelihood_ratio(loss, least)
                + ((average - rules.USUAL_AVERAGE) / rules.AVERAGE_SPREAD) ** 2
            )

        return best_of(self.run, self.held_out, settings, cost)

    def at(self, index: int) -> "Choice":
        return self if index == self.index else replace(self, index=index)

    def stopped_by(self, stop: str | float) -> "Choice":
        return self.at(choose_index(*self.curve, stop))


def best_of(
    run: Run, held_out: HeldOut, settings: Settings, cost: Callable[[float, float], float] | None = None
) -> Choice:
    """The least held-out loss over times and averages, or for a fixed time over averages.

    With a `cost` of a average and its least loss, that chooses among the averages.
    """
    losses, best = run.scores.T @ held_out.shares, (np.inf, 0, 0, 1)
    for b, (average, curve) in enumerate(zip(settings.averages.tolist(), losses, strict=True)):
        count = len(curve)
        if settings.max_features:
            count = int(np.argmax(np.append(run.columns_used(average) > settings.max_features, True)))
        index = int(curve[:count].argmin()) if isinstance(settings.stop, str) else count - 1
        best = min(best, (cost(average, curve[index]) if cost else curve[index], b, index, count))
    _, b, index, count = best
    return Choice(run, held_out, index, float(settings.averages[b]), run.scores[:, :count, b])
