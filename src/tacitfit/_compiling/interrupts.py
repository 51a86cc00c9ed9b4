"""Ctrl-C during compilation. Raised inside one of LLVM's callbacks, it would be printed and lost."""

import signal
import threading
from collections.abc import Callable
from typing import Any

_pending: list[int] = []


def _remember(number: int, _: object) -> None:
    _pending.append(number)


def deferring_interrupts(compile_function: Callable[[Any], Any], signature: Any) -> Any:
    """Compile, and raise any Ctrl-C once this function, or the next of its callees, is done."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or handler not in (signal.default_int_handler, _remember):
        return compile_function(signature)
    signal.signal(signal.SIGINT, _remember)
    try:
        return compile_function(signature)
    finally:
        signal.signal(signal.SIGINT, handler)
        if _pending:
            _pending.clear()
            raise KeyboardInterrupt
