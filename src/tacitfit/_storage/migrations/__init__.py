"""Bringing an old model file's tree to today's layout, one format version at a time.

A tree has the keys `estimator` (a class name), `arguments`, `attributes` and `path`. Each module named
`formatN*` has an `upgrade` that changes a tree of version N in place. The modules of one version touch
separate parts, and import no class of today's, since those will change again. Each version has files in
tests/saving that were written by its own code, with the answers that they gave.
"""

import pkgutil
from importlib import import_module
from typing import Any

FORMAT_VERSION = 3


def migrated(model: dict[str, Any], version: int) -> dict[str, Any]:
    for older in range(version, FORMAT_VERSION):
        for step in pkgutil.iter_modules(__path__):
            if step.name.split("_")[0] == f"format{older}":
                import_module(f"{__name__}.{step.name}").upgrade(model)
    return model
