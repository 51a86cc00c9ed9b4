"""When a run has gone far enough to choose a stop from. Losses are those of data of unit size."""

import math
from collections.abc import Sequence

from tacitfit._lowrank.flow.recording import MatrixPoint
from tacitfit._lowrank.sensing.staircase import Staircase

# About what float32 factors can resolve.
EXACT = 1e-11
_FITTED = "the data, held out or not, were fitted exactly"
_PASSED = "the held-out loss passed its least value"


def is_exact(point: MatrixPoint) -> bool:
    return max(point.held_loss, point.train_loss) <= EXACT


def stop_flow(scale: float, points: Sequence[MatrixPoint]) -> str | None:
    now, best_step = points[-1], _best_step(points)
    best, stale = points[best_step], len(points) - 1 - best_step
    if is_exact(now):
        return _FITTED
    # A few held-out values can rise together by chance.
    has_risen = now.held_loss > (1.005 + 25 / len(now.errors)) * best.held_loss
    # The held-out loss also rises in a pause between two wake-ups, but then the training loss rests.
    if stale >= 2 and now.train_loss < 0.85 * best.train_loss and has_risen:
        return _PASSED
    longest_sleep = 12 - math.log(scale)
    is_spent = len(points) > 4 and now.train_loss < 0.1 * now.held_loss
    if stale > longest_sleep or (is_spent and now.held_loss > 0.996 * points[-4].held_loss):
        return "the held-out loss levelled off"
    return None


def stop_staircase(flow: Staircase, points: Sequence[MatrixPoint]) -> str | None:
    if is_exact(points[-1]):
        return _FITTED
    if flow.is_finished:
        return "the rank reached the most that max_rank and the number of measurements allow"
    best_step = _best_step(points)
    # While several equal directions are missing, finding one of them may not help yet.
    patience = 2 if points[best_step].held_loss < 0.3 * points[0].held_loss else 6
    return _PASSED if sum(point.step.widen for point in points[best_step + 1 :]) >= patience else None


def _best_step(points: Sequence[MatrixPoint]) -> int:
    """The last step at which the held-out loss fell by enough to matter."""
    best = 0
    for step, point in enumerate(points):
        if point.held_loss < (1 - 2e-4) * points[best].held_loss:
            best = step
    return best
