"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_KEPT_OF_NAME = 40  # characters: the ending stays, and a long name stays within the system's limit
# Inside `all_or_none`: each finished temporary file, its target, and the name that the user gave.
_WAITING: ContextVar[list[tuple[Path, Path, str]] | None] = ContextVar("waiting", default=None)


def writable_target(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to through any links, if it can be made or replaced."""
    target = Path(os.path.realpath(path))
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        kind = PermissionError if target.parent.is_dir() else FileNotFoundError
        raise kind(f"Cannot write {path}: the folder {target.parent} is missing or read-only.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if os.path.lexists(target) and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a pipe or device, or a link that leads nowhere.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same ending, which takes the place of `path` if the block succeeds.

    A link stays a link, and a file that is replaced keeps its permissions.
    """
    target = writable_target(path)
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-_KEPT_OF_NAME:]}")
    with all_or_none():
        try:
            with _failing_to_write(os.fspath(path)):
                if target.exists():
                    temporary.touch(0o600)  # private while it is written
                yield temporary
                if target.exists():
                    _copy_access(target, temporary)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        waiting = _WAITING.get()
        assert waiting is not None
        waiting.append((temporary, target, os.fspath(path)))


@contextmanager
def all_or_none() -> Iterator[None]:
    """Put the files that `replacing` writes in this block in place at its end, and only if it succeeds.

    Until then each path still has its old content. An inner block waits for the outer one.
    """
    if _WAITING.get() is not None:
        yield
        return
    waiting: list[tuple[Path, Path, str]] = []
    token = _WAITING.set(waiting)
    try:
        yield
        for _, _, name in waiting:  # a rename cannot be undone, so look for any obstacle before the first
            writable_target(name)
        for temporary, target, name in waiting:
            with _failing_to_write(name):
                temporary.replace(target)
    finally:
        _WAITING.reset(token)
        for temporary, _, _ in waiting:
            temporary.unlink(missing_ok=True)


@contextmanager
def _failing_to_write(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # such as a full disk, which names no file, or the temporary one
        cause = os.strerror(error.errno) if error.errno else f"Could not be written ({error})"
        raise OSError(error.errno, cause, name) from error


def _copy_access(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(PermissionError):  # only a member may give a file to a group, and only root to a user
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    shutil.copymode(old, new)
