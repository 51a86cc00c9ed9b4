"""When a run has gone far enough to choose a stop from."""

import math
from collections.abc import Sequence

from tacitfit._flow.reasons import StopReason
from tacitfit._lowrank.flow.recording import MatrixPoint
from tacitfit._lowrank.sensing.greedy import GreedyFlow
from tacitfit._selection import matrix_rules as rules


def is_exact(point: MatrixPoint) -> bool:
    return max(point.held_loss, point.train_loss) <= rules.EXACT


def stop_flow(scale: float, points: Sequence[MatrixPoint]) -> StopReason | None:
    now, best_step = points[-1], _best_step(points)
    best, stale = points[best_step], len(points) - 1 - best_step
    if is_exact(now):
        return StopReason.ALL_FITTED_EXACTLY
    has_risen = now.held_loss > (1 + rules.RISE_BY_CHANCE / len(now.errors)) * best.held_loss
    is_learning = now.train_loss < rules.STILL_LEARNING * best.train_loss
    if is_learning and has_risen:
        return StopReason.PAST_THE_MINIMUM
    if stale > rules.SPARE_STEPS - math.log(scale) or _is_spent(points):
        return StopReason.LEVELLED_OFF
    return None


def _is_spent(points: Sequence[MatrixPoint]) -> bool:
    now, span = points[-1], rules.SPENT_STEPS + 1
    if len(points) <= span or now.train_loss >= rules.SPENT * now.held_loss:
        return False
    return now.held_loss > (1 - rules.SPENT_FALL) * points[-span].held_loss


def stop_greedy(flow: GreedyFlow, points: Sequence[MatrixPoint]) -> StopReason | None:
    if is_exact(points[-1]):
        return StopReason.ALL_FITTED_EXACTLY
    if flow.is_finished:
        return StopReason.MOST_RANK
    ranks_since = sum(point.step.widen for point in points[_best_step(points) + 1 :])
    return StopReason.PAST_THE_MINIMUM if ranks_since >= rules.RANKS_PAST_BEST else None


def _best_step(points: Sequence[MatrixPoint]) -> int:
    """Return the last step at which the held-out loss fell by enough to matter."""
    best = 0
    for step, point in enumerate(points):
        if point.held_loss < (1 - rules.LEAST_FALL) * points[best].held_loss:
            best = step
    return best
