"""When a run has gone far enough to know its best time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Mark(NamedTuple):
    """The folds at one time."""

    time: float
    train_loss: float
    held_loss: float
    """At the best blend."""
    awake: float
    """Columns or groups with a weight, averaged over folds."""
    columns: int
    """Of the full fit."""


@dataclass
class PastTheMinimum:
    """Held-out loss can pause, or rise a little, between two wake-ups and then fall twentyfold.

    So waiting is no evidence. A run ends when it has fitted much more and predicts no better, or when
    there is nothing left to fit.
    """

    exact_loss: float
    most_columns: float
    dense: bool
    _best: Mark | None = None

    def __call__(self, marks: Sequence[Mark]) -> str | None:
        now = marks[-1]
        if self._best is None or now.held_loss < self._best.held_loss:
            self._best = now
        best, worse = self._best, now.held_loss / max(self._best.held_loss, 1e-300)
        if now.train_loss <= max(self.exact_loss, 1e-3 * min(best.held_loss, marks[0].train_loss)):
            return "the training rows are fitted exactly"
        if now.columns > self.most_columns:
            return f"reached max_features={self.most_columns}"
        if self.dense:
            overfitted = worse > 1.1 and now.train_loss < 0.5 * best.train_loss
        else:
            overfitted = now.awake > (1.2 * best.awake + 12 if worse > 1.02 else 2 * best.awake + 60)
        return "held-out loss passed its minimum" if overfitted else None
