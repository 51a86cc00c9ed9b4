"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_KEPT_OF_NAME = 40  # characters: the ending stays, and a long name stays within the system's limit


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
    try:
        if target.exists():
            temporary.touch(0o600)  # private while it is written
        yield temporary
        if target.exists():
            _copy_access(target, temporary)
        temporary.replace(target)
    except OSError as error:  # such as a full disk, which names no file, or the temporary one
        cause = os.strerror(error.errno) if error.errno else f"Could not be written ({error})"
        raise OSError(error.errno, cause, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(PermissionError):  # only a member may give a file to a group, and only root to a user
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    shutil.copymode(old, new)
