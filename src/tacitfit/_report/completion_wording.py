"""A matrix model's errors, outliers and settings in words, for the terminal and the page alike."""

from typing import Any

import numpy as np

from tacitfit._estimators.summary import Summary, format_cell
from tacitfit._notes import LISTED, counted


def describe_matrix(model: Any, in_full: bool) -> tuple[list[str], dict[str, Any]]:
    """Return the text and the data that follow a matrix model's summary."""
    parts, data = [settings_summary(model) if in_full else None], {"singular_values": model.singular_values_}
    if hasattr(model, "outliers_"):
        data["outliers"] = model.outliers_.to_dict("records")
        data["hole_errors"] = model.hole_errors_.rename(index=str).dropna(axis=1, how="all").to_dict("index")
        parts = [hole_errors_summary(model), outliers_summary(model), *parts]
    return [str(part) for part in parts if part], data


def settings_summary(model: Any) -> Summary:
    facts = {
        "start": model.init_scale_,
        "stop time": model.stop_time_,
        "stopped because": model.path_.stop_reason,
    }
    values = model.singular_values_[: model.rank_].tolist()
    rows = [{"component": number, "singular value": value} for number, value in enumerate(values, 1)]
    note = (
        f"The rank counts singular values above {model._rank_threshold:.3g}. "
        "Smaller ones are too weak to tell from noise, though predictions still use them."
    )
    return Summary("What the tuning chose", facts, rows, [note] * (model.rank_ < len(model.singular_values_)))


def hole_errors_summary(model: Any) -> Summary | None:
    """Return None for a list of entries, and where too few cells were held out."""
    errors = model.hole_errors_.dropna(axis=1, how="all")
    if errors.drop(columns="cells", errors="ignore").empty or not hasattr(model, "n_features_in_"):
        return None
    rows = [
        {"column": str(name)} | {pattern: "" if np.isnan(size) else size for pattern, size in row.items()}
        for name, row in zip(errors.index, errors.to_dict("records"), strict=True)
    ]
    return Summary("RMSE on held-out cells, by column and missingness pattern", {}, rows)


def outliers_summary(model: Any) -> Summary | None:
    """The cells that were missed by most come first."""
    if (outliers := model.outliers_).empty:
        return None
    order = np.argsort(-np.abs(outliers["observed"] - outliers["expected"]).to_numpy(), kind="stable")
    rows = outliers.iloc[order].astype({"row": str, "column": str}).to_dict("records")
    return Summary(f"{counted(len(rows), 'outlier')}, not learned from and not changed", {}, rows)


def notes_for_summary(model: Any) -> list[str]:
    """Return what a reader must know of the summary, where a printed table takes its place."""
    notes = list(model._diagnostics)
    if errors := model._error_facts():
        notes.append(
            f"Expected {'; '.join(f'{name}: {format_cell(size)}' for name, size in errors.items())}."
        )
    if outliers := outliers_summary(model):
        cells = (
            f"row {cell['row']!r} of {cell['column']!r} is {cell['observed']:g}, "
            f"expected {cell['expected']:.4g}"
            for cell in outliers._rows[:LISTED]
        )
        notes.append(f"Outliers: {'; '.join(cells)}." + " --json lists all." * (len(outliers._rows) > LISTED))
    return notes
