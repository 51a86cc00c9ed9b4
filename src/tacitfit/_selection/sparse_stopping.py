"""When a sparse run has gone far enough to know its best time.

Held-out loss can pause, or rise a little, between two wake-ups and then fall twentyfold. So waiting is no
evidence. A run ends when it has fitted much more and predicts no better, or when nothing is left to fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tacitfit._flow.reasons import StopReason
from tacitfit._selection import sparse_rules as rules


class Mark(NamedTuple):
    """The folds at one time."""

    time: float
    train_loss: float
    held_loss: float
    """At the best average."""
    active: float
    """Columns or groups with a weight, averaged over folds."""
    columns: int
    """Of the full fit."""


@dataclass
class PastTheMinimum:
    exact_loss: float
    most_columns: float
    all_active: float
    dense: bool
    likelihood_ratio: Callable[[float, float], float]
    _best: Mark | None = None

    def __call__(self, marks: Sequence[Mark]) -> StopReason | None:
        now = marks[-1]
        if self._best is None or now.held_loss < self._best.held_loss:
            self._best = now
        if reason := self.too_many_columns(marks):
            return reason
        is_improving = len(marks) > 1 and now.held_loss < rules.STILL_FALLING * marks[-2].held_loss
        negligible = rules.INTERPOLATED * min(self._best.held_loss, marks[0].train_loss)
        if now.train_loss <= max(self.exact_loss, 0 if is_improving else negligible):
            return StopReason.FITTED_EXACTLY
        if self._overfitted(now, self._best) or now.held_loss > rules.SOARED * marks[0].held_loss:
            return StopReason.PAST_THE_MINIMUM
        if self._at_rest(marks):
            return StopReason.UNPENALIZED
        if now.active > rules.MOST_ACTIVE and not self.dense:
            return StopReason.MOST_ACTIVE
        return None

    def too_many_columns(self, marks: Sequence[Mark]) -> StopReason | None:
        return StopReason.MOST_FEATURES if marks[-1].columns > self.most_columns else None

    def _overfitted(self, now: Mark, best: Mark) -> bool:
        worse = now.held_loss / max(best.held_loss, 1e-300)
        if self.dense:
            return worse > rules.DENSE_RISEN and now.train_loss < rules.DENSE_FITTED * best.train_loss
        has_risen = (
            worse > rules.RISEN or self.likelihood_ratio(now.held_loss, best.held_loss) > rules.RISEN_EVIDENCE
        )
        multiple, more = rules.SPARE_WHEN_RISEN if has_risen else rules.SPARE_WHEN_LEVEL
        return now.active > multiple * best.active + more

    def _at_rest(self, marks: Sequence[Mark]) -> bool:
        if len(marks) <= rules.REST_STEPS:
            return False
        before, now = marks[-1 - rules.REST_STEPS], marks[-1]
        is_all_active = self.dense or before.active >= self.all_active
        return is_all_active and before.train_loss - now.train_loss < rules.AT_REST * now.train_loss
