"""What is predicted, for each family: the data behind a loss, and how held-out rows score it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp, xlogy

from tacitfit._sparse import losses
from tacitfit._sparse.losses import Loss

_DOUBTFUL_ROWS = 0.1


@dataclass(frozen=True)
class Scorer:
    """Scores the `held` rows from predictions on `rows`, as the first loss less any others."""

    rows: np.ndarray
    losses: tuple[Loss, ...]
    held: np.ndarray

    def __call__(self, last: np.ndarray, averaged: np.ndarray, blends: np.ndarray) -> np.ndarray:
        first, *others = (losses.blended_losses(loss, last, averaged, blends) for loss in self.losses)
        return first - sum(others)


@dataclass(frozen=True)
class Response:
    """The squared loss. `target` and `offset` are (outputs, rows)."""

    target: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool
    unit: np.ndarray = field(default_factory=lambda: np.ones(1), kw_only=True)
    """What each target and its offset were divided by."""

    kind: ClassVar[int] = losses.SQUARED
    threshold: ClassVar[float] = 0.0
    loss_name: ClassVar[str] = "mean squared error"
    loss_factor: ClassVar[float] = 2.0
    exact_fit: ClassVar[float] = 1e-14
    """The share of the null model's loss at which a run has nothing left to fit."""
    separable: ClassVar[bool] = False
    """Whether weights can fit better and better by growing without end."""

    @property
    def centred(self) -> bool:
        """Whether shifting a column leaves the model as it was."""
        return self.intercept

    @cached_property
    def baseline(self) -> np.ndarray:
        """A first guess at the intercepts, which the engine treats as part of the offset."""
        return self._guess_intercepts() if self.intercept else np.zeros(len(self.offset))

    @cached_property
    def rounding(self) -> float:
        """The size of a gradient that could be rounding error alone."""
        return 4e-16 * float(np.abs(self.target[:, self.weights > 0]).max())

    def sample_size(self, rows: np.ndarray) -> float:
        """Whole-number weights count as repeated rows."""
        weights = self.weights[rows]
        return float(weights.sum()) if np.array_equal(weights, weights.round()) else len(rows)

    def evidence(self, null_loss: float, loss: float) -> float:
        """Twice the log of the likelihood ratio for one row, with any free scale estimated."""
        if self.kind not in (losses.SQUARED, losses.POISSON):
            return 2 * (null_loss - loss)
        return len(self.offset) * math.log(null_loss / max(loss, 1e-16 * null_loss))

    def rescaled(self, predictor: np.ndarray, least: float = 0.0) -> Self:
        """With each target in units of its spread about `predictor`, so that none outweighs another."""
        spreads = [
            max(self._spread(errors), least) or 1.0 for errors in self.target - self.offset - predictor
        ]
        unit = np.array(spreads)[:, None]
        return replace(
            self, target=self.target / unit, offset=self.offset / unit, unit=self.unit * unit[:, 0]
        )

    def _spread(self, errors: np.ndarray) -> float:
        peak = np.abs(errors[self.weights > 0]).max()  # squares could overflow
        spread = peak and peak * np.sqrt(np.average((errors / peak) ** 2, weights=self.weights))
        return float(spread) if spread > 4 * self.rounding else 0.0

    def reported(self, loss: np.ndarray) -> np.ndarray:
        """The engine's loss as users see it. That of several targets stays summed over their own units."""
        return self.loss_factor * loss * (self.unit[0] ** 2 if len(self.unit) == 1 else 1.0)

    def _guess_intercepts(self) -> np.ndarray:
        return np.average(self.target - self.offset, axis=1, weights=self.weights)

    def _loss_target(self, rows: np.ndarray, share: np.ndarray) -> np.ndarray:
        return self.target.take(rows, axis=1)

    def ordered(self, rows: np.ndarray) -> np.ndarray:
        """The rows in the order that `loss` needs."""
        return rows

    def loss(self, rows: np.ndarray, share: np.ndarray | None = None) -> Loss:
        """The weighted mean loss on `rows`."""
        if share is None:
            share = self.weights[rows] / self.weights[rows].sum()
        offset = self.offset.take(rows, axis=1) + self.baseline[:, None]
        return Loss(self.kind, self._loss_target(rows, share), share, offset, self.threshold)

    def scorer(self, train: np.ndarray, held: np.ndarray) -> Scorer | None:
        """None if a model fitted on `train` cannot be scored on `held`."""
        return Scorer(held, (self.loss(held),), held)


