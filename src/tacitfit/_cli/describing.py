"""A fitted model in words and as JSON."""

from copy import copy
from typing import Any

import numpy as np

from tacitfit._cli.result import Result
from tacitfit._estimators.summary import Summary
from tacitfit._features.origin import TrainingFile, origin_of, record_of
from tacitfit._features.record import TableRecord
from tacitfit._report.completion_wording import hole_errors_summary, wild_cells_summary
from tacitfit._report.wording import score_summary, weight_scale

_FITTED = ("intercept_", "classes_", "depth_", "init_scale_", "average_", "stop_time_", "rank_")


class _CountedFromOne:
    def __getitem__(self, position: int) -> str:
        return f"x{position + 1}"


def with_file_names(model: Any) -> Any:
    """A copy for display, which names its targets, and calls a column x13 if libsvm text called it 13."""
    model, origin = copy(model), origin_of(model)
    if not isinstance(origin, TrainingFile):
        return model
    if origin.first_index:
        model.feature_names_in_ = _CountedFromOne()
    if len(origin.targets) > 1:
        model._output_names = lambda: origin.targets
    return model


def describe(model: Any, with_columns: bool = False) -> Result:
    """`with_columns` adds how each of a table's columns is read, which `fit` has just said in its notes."""
    model = with_file_names(model)
    summary, origin, record = model.summary(), origin_of(model), record_of(model)
    data: dict[str, Any] = {"estimator": type(model).__name__}
    data |= vars(origin) if origin else {}
    data.pop("is_libsvm", None)
    data |= {name.rstrip("_"): getattr(model, name) for name in _FITTED if hasattr(model, name)}
    data |= {"stop_reason": model.path_.stop_reason, "remarks": list(summary._notes)}
    tables = []
    if hasattr(model, "coef_"):
        data |= {"chosen": _chosen(model), "ensemble": model._members}
    else:
        data["singular_values"] = model.singular_values_
    if hasattr(model, "outliers_"):
        data["outliers"] = model.outliers_.to_dict("records")
        data["hole_errors"] = model.hole_errors_.rename(index=str).dropna(axis=1, how="all").to_dict("index")
        tables = [str(each) for each in (hole_errors_summary(model), wild_cells_summary(model)) if each]
    parts = [str(summary), *tables]
    if isinstance(origin, TrainingFile) and model.support_.any():
        parts[0] += f"\nA weight is the change in {weight_scale(model)} for one unit of its column."
    if score := origin and origin.score:
        parts.append(score_summary(score, model))
    if isinstance(origin, TrainingFile):
        parts.insert(0, _training_file(origin))
    if with_columns and record and hasattr(model, "coef_"):
        data["columns"] = [
            {"type": type(column).__name__.lower(), **vars(column)} for column in record.columns
        ]
        parts.append(_reading_rules(record, model.support_))
    return Result("\n\n".join(parts), data)


def _chosen(model: Any) -> list[dict[str, Any]]:
    """A weight is a list where there are several classes or targets."""
    weights = np.atleast_2d(model.coef_)
    return [
        {
            "column": model.feature_names_in_[index] if hasattr(model, "feature_names_in_") else f"x{index}",
            "weight": weights[:, index].squeeze(),
            "folds": model.selection_frequency_[index],
        }
        for index in np.flatnonzero(model.support_)
    ]


def _training_file(origin: TrainingFile) -> Summary:
    facts = {
        "target": ", ".join(origin.targets),
        "family": origin.family,
        "id": origin.id,
        "offset": origin.offset,
        "strata": origin.strata,
        "rows dropped": origin.n_dropped_rows,
    }
    return Summary("The training file", {name: value for name, value in facts.items() if value})


def _reading_rules(record: TableRecord, support: np.ndarray) -> str:
    needed = record.used(support)
    rules = [f"  {column.name}: {column.rule}" for column in record.columns if column.name in needed]
    return "\n".join(["Columns that predict needs", *(rules or ["  none"])])
