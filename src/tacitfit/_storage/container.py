"""The saved-model file: an npz archive of arrays plus a JSON header. Nothing in it is pickled."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tacitfit import __version__
from tacitfit._storage.atomic import replacing
from tacitfit._storage.migrations import FORMAT_VERSION, migrated
from tacitfit._storage.trees import decode, encode

FORMAT = "tacitfit-model"
ESTIMATORS = (
    "SparseRegressor",
    "SparseClassifier",
    "SparseCox",
    "SparseSensor",
    "MatrixCompleter",
    "MatrixSensor",
    "Recommender",
)
_ZIP_START = b"PK"


def write_model(path: str | os.PathLike[str], model: dict[str, Any]) -> None:
    """Write a tree of what `trees.encode` takes."""
    arrays: dict[str, Any] = {}
    tree = encode(model, arrays)
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "checksum": _checksum(tree, arrays),
        "model": tree,
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    # NumPy's own savez leaves its archive open when the disk is full.
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as part:
                np.save(part, array, allow_pickle=False)


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The tree that `write_model` was given, in today's layout, with a `Stored` for each record."""
    with open(path, "rb") as file:
        is_archive = file.read(2) == _ZIP_START
        file.seek(0)
        with blaming_damage(path):
            archive = np.load(file, allow_pickle=False) if is_archive else {}
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            is_ours = isinstance(header, dict) and header.get("format") == FORMAT
            if is_ours and header["format_version"] <= FORMAT_VERSION:
                return _checked_model(header, {name: archive[name] for name in archive if name != "header"})
    if not is_ours:
        raise ValueError(f"{path} is not a tacitfit model.")
    raise ValueError(
        f"{path} is in model format {header['format_version']}, from a newer tacitfit; "
        f"this one reads up to format {FORMAT_VERSION}. Upgrade tacitfit to open it."
    )


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether this looks like a model of any version. Its arrays are not read."""
    if not zipfile.is_zipfile(path):
        return False
    with blaming_damage(path), zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist() and FORMAT.encode() in archive.read("header.npy")


@contextmanager
def blaming_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Damage can make zipfile, NumPy or a constructor raise nearly anything."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        cause = f"no part is named {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is cut off or damaged ({cause}).") from error


def _checked_model(header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    version = header["format_version"]
    if version > 1 and header["checksum"] != _checksum(header["model"], arrays):
        raise ValueError("its parts are not the ones that were saved")
    return migrated(decode(header["model"], arrays), version) | {"has_checksum": version > 1}


def _checksum(tree: Any, arrays: Mapping[str, np.ndarray]) -> int:
    """A zip file checks each part alone, and so misses one that was renamed, swapped or rewritten."""
    checksum = zlib.crc32(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().view(np.uint8).data, checksum)
    return checksum
