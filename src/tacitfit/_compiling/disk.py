"""Compiled code on disk, through numba's cache. Alone, that misses a change to a callee in another file."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event

_IMPORT = re.compile(rb"^from (tacitfit[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cached_on_disk(function: Any, options: dict[str, Any]) -> Any:
    """Return a dispatcher that is cached under a name that changes with any code that it can call."""
    function.__qualname__ += f"_{_digest(function.__module__)}"  # numba names its files by this
    try:
        dispatcher, advice = njit(cache=True, **options)(function), "this is needed once after an install"
    except RuntimeError:  # no folder is writable
        dispatcher, advice = njit(**options)(function), "set NUMBA_CACHE_DIR to a writable folder to keep it"
    dispatcher.compile = partial(_load_or_compile, dispatcher, dispatcher.compile, _Announcer(advice))
    return dispatcher


class _Announcer(event.Listener):
    """Tells a terminal why it waits. Numba calls it only when the cache does not have the code."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def on_start(self, event: Any) -> None:
        _announce(self._advice)

    def on_end(self, event: Any) -> None:
        pass


def _load_or_compile(
    dispatcher: Any, compile_function: Callable[[Any], Any], announcer: _Announcer, signature: Any
) -> Any:
    """A cache only saves time, so a file that cannot be read or written costs a compilation and no more."""
    with event.install_listener("numba:compile", announcer):
        misses, known = dispatcher.stats.cache_misses.total(), len(dispatcher.signatures)
        try:
            return compile_function(signature)
        except Exception:  # unpickling a damaged file can raise anything
            if dispatcher.stats.cache_misses.total() == misses:
                dispatcher.recompile()  # which empties the cache's index
            elif len(dispatcher.signatures) == known:
                raise  # the compiler failed, and not the cache
        return compile_function(signature)


@cache
def _announce(advice: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"tacitfit: compiling for this machine, which takes some seconds; {advice}.", file=sys.stderr)


@cache
def _digest(module: str) -> str:
    """Return a hash of a module's source and of all that it imports from this package, directly or not."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found and name in sys.modules:
            found[name], imports = _source(name)
            waiting += imports
    return hashlib.sha256(b"".join(found[name] for name in sorted(found))).hexdigest()[:16]


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """Return a module's text, and the names in its imports that could be modules."""
    text, names = Path(str(sys.modules[module].__file__)).read_bytes(), []
    for home, imported in _IMPORT.findall(text):
        names += [
            home.decode(),
            *(f"{home.decode()}.{word}" for word in re.findall(r"\w+", imported.decode())),
        ]
    return text, names
