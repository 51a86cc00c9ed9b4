"""What format 2 added to format 1, each part with the value that keeps the old behaviour."""

from copy import deepcopy
from typing import Any

_SPARSE = {"_range": None}
_NEW_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "SparseRegressor": _SPARSE | {"_errors": None},
    "SparseClassifier": _SPARSE,
    "SparseCox": _SPARSE,
    "MatrixCompleter": {
        "_wild": None,
        "_time_order": None,
        "_hole_errors": None,
        "_remarks": [],
        "_level_rules": [],
    },
    "MatrixSensor": {},
}


def add_new_parts(model: dict[str, Any]) -> None:
    model["attributes"] |= {"_record": None, "_origin": None} | deepcopy(_NEW_ATTRIBUTES[model["estimator"]])
