"""What format 2 added to format 1, each part with the value that keeps the old behaviour."""

from copy import deepcopy
from typing import Any

import numpy as np

from tacitfit._storage.records import Stored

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


def upgrade(model: dict[str, Any]) -> None:
    model["attributes"] |= {"_record": None, "_origin": None} | deepcopy(_NEW_ATTRIBUTES[model["estimator"]])
    attributes = model["attributes"]
    if "coef_" in attributes:
        attributes["_members"] = [{"member": "the only run", "share": 1.0}]
    if model["estimator"] == "SparseCox":
        _make_baselines(attributes)
    if table := attributes.pop("_table", None):
        _split_table(attributes, table)


def _make_baselines(attributes: dict[str, Any]) -> None:
    """There was one baseline hazard, and no record of the last follow-up."""
    times = np.append(-np.inf, attributes["event_times_"])
    baselines = {
        "times": times,
        "log_hazard": np.append(-np.inf, attributes.pop("_log_hazard")),
        "bounds": np.array([0, len(times)]),
        "followed_until": np.array([np.inf]),
    }
    attributes |= {"strata_": None, "_baselines": Stored("Baselines", baselines)}


def _split_table(attributes: dict[str, Any], table: dict[str, Any]) -> None:
    """One dict held both the command's file and how its columns were encoded."""
    if columns := table.pop("columns", None):
        stored = [Stored(column.pop("type").title(), column) for column in columns]
        attributes["_record"] = Stored("TableRecord", {"columns": stored})
    if "first_index" in table:  # only libsvm text was known to count from 1
        table["is_libsvm"] = table["first_index"] == 1
    attributes["_origin"] = Stored("CompletedFile" if "layout" in table else "TrainingFile", table)
