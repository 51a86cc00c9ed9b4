"""What every reader shares: the user's options, file endings and compression."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle how a file is read. None leaves the choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    transpose: bool = False
    expected_names: Sequence[str] = ()  # columns that the command will ask for; they mark the header


def _open_only_member(file: IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(members) != 1:
            raise ValueError(f"{file.name} holds {len(members)} files; unpack it and name one.")
        return archive.open(members[0])


_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def ending(path: Path) -> str:
    """The ending that names the format: ".csv" for both a.CSV and a.csv.gz."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        if not is_compressed(path):
            yield file
            return
        errors = (EOFError, OSError, lzma.LZMAError)
        with failing_as(path, "a compressed file", *errors), _OPENERS[path.suffix.lower()](file) as unpacked:
            yield unpacked


@contextmanager
def failing_as(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Reword a library's complaint about a file so that it names the file."""
    errors = (zipfile.BadZipFile, zlib.error, *errors)
    try:
        yield
    except errors as error:
        raise ValueError(f"{path} cannot be read as {kind}; it may be cut off or damaged: {error}") from error
