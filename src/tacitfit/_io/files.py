"""What every reader shares: the user's options, file endings and compression."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tacitfit._memory import check_fits

PLINK_ENDINGS = (".bed", ".bim", ".fam")
_BYTES_PER_FILE_BYTE = 6  # the text, its cells, their offsets and the numbers
_UNPACKED_AT_ONCE = 2**20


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
    first_index: int | None = None  # of libsvm text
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


def is_plink(path: Path) -> bool:
    return path.suffix in PLINK_ENDINGS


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


def seekable(path: Path) -> IO[bytes]:
    """The file's bytes, for a reader that moves about in them."""
    if not is_compressed(path):
        return path.open("rb")
    unpacked = io.BytesIO()
    with open_bytes(path) as file:
        while unpacked.write(file.read(_UNPACKED_AT_ONCE)):  # a compressed file does not state its size
            check_file_fits(path, unpacked.tell())
    unpacked.seek(0)
    return unpacked


def check_file_fits(path: Path, n_bytes: int) -> None:
    check_fits(_BYTES_PER_FILE_BYTE * n_bytes, str(path), "A plain .npy file is read in blocks.")


def read_utf8(path: Path, encoding: str) -> bytes:
    """The file's text as Arrow takes it: in UTF-8, with one kind of line end."""
    with seekable(path) as file:
        data = file.read()
    try:
        text = data if encoding == ReadOptions.encoding and data.isascii() else data.decode(encoding).encode()
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. If it is other text, "
            "name the encoding, such as --encoding cp1252 (Excel's CSV on Windows) or --encoding utf-16."
        ) from error


@contextmanager
def failing_as(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Reword a library's complaint about a file so that it names the file."""
    errors = (zipfile.BadZipFile, zlib.error, *errors)
    try:
        yield
    except errors as error:
        raise ValueError(f"{path} cannot be read as {kind}; it may be cut off or damaged: {error}") from error
