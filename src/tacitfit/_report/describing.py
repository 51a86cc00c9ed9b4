"""A fitted model in words and as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.summary import settings_summary
from tacitfit._estimators.summary import Summary
from tacitfit._features.columns import Column
from tacitfit._features.origin import TrainingFile, origin_of
from tacitfit._report.completion_wording import describe_matrix
from tacitfit._report.wording import score_summary, weight_scale

_FITTED = ("intercept_", "classes_", "depth_", "init_scale_", "average_", "stop_time_", "rank_")


def describe(model: Any, in_full: bool = False) -> tuple[str, dict[str, Any]]:
    """Return the text and the data. `in_full` adds what the tuning chose, and how each column is read."""
    summary, origin = model.summary(), origin_of(model)
    data: dict[str, Any] = {"estimator": type(model).__name__} | (vars(origin) if origin else {})
    data.pop("is_libsvm", None)
    data |= {name.rstrip("_"): getattr(model, name) for name in _FITTED if hasattr(model, name)}
    data |= {"remarks": list(summary._notes)}
    data |= {"stop_reason": model.path_.stop_reason} if hasattr(model, "path_") else {}
    parts = [str(summary)]
    if hasattr(model, "item_ids_"):
        data |= summary._facts | {"held_out": model.scores_.to_dict("index")}
    if hasattr(model, "singular_values_"):
        details, more = describe_matrix(model, in_full)
        parts, data = parts + details, data | more
    if isinstance(origin, TrainingFile):
        if model._curves:
            parts[0] += f"\nA term's importance is how far it typically moves {weight_scale(model)}."
        elif model.support_.any():
            parts[0] += f"\nA weight is the change in {weight_scale(model)} for one unit of its column."
        parts.insert(0, _training_file(origin))
    if score := origin and origin.score:
        parts.append(score_summary(score, model))
    if hasattr(model, "coef_table"):
        data |= {"chosen": _chosen(model), "ensemble": model._members}
        if model._curves is not None:
            data["terms"] = model.coef_table().reset_index().to_dict("records")
        parts += [settings_summary(model)] * in_full
        encoder = model._encoder
        is_filled_array = not encoder.is_named and encoder.matrix.fills is not None
        if in_full and (columns := (encoder.as_table() if is_filled_array else encoder).columns):
            data["columns"] = [{"type": type(column).__name__.lower(), **vars(column)} for column in columns]
            parts.append(_reading_rules(columns, encoder.used(model.support_)))
    return "\n\n".join(parts), data


def with_file_names(findings: pd.DataFrame, model: Any) -> pd.DataFrame:
    """Call a bare matrix's columns as its file does: x13 for what libsvm text calls 13."""
    encoder = model._encoder
    if encoder.matrix is None or encoder.matrix.variants:
        return findings
    covariates = {column.name for column in encoder.columns}

    def name(key: Any) -> str:
        return key if key in covariates else encoder.feature_names[int(str(key).removeprefix("x"))]

    sets = pd.Series([[*map(name, keys)] for keys in findings["columns"]], findings.index, object)
    return findings.assign(lead=findings["lead"].map(name), columns=sets)


def _chosen(model: Any) -> list[dict[str, Any]]:
    """A weight is a list where there are several classes or targets."""
    weights, names = np.atleast_2d(model.coef_), model._encoder.feature_names
    return [
        {
            "column": names[index],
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


def _reading_rules(columns: Sequence[Column], needed: set[str]) -> str:
    rules = [f"  {column.name}: {column.rule}" for column in columns if column.name in needed]
    return "\n".join(["Columns that predict needs", *(rules or ["  none"])])
