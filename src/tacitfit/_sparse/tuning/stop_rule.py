"""When a run has gone far enough to know its best time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

MOST_AWAKE = 10_000
FITTED_EXACTLY = "the training rows are fitted exactly"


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
    all_awake: float
    dense: bool
    deep_enough: float = 0.0
    """The training loss at an earlier rung's best time. That rung has seen past the pauses above it."""
    _best: Mark | None = None

    def __call__(self, marks: Sequence[Mark]) -> str | None:
        now = marks[-1]
        if self._best is None or now.held_loss < self._best.held_loss:
            self._best = now
        if reason := self.too_many_columns(marks):
            return reason
        if now.train_loss <= max(self.exact_loss, 1e-3 * min(self._best.held_loss, marks[0].train_loss)):
            return FITTED_EXACTLY
        if self._overfitted(now, self._best) or self._rising(marks):
            return "held-out loss passed its minimum"
        if self._at_rest(marks):
            return "reached the unpenalized fit"
        if now.awake > MOST_AWAKE and not self.dense:
            return f"cut short at the budget of {MOST_AWAKE} awake columns"
        return None

    def too_many_columns(self, marks: Sequence[Mark]) -> str | None:
        return f"reached max_features={self.most_columns}" if marks[-1].columns > self.most_columns else None

    def _overfitted(self, now: Mark, best: Mark) -> bool:
        worse = now.held_loss / max(best.held_loss, 1e-300)
        if self.dense:
            return worse > 1.1 and now.train_loss < 0.5 * best.train_loss
        return now.awake > (1.2 * best.awake + 12 if worse > 1.02 else 2 * best.awake + 60)

    def _rising(self, marks: Sequence[Mark]) -> bool:
        if len(marks) < 3 or marks[-3].train_loss >= self.deep_enough:
            return False
        return marks[-3].held_loss < marks[-2].held_loss < marks[-1].held_loss

    def _at_rest(self, marks: Sequence[Mark]) -> bool:
        if self.dense or len(marks) < 5 or marks[-5].awake < self.all_awake:
            return False
        return marks[-5].train_loss - marks[-1].train_loss < 1e-8 * marks[-1].train_loss