class Huber(Response):
    kind = losses.HUBER
    loss_name = "Huber loss"
    loss_factor = 1.0
    threshold = 1.345  # in spreads: 95% as efficient as least squares on normal noise

    def _spread(self, errors: np.ndarray) -> float:
        """From the median error, unless most rows have none."""
        spread = 1.4826 * weighted_median(np.abs(errors), self.weights)
        return spread if spread > 4 * self.rounding else super()._spread(errors)

    def _guess_intercepts(self) -> np.ndarray:
        return np.array([weighted_median(row, self.weights) for row in self.target - self.offset])

    @cached_property
    def rounding(self) -> float:
        return 4e-16 * float(np.abs(self._guess_intercepts()).max())


class Counts(Response):
    kind = losses.POISSON
    loss_name = "mean Poisson deviance"
    exact_fit = 1e-11

    def _guess_intercepts(self) -> np.ndarray:
        return np.log(self.target @ self.weights) - logsumexp(self.offset, axis=1, b=self.weights)

    def _loss_target(self, rows: np.ndarray, share: np.ndarray) -> np.ndarray:
        counts = self.target.take(rows, axis=1)
        return np.vstack([counts, xlogy(counts, counts) - counts])


class Classes(Response):
    """`target` has one row of 0 and 1 for two classes, and otherwise one row per class."""

    kind = losses.MULTINOMIAL
    loss_name = "smoothed log loss"
    separable = True
    loss_factor = 1.0
    exact_fit = 1e-4  # ends a run on separable data with finite weights

    def _guess_intercepts(self) -> np.ndarray:
        return np.zeros(len(self.target))

    @property
    def indicators(self) -> np.ndarray:
        return self.target > 0

    def scorer(self, train: np.ndarray, held: np.ndarray) -> Scorer | None:
        indicators = self.indicators
        learned = np.count_nonzero(indicators[:, train], axis=1) > 0
        held = held[indicators[learned][:, held].any(axis=0)]  # an unseen class has infinite loss
        if not len(held) or learned.sum() < 2:
            return None
        # Rows that are all predicted rightly would reward boundless confidence, so the labels keep a doubt.
        loss, doubt = self.loss(held), _DOUBTFUL_ROWS / self.sample_size(train)
        smoothed = loss.target + doubt * (learned[-len(loss.target) :, None] - learned.sum() * loss.target)
        return Scorer(held, (loss._replace(target=smoothed),), held)


class TwoClasses(Classes):
    kind = losses.BINOMIAL

    @property
    def indicators(self) -> np.ndarray:
        return np.vstack([self.target == 0, self.target > 0])


class Survival(Response):
    """`target` holds the times above the events."""

    kind = losses.COX
    loss_name = "partial log-likelihood loss"
    loss_factor = 1.0
    exact_fit = 1e-3
    separable = True

    @property
    def centred(self) -> bool:
        return True

    @cached_property
    def rounding(self) -> float:
        return 1e-15

    def ordered(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(self.target[0, rows], kind="stable")]

    def _loss_target(self, rows: np.ndarray, share: np.ndarray) -> np.ndarray:
        times, events = self.target[0, rows], self.target[1, rows] * share
        first_of_tie = np.searchsorted(times, times)
        return np.array([events, np.bincount(first_of_tie, events, len(rows))])

    def scorer(self, train: np.ndarray, held: np.ndarray) -> Scorer | None:
        # What the held-out rows add to the partial likelihood: their own risk sets alone are too small.
        if not self.target[1, train].any():
            return None
        rows, weight = self.ordered(np.concatenate([train, held])), self.weights[held].sum()
        share = self.weights[rows] / weight
        return Scorer(rows, (self.loss(rows, share), self.loss(rows, share * np.isin(rows, train))), held)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
