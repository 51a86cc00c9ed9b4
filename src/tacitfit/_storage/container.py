"""The saved-model file: an npz archive of arrays plus a JSON header. Nothing in it is pickled."""

import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit import __version__
from tacitfit._storage.atomic import replacing

FORMAT = "tacitfit-model"
FORMAT_VERSION = 1


def write_model(path: str | os.PathLike[str], model: dict[str, Any]) -> None:
    """Write a tree of dicts, lists, tuples, JSON scalars, arrays and CSR arrays."""
    arrays: dict[str, Any] = {}
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": _encode(model, arrays),
    }
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The tree that `write_model` was given."""
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a tacitfit model.")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
                is_ours = isinstance(header, dict) and header.get("format") == FORMAT
                if is_ours and header["format_version"] <= FORMAT_VERSION:
                    return _decode(header["model"], archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is cut off or damaged ({error}).") from error
    if not is_ours:
        raise ValueError(f"{path} is not a tacitfit model.")
    raise ValueError(
        f"{path} is in model format {header['format_version']}, from a newer tacitfit; "
        f"this one reads up to format {FORMAT_VERSION}. Upgrade tacitfit to open it."
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON in which every object is a one-key tag, so that no user's key can be taken for one."""
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, sp.csr_array):
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, dict):
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"A model file cannot hold the {type(value).__name__} {value!r}; use text or a number.")


def _decode(value: Any, archive: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "array":
        return archive[content]
    content = _decode(content, archive)
    if tag == "objects":
        return np.fromiter(content, dtype=object, count=len(content))
    if tag == "csr":
        matrix = sp.csr_array(tuple(content[:3]), shape=content[3])
        matrix.check_format()
        return matrix
    return {"dict": dict, "tuple": tuple}[tag](content)
