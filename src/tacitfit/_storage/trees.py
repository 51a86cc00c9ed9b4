"""A tree of Python values as JSON beside named arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._storage.labels import SPELLINGS
from tacitfit._storage.records import Stored, fields_of, is_storable


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON in which every object is a one-key tag, so that no user's key can be taken for one."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and set(map(type, value)) == {str}:  # such as a million column names
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    tag, content = _tagged(value)
    return {tag: encode(content, arrays)}


def _tagged(value: Any) -> tuple[str, Any]:
    if isinstance(value, np.ndarray):
        if value.ndim == 1:
            return "objects", value.tolist()
        return "reshaped", [value.ravel(), value.shape]
    if isinstance(value, sp.csr_array):
        return "csr", [value.data, value.indices, value.indptr, value.shape]
    if isinstance(value, Mapping):
        return "dict", [list(pair) for pair in value.items()]
    if is_storable(value):
        return "record", [type(value).__name__, fields_of(value)]
    for tag, spelling in SPELLINGS.items():
        if isinstance(value, spelling.kind):
            return tag, spelling.spell(value)
    raise TypeError(
        f"A model file cannot hold the {type(value).__name__} {value!r}; use text, a number or a date."
    )


def decode(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """What `encode` was given, with a `Stored` for each record."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    content = decode(content, arrays)
    match tag:
        case "array":
            return arrays[content]
        case "objects":
            return np.fromiter(content, dtype=object, count=len(content))
        case "reshaped":
            return content[0].reshape(content[1])
        case "csr":
            matrix = sp.csr_array(tuple(content[:3]), shape=content[3])
            matrix.check_format()
            return matrix
        case "dict":
            return dict(content)
        case "record":
            return Stored(*content)
    return SPELLINGS[tag].rebuild(content)
