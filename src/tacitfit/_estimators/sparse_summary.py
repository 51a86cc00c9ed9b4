"""A fitted sparse model in words."""

import math
from typing import Any

import numpy as np

from tacitfit._estimators.summary import Summary, format_cell


def summarize(model: Any) -> Summary:
    path, known, coef = model.path_, model._facts, np.atleast_2d(model.coef_)
    dense = model.init_scale_ == math.inf and path.best_index > 0
    tuning_loss = format_cell(float(path.cv_loss[path.best_index]))
    facts = {
        "rows": known["rows"],
        "columns used": f"{np.count_nonzero(model.support_)} of {model.n_features_in_}",
        "start": "large (dense)" if model.init_scale_ == math.inf else f"{model.init_scale_:.3g}",
        "depth": model.depth_,
        "stop time": model.stop_time_,
        "average": model.average_,
        "tuning loss": f"{tuning_loss} ({known['loss']}, {known['folds']} folds)",
        "run ended": path.stop_reason,
    }
    if "threshold" in known:
        facts["Huber threshold"] = ", ".join(map(format_cell, known["threshold"]))
    if getattr(model, "fit_intercept", False):
        facts["intercept"] = ", ".join(map(format_cell, np.atleast_1d(model.intercept_).tolist()))
    notes = ["The tuning loss chose this model, so it flatters it. Score new rows to judge it."]
    if dense:
        notes.append("This model is dense: a ridge-like fit predicted best, and nothing was selected.")
    elif path.best_index == 0:
        notes.append("No column was selected: no fit predicted clearly better than the model without any.")
    return Summary(type(model).__name__, facts, _rows(model, coef), notes + known.get("notes", []))


def _rows(model: Any, coef: np.ndarray) -> list[dict[str, Any]]:
    """Kept columns first, then by how far a column moves the prediction."""
    used = np.flatnonzero(model.support_)
    order = np.lexsort((-model._facts["effects"], ~np.isin(used, model._facts["kept"])))
    names = getattr(model, "feature_names_in_", None)
    headers = ["weight"] if len(coef) == 1 else [f"weight {name}" for name in model._output_names()]
    return [
        {
            "column": f"x{column}" if names is None else names[column],
            **dict(zip(headers, coef[:, column].tolist(), strict=True)),
            "folds": float(model.selection_frequency_[column]),
        }
        for column in used[order].tolist()
    ]
