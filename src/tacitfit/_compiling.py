"""How the sparse engine's inner loops are compiled.

A kernel that Python calls must return only numbers. To return an array or a named tuple numba runs
Python code, and crashes if a Ctrl-C is raised there.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize. Infinity and NaN keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _ARITHMETIC, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))
