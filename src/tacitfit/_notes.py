"""Notes tell the user what was assumed, filled or left out. They travel as warnings."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

LISTED = 6
_IN_COMMAND = ContextVar("in_command", default=False)


def note(text: str) -> None:
    warnings.warn(text, UserWarning, stacklevel=2)


@contextmanager
def gathered_notes() -> Iterator[list[str]]:
    """A list that gains each distinct note, or an estimator's warning, as it is made."""
    notes: list[str] = []

    def gather(message: Warning | str, *_: object) -> None:
        if str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = gather  # type: ignore[assignment]
        yield notes


@contextmanager
def naming_flags() -> Iterator[None]:
    """Make the messages in this block advise on the command's flags, and not on Python's arguments."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def option(in_python: str, in_command: str) -> str:
    """Spell a piece of advice for the interface that is in use."""
    return in_command if _IN_COMMAND.get() else in_python


def listing(items: Collection[object]) -> str:
    """The first few items, quoted, and a count of the rest."""
    shown = ", ".join(repr(str(item)) for item in islice(items, LISTED))
    return shown + (f" and {len(items) - LISTED:,} more" if len(items) > LISTED else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
