"""A claim holds when every one of its numeric checks passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Check:
    text: str
    passed: bool


@dataclass(frozen=True)
class Verdict:
    claim: str
    checks: Sequence[Check]

    @property
    def holds(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def word(self) -> str:
        return "holds" if self.holds else "DOES NOT HOLD"


def check(name: str, values: ArrayLike, *, above: float = -math.inf, below: float = math.inf) -> Check:
    """Check that every value lies strictly between the limits. NaN and infinity never pass."""
    numbers = np.ravel(values).astype(float)
    misses = np.sum(~((above < numbers) & (numbers < below)))
    limits = [f"{sign} {limit:.5g}" for sign, limit in ((">", above), ("<", below)) if math.isfinite(limit)]
    needs = f"needs {' and '.join(limits)}"
    if misses:
        needs += f"; missed by {misses} of {len(numbers)}" if len(numbers) > 1 else "; missed"
    return Check(f"{name}: {_span(numbers)} ({needs})", len(numbers) > 0 and not misses)


def _span(numbers: np.ndarray) -> str:
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return "never"
    return " to ".join(dict.fromkeys([_number(known.min()), _number(known.max())]))


def _number(value: float) -> str:
    if 1000 <= abs(value) < 1e7:
        return f"{value:.0f}"
    # Many criteria are ratios just above 1, where the later digits decide.
    return f"{value:.5g}" if abs(value - 1) < 0.01 else f"{value:.3g}"
