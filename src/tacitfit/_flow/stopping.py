"""The `stop` argument: where on a path to stop."""

import math
from numbers import Real

import numpy as np


def check_stop(stop: object) -> float | None:
    """The time that `stop` names, or None if it names a rule."""
    if isinstance(stop, str) and stop in ("best", "1se"):
        return None
    if isinstance(stop, Real) and not isinstance(stop, bool) and 0 < float(stop) < math.inf:
        return float(stop)
    raise ValueError(f'stop must be "best", "1se" or a positive time; got {stop!r}.')


def choose_index(loss: np.ndarray, se: np.ndarray, stop: str | float) -> int:
    """The least held-out loss, the earliest point within a standard error of it, or a fixed time's end."""
    if not isinstance(stop, str):
        return len(loss) - 1
    best = int(np.argmin(loss))
    return best if stop == "best" else int(np.argmax(loss <= loss[best] + se[best]))
