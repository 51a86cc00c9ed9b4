"""Format 2 had no curves."""

from typing import Any


def upgrade(model: dict[str, Any]) -> None:
    if "coef_" in model["attributes"]:
        model["attributes"]["_curves"] = None
