"""The one loop that follows a flow: it owns the step limit, the check for divergence and progress."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from tacitfit._flow.progress import Meter, silent
from tacitfit._flow.reasons import StopReason


class Point(Protocol):
    """What a stepper yields. Each engine adds what it needs."""

    @property
    def time(self) -> float: ...

    @property
    def train_loss(self) -> float: ...


P = TypeVar("P", bound=Point)


@dataclass(frozen=True)
class Run(Generic[P]):
    points: list[P]
    stop_reason: StopReason


def follow(
    stepper: Iterable[P],
    stop_rule: Callable[[Sequence[P]], StopReason | None],
    *,
    max_steps: int,
    meter: Meter = silent,
) -> Run[P]:
    """Collect points until `stop_rule`, shown all points so far, gives a reason to stop."""
    points: list[P] = []
    for point in stepper:
        if not math.isfinite(point.train_loss):
            raise FloatingPointError(f"The flow diverged at t={point.time:g}.")
        points.append(point)
        meter(f"step {len(points)}, training loss {point.train_loss:.4g}")
        if reason := stop_rule(points):
            return Run(points, reason)
        if len(points) >= max_steps:
            return Run(points, StopReason.STEP_LIMIT)
    return Run(points, StopReason.REQUESTED_TIME)
