"""Compiled code on disk. Numba's own cache misses a change to a callee in another file."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_IMPORT = re.compile(rb"^from (tacitfit[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cache_on_disk(dispatcher: Any) -> None:
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:  # no folder is writable
        dispatcher._cache = _NoCache()


class _Cache(FunctionCache):
    """A cache only saves time, so a file that cannot be read or written costs a compilation and no more."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = _digest(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = None
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce("this is needed once after an install")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("set NUMBA_CACHE_DIR to a writable folder to keep the result")


@cache
def _announce(advice: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"tacitfit: compiling for this machine, which takes some seconds; {advice}.", file=sys.stderr)


@cache
def _digest(module: str) -> bytes:
    """Of a module's source and of all that it imports from this package, directly or not."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found and name in sys.modules:
            found[name], imports = _source(name)
            waiting += imports
    return hashlib.sha256(b"".join(found[name] for name in sorted(found))).digest()


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """The text, and the names in its imports that could be modules."""
    text, names = Path(str(sys.modules[module].__file__)).read_bytes(), []
    for home, imported in _IMPORT.findall(text):
        names += [
            home.decode(),
            *(f"{home.decode()}.{word}" for word in re.findall(r"\w+", imported.decode())),
        ]
    return text, names
