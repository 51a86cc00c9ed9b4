"""Format 3 gathers a completer's parts into a `Filler` and a `Layout`. It runs after `format2_encoder`."""

from typing import Any

import numpy as np

from tacitfit._storage.records import Stored

_NO_ENDS = {"runs": True, "ends": False}


def upgrade(model: dict[str, Any]) -> None:
    old = model["attributes"]
    if model["estimator"] == "MatrixSensor":
        old.pop("_record")
    if model["estimator"] != "MatrixCompleter":
        return
    ordered = model["arguments"].setdefault("ordered", False)
    matrix, encoder, order = old.pop("_arrays"), old.pop("_record"), old.pop("_time_order")
    table_model = {
        "matrix": Stored("Completed", matrix),
        "row_counts": np.diff(old["_seen"].indptr),
        "column_counts": old.pop("_column_counts"),
        "fold_in_time": old.pop("_fold_in_time"),
        "fingerprints": old.pop("_fingerprints"),
        "outliers": _outliers(old.pop("_wild")),
        "errors": _errors(old.pop("_hole_errors")),
        "second_pass": _second_pass(old.pop("_second_pass"), matrix),
        "time_order": _time_order(order),
    }
    filler = {
        "model": Stored("TableModel", table_model),
        "valid": _valid_values(encoder, len(old["column_ids_"])),
        "level_rules": tuple(old.pop("_level_rules")),
    }
    time = Stored("Source", {"name": None, "level": 0, "form": "numbers" if ordered == "index" else "typed"})
    layout = {
        "encoder": encoder,
        "axis": order and Stored("TimeAxis", {"time": time, "may_repeat": True}),
        "names": old["feature_names_in_"].tolist() if encoder and "feature_names_in_" in old else None,
    }
    del old["_rescaled"]
    old |= {"_filler": Stored("Filler", filler), "_layout": Stored("Layout", layout), "_below": None}
    old["_diagnostics"] = old.pop("_remarks")


def _outliers(wild: Stored | None) -> Stored | None:
    return wild and Stored(
        "Outliers", wild.fields | {"rule": Stored("OutlierRule", wild.fields["rule"].fields)}
    )


def _errors(errors: Stored | None) -> Stored | None:
    """The ends of series were runs, and the held-out cells were not counted."""
    if errors is None:
        return None
    fields = errors.fields
    for name, row in {"rmse": np.nan, "hole_counts": 0, "corrections": 1.0, "quantiles": 1.0}.items():
        fields[name] = np.pad(fields[name], ((0, 1), (0, 0)), constant_values=row)
    fields |= {
        "telling_counts": np.where(np.isnan(fields["rmse"]), 0, np.inf),
        "held_counts": np.full(len(fields["spreads"]), np.nan),
        "patterns": Stored("Patterns", _NO_ENDS | {"runs": fields.pop("with_runs")}),
        "variance": Stored("ConditionalVariance", fields.pop("ignorance").fields),
        "stretch_counts": np.full(len(fields["rmse"]), np.inf),
        "end_growth": 0.0,
    }
    return errors


def _second_pass(fields: dict[str, Any], matrix: dict[str, np.ndarray]) -> Stored | None:
    if not fields:
        return None
    centres, spreads, weight = matrix["centres"][:-1], matrix["scales"][:-1], fields.pop("share")
    scale = Stored("Scale", {"logged": np.zeros(len(centres), bool), "centres": centres, "spreads": spreads})
    normal = Stored("NormalRows", {"scale": scale, "fold_in": Stored("FoldIn", fields)})
    return Stored(
        "SecondPass", {"normal": normal, "ceilings": np.full(len(centres), np.inf), "weight": weight}
    )


def _time_order(order: Stored | None) -> Stored | None:
    if order is not None:
        order.fields |= {"weights": order.fields.pop("shares"), "patterns": Stored("Patterns", _NO_ENDS)}
    return order


def _valid_values(encoder: Stored | None, width: int) -> Stored:
    columns = encoder.fields["columns"] if encoder else [Stored("Numbers", {})] * width
    sizes = [1 if column.kind == "Numbers" else len(column.fields["fill"]) for column in columns]
    is_number = np.repeat([column.kind == "Numbers" for column in columns], sizes)
    return Stored(
        "ValidValues",
        {"owners": np.repeat(np.arange(len(sizes)), sizes), "is_number": is_number, "codes": {}},
    )
