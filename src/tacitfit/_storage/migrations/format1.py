"""What format 2 added to format 1, each part with the value that keeps the old behaviour."""

from typing import Any

_SPARSE = {"_range": None}
_NEW_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "SparseRegressor": _SPARSE | {"_errors": None},
    "SparseClassifier": _SPARSE,
    "SparseCox": _SPARSE,
    "MatrixCompleter": {},
    "MatrixSensor": {},
}


def add_new_parts(model: dict[str, Any]) -> None:
    model["attributes"] |= {"_record": None, "_origin": None} | _NEW_ATTRIBUTES[model["estimator"]]
