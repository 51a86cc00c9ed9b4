"""What format 2 added to format 1."""

from typing import Any


def add_new_parts(model: dict[str, Any]) -> None:
    """Each with the value that keeps the old behaviour."""
