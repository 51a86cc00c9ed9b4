"""How inner loops are compiled: on first use, and only those that a fit needs.

A kernel that Python calls must return only numbers. To return an array or a named tuple numba runs
Python code, and crashes if a Ctrl-C is raised there.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import config, njit, types, version_info
from numba.extending import intrinsic

from tacitfit._compiling.disk import cached_on_disk
from tacitfit._compiling.interrupts import deferring_interrupts

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize. Infinity and NaN keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}
_LAST_TESTED_NUMBA = (0, 68)
"""Up to this version, numba's private option `_nrt` turns reference counts off. Later ones keep them."""


def compiler(*, entry: bool = True, allocates: bool = True, **options: Any) -> Callable[[Function], Function]:
    """Return a decorator. Python can call only an `entry`, whose cached code includes its callees.

    Code that neither `allocates` nor returns an array needs no reference counts, and compiles far sooner.
    `options` are numba's.
    """
    defaults: dict[str, Any] = {
        "nogil": True,
        "fastmath": _ARITHMETIC,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": not entry,
    }
    if version_info.short <= _LAST_TESTED_NUMBA:
        defaults["_nrt"] = allocates
    options = defaults | options

    def decorate(function: Function) -> Function:
        if config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher = cached_on_disk(function, options) if entry else njit(**options)(function)
        dispatcher.compile = partial(deferring_interrupts, dispatcher.compile)
        return cast(Function, dispatcher)

    return decorate


kernel = compiler()
lean_kernel = compiler(allocates=False)
inner = compiler(entry=False)
lean_inner = compiler(entry=False, allocates=False)
routine = compiler(allocates=False, no_cfunc_wrapper=False)
"""Returns a float, and is reached by `call_at`. So its callers compile once, whichever routine they get."""


@cache
def address_of(function: Any, *argument_types: Any) -> int:
    """Compile a `routine` and return its address. `call_at` must pass it arguments of exactly these types."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("tacitfit fits with compiled code, which NUMBA_DISABLE_JIT turns off. Unset it.")
    function.compile(argument_types)
    return types.CompileResultWAP(function.overloads[argument_types]).__wrapper_address__()


def _call_at(typing_context: Any, address: Any, arguments: Any) -> Any:
    """In a kernel, `call_at(address, (a, b))` calls the routine at that address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [context.get_value_type(each) for each in arguments])
        unpacked = [builder.extract_value(values[1], position) for position in range(len(arguments))]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return types.float64(address, arguments), generate


call_at: Any = intrinsic(_call_at)


def _keep_small(typing_context: Any) -> Any:
    """In a kernel whose own loops cost little, `keep_small()` saves the time to vectorize and unroll them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), generate


keep_small: Any = intrinsic(_keep_small)
