"""exp and log as plain arithmetic, right to about 15 digits. A loop that calls libm's is not vectorized."""

import math

import numpy as np

from tacitfit._compiling import compiler

LARGEST_EXPONENT = 300.0
"""The exponential of this, or of its negative, can still be squared."""

_LOG_2, _ROOT_HALF_BITS = math.log(2), int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(19, 0, -2))
_WHOLE, _BIAS, _FRACTION_BITS = 2.0**52, 1023, 52
"""A float from `_WHOLE` up to twice that holds a whole number in its lowest bits."""

_inlined = compiler(entry=False, allocates=False, forceinline=True, fastmath={"contract"})


@_inlined
def exp(x: float) -> float:
    """Return the exponential of x, which is first cut to `LARGEST_EXPONENT` in size."""
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    doublings = np.floor(x * (1 / _LOG_2) + 0.5)
    rest, series = x - doublings * _LOG_2, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    exponent = np.float64(doublings + (_WHOLE + _BIAS)).view(np.int64)
    return series * np.int64(exponent << _FRACTION_BITS).view(np.float64)


@_inlined
def log(x: float) -> float:
    """Return the logarithm of a finite x of at least 1."""
    bits = np.float64(x).view(np.uint64)
    doublings = (bits - np.uint64(_ROOT_HALF_BITS)) >> np.uint64(_FRACTION_BITS)
    near_one = np.uint64(bits - (doublings << np.uint64(_FRACTION_BITS))).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    whole = np.uint64(doublings | np.float64(_WHOLE).view(np.uint64)).view(np.float64) - _WHOLE
    return whole * _LOG_2 + ratio * series
