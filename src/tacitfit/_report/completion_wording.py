"""A completer's errors and wild cells in words, for the terminal and the page alike."""

from typing import Any

import numpy as np

from tacitfit._estimators.summary import Summary
from tacitfit._notes import counted


def hole_errors_summary(model: Any) -> Summary | None:
    """None for a list of entries, and where nothing was held out."""
    errors = model.hole_errors_.dropna(axis=1, how="all")
    if errors.empty or not hasattr(model, "n_features_in_"):
        return None
    rows = [
        {"column": str(name)} | {shape: "" if np.isnan(size) else float(size) for shape, size in row.items()}
        for name, row in zip(errors.index, errors.to_dict("records"), strict=True)
    ]
    return Summary("RMSE on held-out cells, by column and by shape of hole", {}, rows)


def wild_cells_summary(model: Any) -> Summary | None:
    """The cells that were missed by most come first."""
    if (wild := model.outliers_).empty:
        return None
    order = np.argsort(-np.abs(wild["observed"] - wild["expected"]).to_numpy(), kind="stable")
    rows = wild.iloc[order].astype({"row": str, "column": str}).to_dict("records")
    return Summary(f"{counted(len(rows), 'wild cell')}, not learned from and not changed", {}, rows)
