"""Early stopping: when a sparse run has gone far enough to know its best time.

The held-out loss can pause between the entries of two columns, and then fall twentyfold. So patience in time
shows nothing. A run ends when it has fitted much more and predicts no better, or when nothing is left to fit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tacitfit._flow.reasons import StopReason
from tacitfit._selection import sparse_rules as rules


class Mark(NamedTuple):
    """The state of the folds at one time."""

    time: float
    train_loss: float
    held_loss: float
    """With the iterate averaging that is best at this time."""
    active: float
    """The number of columns or groups with a weight, averaged over folds."""
    columns: int
    """The number of columns in the full fit."""
    full_loss: float = math.inf
    """The full fit's training loss."""
    held_fell: bool = True
    """Whether the held-out loss is below that of the time before, with any amount of iterate averaging."""


@dataclass(frozen=True)
class PastTheMinimum:
    """A stop rule for `follow`, which ends a run once its held-out loss cannot be expected to fall again."""

    exact_loss: float
    most_columns: float
    all_active: float
    dense: bool
    likelihood_ratio: Callable[[float, float], float]
    least_loss: float = -math.inf
    """A lower bound on the full fit's training loss."""
    rival: Mark | None = None
    """The best point of a run that was followed to its end, and so has seen any late gain."""

    def __call__(self, marks: Sequence[Mark]) -> StopReason | None:
        now, best = marks[-1], min(marks, key=lambda mark: mark.held_loss)
        if reason := self.too_many_columns(marks):
            return reason
        negligible = rules.INTERPOLATED * min(best.held_loss, marks[0].train_loss)
        if now.train_loss <= max(self.exact_loss, negligible):
            return StopReason.FITTED_EXACTLY
        if self._is_overfitted(now, best, marks[0]) or now.held_loss > rules.SOARED * marks[0].held_loss:
            return StopReason.PAST_THE_MINIMUM
        if self._is_beaten(now, best):
            return StopReason.PAST_THE_MINIMUM
        if len(marks) > 1 and (reason := self._is_spent(marks[-2], now, best)):
            return reason
        return StopReason.MOST_ACTIVE if now.active > rules.MOST_ACTIVE else None

    def too_many_columns(self, marks: Sequence[Mark]) -> StopReason | None:
        """End a run at `max_features` alone, as one to a fixed time must."""
        return StopReason.MOST_FEATURES if marks[-1].columns > self.most_columns else None

    def _is_overfitted(self, now: Mark, best: Mark, null: Mark) -> bool:
        enough = rules.SPARE_FACTOR * best.active + rules.SPARE_COLUMNS
        if self.dense or enough >= self.all_active:  # too few columns are left to show it
            lost = max(rules.RISEN * best.held_loss, (best.held_loss + null.held_loss) / 2)
            return now.train_loss < rules.DENSE_FITTED * best.train_loss or now.held_loss > lost
        return now.active > enough

    def _is_beaten(self, now: Mark, best: Mark) -> bool:
        """It has fitted more than its rival, never predicted as well, and is getting worse."""
        if self.rival is None or now.held_fell:
            return False
        return now.train_loss < self.rival.train_loss and best.held_loss > self.rival.held_loss

    def _is_spent(self, before: Mark, now: Mark, best: Mark) -> StopReason | None:
        """Held-out rows gain no more than training rows do, so what is left to fit bounds any recovery."""
        left = self.likelihood_ratio(now.full_loss, self.least_loss)
        if not now.held_fell and left < self.likelihood_ratio(now.held_loss, best.held_loss):
            return StopReason.PAST_THE_MINIMUM
        is_all_active = self.dense or before.active >= self.all_active
        gained = self.likelihood_ratio(before.train_loss, now.train_loss) if is_all_active else left
        return StopReason.UNPENALIZED if min(left, gained) < rules.AT_REST else None
