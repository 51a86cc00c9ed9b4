"""Where to stop when no measurement can be held out: by an estimate of the error on a new one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from tacitfit._flow.reasons import StopReason

MOST_FREEDOM_USED = 0.9
"""Nearer to interpolation, generalized cross-validation divides one random error by another."""
OVERFITTED_ODDS = 1.5
"""The risk can pause or waver before it falls again. A rise counts once the fit has grown this much."""
EXACT_LOSS = 1e-12
"""Of the measurements' mean square. It is the rounding of an operator in single precision."""
AT_REST = 100.0
"""With the threshold this far under the residual, whatever A can fit has been fitted."""


class Scored(Protocol):
    @property
    def time(self) -> float: ...

    @property
    def train_loss(self) -> float: ...

    @property
    def freedom_used(self) -> float: ...


S = TypeVar("S", bound=Scored)


class Estimate(NamedTuple):
    """The flow at one time, which is one over its threshold."""

    time: float
    weights: np.ndarray
    train_loss: float
    freedom_used: float
    """The degrees of freedom, as a share of the measurements."""


@dataclass(frozen=True)
class Risk:
    """Generalized cross-validation or, where the noise is known, Stein's unbiased risk estimate."""

    count: int
    noise: float | None
    margin: float = 0.0
    """By which a richer point must beat a simpler one, in standard errors of the risk itself."""

    def __call__(self, point: Scored) -> float:
        if self.noise is not None:
            return float(point.train_loss + 2 * self.noise**2 * point.freedom_used)
        return float(point.train_loss / (1 - point.freedom_used) ** 2) if point.freedom_used < 1 else math.inf

    @property
    def relative_error(self) -> float:
        """The standard error of a mean of squared normal residuals, over that mean."""
        return math.sqrt(2 / self.count)

    def better(self, simpler: S, richer: S) -> S:
        is_better = self._bound(richer) * (1 + self.margin * self.relative_error) < self._bound(simpler)
        return richer if is_better else simpler

    def _bound(self, point: Scored) -> float:
        """Add two standard errors. Near interpolation, cross-validation has few residuals to go by."""
        if self.noise is not None or point.freedom_used >= 1:
            return self(point)
        return self(point) * (1 + 2 * self.relative_error / math.sqrt(1 - point.freedom_used))

    def stop_reason(self, points: Sequence[Scored]) -> StopReason | None:
        now, best = points[-1], reduce(self.better, points)
        if now.train_loss <= EXACT_LOSS:
            return StopReason.MEASUREMENTS_FITTED
        has_grown = _odds(now.freedom_used) > OVERFITTED_ODDS * _odds(best.freedom_used)
        if has_grown and self(now) > (1 + self.relative_error) * min(map(self, points)):
            return StopReason.RISK_PASSED_ITS_MINIMUM
        if now.freedom_used > MOST_FREEDOM_USED:
            return StopReason.MEASUREMENTS_FITTED
        return StopReason.AT_REST if now.time * math.sqrt(now.train_loss) > AT_REST else None


def _odds(share: float) -> float:
    return share / (1 - share) if share < 1 else math.inf
