"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module}. Install tacitfit's '{extra}' extra: "
            f'pip install ".[{extra}]" in its checkout.'
        ) from error
