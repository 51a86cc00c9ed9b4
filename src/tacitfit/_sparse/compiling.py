"""How the engine's inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize. Infinity and NaN keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    compile_ = njit(nogil=True, cache=True, fastmath=_ARITHMETIC, error_model="numpy", no_cfunc_wrapper=True)
    return cast(Function, compile_(function))
