"""Format 2 gave every row's interval one width, and held survival flat past the last follow-up."""

from typing import Any

from tacitfit._storage.records import Stored


def upgrade(model: dict[str, Any]) -> None:
    attributes = model["attributes"]
    if model["estimator"] == "SparseRegressor":
        errors = attributes.pop("_errors")
        attributes["_calibration"] = errors and Stored("Calibration", {"errors": errors})
    if model["estimator"] == "SparseCox":
        attributes["_baselines"].fields["stays_flat"] = True
