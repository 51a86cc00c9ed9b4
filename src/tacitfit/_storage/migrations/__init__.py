"""Bringing an old model file's tree to today's layout, one format version at a time.

A tree has the keys `estimator` (a class name), `arguments`, `attributes` and `path`. A step changes it in
place, and imports no class of today's, since those will change again. Each version has files in
tests/saving that were written by its own code, with the answers that they gave.
"""

from collections.abc import Callable
from typing import Any

from tacitfit._storage.migrations import format1, format1_layout, format1_sparse, format1_table

FORMAT_VERSION = 2
_STEPS_FROM: dict[int, list[Callable[[dict[str, Any]], None]]] = {
    1: [
        format1_layout.check_layout,
        format1.add_new_parts,
        format1_table.make_record,
        format1_sparse.make_baselines,
        format1_sparse.list_members,
    ],
}


def migrated(model: dict[str, Any], version: int) -> dict[str, Any]:
    for older in range(version, FORMAT_VERSION):
        for step in _STEPS_FROM[older]:
            step(model)
    return model
