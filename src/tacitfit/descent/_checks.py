"""Checks of arguments, and of a run's health, that the iterations and their theory share."""

import math
from numbers import Integral, Real

import numpy as np

# A loss this many times that of the start, or of the zero model, does not come back.
BLOW_UP = 1e8


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number; got {value!r}.")


def recorded_iterations(n_iter: int, record: int) -> list[int]:
    """At most `record` evenly spaced iterations, from 0 to `n_iter`."""
    check_count("n_iter", n_iter, 1)
    check_count("record", record, 2)
    return np.linspace(0, n_iter, min(record, n_iter + 1)).round().astype(int).tolist()


def divergence(step: float, iteration: int) -> FloatingPointError:
    return FloatingPointError(
        f"Descent diverged at iteration {iteration}: the step size is too large. "
        f"Try less than step={step:g}, or a smaller start."
    )
