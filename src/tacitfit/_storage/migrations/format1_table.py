"""Format 1 kept how the command line read its file as a dict, in the attribute `_table`."""

from typing import Any


def make_record(model: dict[str, Any]) -> None:
    """The dict is still today's layout."""
