"""Format 3 gives every sparse model an `Encoder`. Format 2 had a `TableRecord`, a `WideRecord` or nothing."""

from typing import Any

import numpy as np

from tacitfit._storage.records import Stored


def upgrade(model: dict[str, Any]) -> None:
    attributes = model["attributes"]
    record = attributes.get("_record")
    if "coef_" not in attributes:
        attributes["_record"] = record and _encoder(record.fields)
        return
    del attributes["_record"]
    names, width = attributes.get("feature_names_in_"), attributes["coef_"].shape[-1]
    if record is not None:
        fields = record.fields
    elif names is not None:
        numbers = [Stored("Numbers", {"name": name, "fill": np.nan}) for name in names.tolist()]
        fields = {"columns": numbers, "missing": "error"}
    else:
        fields = {"columns": [], "missing": "error", "width": width}
    if record and record.kind == "TableRecord" and names is None and attributes["_origin"] is None:
        fills = np.array([column.fields["fill"] for column in fields["columns"]])  # an array that was filled
        fields = {"columns": [], "width": width, "fills": fills}
    attributes |= {"_encoder": _encoder(fields), "_diagnostics": []}
    if origin := attributes["_origin"]:
        origin.fields["marks"] = fields.get("marks", ())
        if matrix := attributes["_encoder"].fields.get("matrix"):
            matrix.fields["first_index"] = origin.fields["first_index"]


def _encoder(fields: dict[str, Any]) -> Stored:
    matrix: dict[str, Any] = {
        name: fields.pop(name) for name in ("width", "first_index", "variants", "fills") if name in fields
    }
    fields["unseen_is_reference"] = fields.pop("unseen", "average") == "reference"
    return Stored("Encoder", fields | ({"matrix": Stored("MatrixColumns", matrix)} if matrix else {}))
