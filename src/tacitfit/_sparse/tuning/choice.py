"""A point on a run: a stopping time and an amount of iterate averaging, chosen by held-out loss."""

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
    """The weights of a run at time `index`, moved towards their running mean by the share `average`."""

    run: Run
    held_out: HeldOut
    index: int
    average: float
    scores: np.ndarray
    """The held-out losses (folds, times) at this average, for as long as `max_features` is met."""

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The held-out loss at each time, and its standard error over folds, which is 0 for one fold."""
        shares = self.held_out.shares
        mean = shares @ self.scores
        return mean, np.sqrt(shares @ (self.scores - mean) ** 2 / max(len(shares) - 1, 1))

    @cached_property
    def predictions(self) -> np.ndarray:
        """The linear predictor (outputs, rows) of each held-out row, from the fold that held it out."""
        return self.held_out.predict(self.run.engine, self.weights)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each fold's weights on the scaled working set."""
        return self.run.weights(self.index, self.average)

    def supports(self) -> tuple[np.ndarray, np.ndarray]:
        """Return some columns of X, and a mask of those that each fold uses. The run must not be dense."""
        engine, first = self.run.engine, int(self.run.engine.problem.response.intercept)
        assert isinstance(engine, Lockstep)
        return engine.store.indices[first : self.weights.shape[1]], np.any(self.weights[:, first:], axis=2)

    @property
    def loss(self) -> float:
        """The mean held-out loss."""
        return float(self.curve[0][self.index])

    @property
    def beats_the_null(self) -> bool:
        """Whether its held-out likelihood ratio over the empty model is more than luck would give."""
        is_ranking = self.run.candidate.dense and self.run.engine.problem.response.family.separable
        needed = rules.DENSE_NULL_RATIO if is_ranking else rules.NULL_RATIO
        return bool(self.held_out.likelihood_ratio(self.curve[0][0], self.loss) > needed)

    @cached_property
    def is_clearly_sparse(self) -> bool:
        """Whether the folds agree on a support that predicts, and shrinking its weights does little good."""
        if self.run.candidate.dense or self.average > rules.CLEAR_AVERAGE or not self.beats_the_null:
            return False
        is_separated = self.run.stop_reason is StopReason.FITTED_EXACTLY
        if is_separated and self.run.engine.problem.response.family.separable:
            return False  # a few columns that separate the rows may do so by luck
        is_used = self.supports()[1]
        both, either = (is_used[:-1] & is_used[-1]).sum(axis=1), (is_used[:-1] | is_used[-1]).sum(axis=1)
        return bool(np.mean(both / np.maximum(either, 1)) > rules.CLEAR_OVERLAP)

    def with_prior_average(self, settings: Settings) -> "Choice":
        """Return the point of this run that is likeliest under a prior on the amount of iterate averaging."""
        if self.run.candidate.dense or self.is_clearly_sparse:
            return self

        def cost(average: float, loss: float) -> float:
            penalty = ((average - rules.USUAL_AVERAGE) / rules.AVERAGE_SPREAD) ** 2
            return self.held_out.likelihood_ratio(loss, self.loss) + penalty

        return best_of(self.run, self.held_out, settings, cost)

    def at(self, index: int) -> "Choice":
        """Return the point at another time of the same run."""
        return self if index == self.index else replace(self, index=index)

    def stopped_by(self, stop: str | float) -> "Choice":
        """Return the point at which the estimator's `stop` argument ends this run."""
        return self.at(choose_index(*self.curve, stop))


def best_of(
    run: Run, held_out: HeldOut, settings: Settings, cost: Callable[[float, float], float] | None = None
) -> Choice:
    """Return the point with the least held-out loss over times and averages; a fixed time stays fixed.

    A `cost` of an average and its least loss, if given, chooses among the averages instead.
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
