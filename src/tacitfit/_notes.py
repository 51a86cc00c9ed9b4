"""Notes tell the user what was assumed, filled or left out. They travel as warnings."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

LISTED = 6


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


def listing(items: Sequence[object]) -> str:
    """The first few items, quoted, and a count of the rest."""
    shown = ", ".join(repr(str(item)) for item in items[:LISTED])
    return shown + (f" and {len(items) - LISTED:,} more" if len(items) > LISTED else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
