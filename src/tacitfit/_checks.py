"""Checks of numeric arguments, whose errors name the argument."""

import math
from numbers import Integral, Real


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number; got {value!r}.")


def check_not_negative(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= value < math.inf:
            raise ValueError(f"{name} must be zero or a positive number; got {value!r}.")


def check_share(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 < value < 1:
            raise ValueError(f"{name} must be a number between 0 and 1; got {value!r}.")
