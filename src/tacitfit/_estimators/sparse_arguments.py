"""Checking the sparse estimators' arguments, and turning them into what the engine takes."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._flow.stopping import check_stop
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.tuning.ladder import Ladder
from tacitfit._sparse.tuning.run import Settings

_BLENDS = np.linspace(0, 1, 5)


def _auto_or(name: str, value: Any, kind: type, low: float, high: float, wanted: str) -> Any:
    if isinstance(value, str) and value == "auto":
        return None
    number: Any = value
    if not isinstance(value, kind) or isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f'{name} must be "auto" or {wanted}; got {value!r}.')
    return value


def plan(model: Any) -> tuple[Ladder, Settings]:
    """The rungs to try and how to run each, from an estimator's arguments."""
    depth = _auto_or("depth", model.depth, Integral, 2, math.inf, "an integer of at least 2")
    start = _auto_or("init_scale", model.init_scale, Real, 1e-100, math.inf, "a number of at least 1e-100")
    average = _auto_or("average", model.average, Real, 0, 1, "a number from 0 to 1")
    time, most = check_stop(model.stop), model.max_features
    for name in ("positive", "fit_intercept", "standardize", "ensemble"):
        if not isinstance(getattr(model, name, True), bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {getattr(model, name)!r}.")
    if most is not None and (not isinstance(most, Integral) or most < 1):
        raise ValueError(f"max_features must be None or a positive integer; got {most!r}.")
    if time and not (start == math.inf or (depth and start)):
        raise ValueError("A time for stop needs a fixed depth and init_scale, which set its clock.")
    may_be_dense = not (most or model.positive)
    if start == math.inf and not may_be_dense:
        raise ValueError(
            "init_scale=inf gives a dense, signed model, so it rules out max_features and positive."
        )
    blends = _BLENDS if average is None else np.array([float(average)])
    ladder = Ladder(depth and int(depth), start and float(start), may_be_dense, bool(model.ensemble))
    return ladder, Settings(blends, time or model.stop, int(most) if most else None)


def column_layout(model: Any, outputs: int) -> Layout:
    """From `feature_groups` and `keep`, once the model has seen the columns of X."""
    count, labels = model.n_features_in_, None
    if model.feature_groups is not None:
        if not pd.api.types.is_list_like(model.feature_groups) or len(model.feature_groups) != count:
            raise ValueError(f"feature_groups must be one label for each of the {count} columns of X.")
        labels = pd.factorize(pd.Series(list(model.feature_groups), dtype=object))[0]
        alone = labels < 0  # a missing label
        labels[alone] = count + np.flatnonzero(alone)
    layout = Layout.of(
        count, labels, _kept_columns(model.keep, count, getattr(model, "feature_names_in_", None))
    )
    if model.positive and (outputs > 1 or len(layout) < len(layout.members)):
        raise ValueError(
            "positive=True needs one weight to a column: no feature_groups, one target, two classes."
        )
    if model.max_features and len(layout.kept) > model.max_features:
        raise ValueError(
            f"keep names {len(layout.kept)} columns, more than max_features={model.max_features}."
        )
    return layout


def _kept_columns(keep: Any, count: int, names: np.ndarray | None) -> np.ndarray:
    items = [] if keep is None else list(keep) if pd.api.types.is_list_like(keep) else [keep]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise ValueError(f"keep is a mask of length {len(items)}, but X has {count} columns.")
        return np.flatnonzero(items)
    by_name = {} if names is None or not items else {name: index for index, name in enumerate(names)}
    indices = [by_name.get(item, item) for item in items]
    for index in indices:
        if not (isinstance(index, Integral) and -count <= int(index) < count):
            raise ValueError(f"keep names {index!r}, which is not one of the {count} columns of X.")
    return np.unique(np.array(indices, int) % count)


def column_speeds(model: Any, layout: Layout) -> np.ndarray | None:
    """From `feature_priority`, scaled so that the fastest is 1. Only their ratios shape the flow."""
    if model.feature_priority is None:
        return None
    speeds = np.array(model.feature_priority, float)
    if speeds.shape != (model.n_features_in_,) or not np.all((speeds >= 0) & (speeds < np.inf)):
        raise ValueError(
            f"feature_priority must be a number of at least 0 for each of the {model.n_features_in_} columns."
        )
    speeds /= speeds[layout.members].max(initial=0) or 1.0
    speeds[layout.kept] = 1.0
    return speeds
