"""The `device` argument, and tensors as input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tacitfit._extras import require


def open_device(device: Any) -> tuple[ModuleType, Any]:
    """torch, and the device that `device` names if this machine has it."""
    torch = require("torch", extra="torch", purpose=f"device={device!r}")
    try:
        opened = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f'device must be None, "cpu", "cuda" or "cuda:N"; got {device!r}.') from error
    if opened.type not in ("cpu", "cuda"):
        raise ValueError(f'device must be None, "cpu", "cuda" or "cuda:N"; got {device!r}.')
    if opened.type == "cuda" and (opened.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r} was asked for, but torch finds no such GPU on this machine.")
    return torch, opened


@contextmanager
def device_memory() -> Iterator[None]:
    """Turn torch's running out of memory, in the block or decorated function, into a MemoryError."""
    try:
        yield
    except RuntimeError as error:
        torch = sys.modules.get("torch")
        # Only the GPU's allocator has an error type of its own.
        if not (torch and (isinstance(error, torch.cuda.OutOfMemoryError) or "can't allocate" in str(error))):
            raise
        raise MemoryError(
            "The torch device has too little free memory for this fit. Leave out the device, or free some."
        ) from error


def is_tensor(value: Any) -> bool:
    # Nothing can be a tensor before torch is imported, and importing it takes seconds.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def to_numpy(value: Any) -> Any:
    """A tensor as an array in this process's memory; anything else as it is."""
    return value.numpy(force=True) if is_tensor(value) else value
