"""From format 1 to format 2."""

from typing import Any


def check_layout(model: dict[str, Any]) -> None:
    """Format 1 has no checksum."""


def add_new_parts(model: dict[str, Any]) -> None:
    """Each with the value that keeps the old behaviour."""
