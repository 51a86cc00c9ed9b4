"""Loops over parts of vectors. Their indices are unsigned, or checks for negative ones would stay in."""

from typing import Any

import numpy as np

from tacitfit._compiling import lean_inner

plain_int: Any = np.int64
"""numba would compile a callee once more for each literal that it is given."""


@lean_inner
def dot(first: np.ndarray, second: np.ndarray, begin: int, end: int) -> float:
    result = 0.0
    for i in range(np.uint64(begin), np.uint64(end)):
        result += first[i] * second[i]
    return result


@lean_inner
def add_multiple(out: np.ndarray, factor: float, values: np.ndarray, begin: int, end: int) -> None:
    for i in range(np.uint64(begin), np.uint64(end)):
        out[i] += factor * values[i]
