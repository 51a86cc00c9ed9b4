"""Checking the sparse estimators' arguments, and turning them into what the engine takes."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._features.terms import Terms
from tacitfit._flow.stopping import check_stop
from tacitfit._notes import listing, option
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.tuning.run import Settings
from tacitfit._sparse.tuning.search import Search

_AVERAGES = np.linspace(0, 1, 5)


def _auto_or(name: str, value: Any, kind: type, low: float, high: float, wanted: str) -> Any:
    if isinstance(value, str) and value == "auto":
        return None
    number: Any = value
    if not isinstance(value, kind) or isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f'{name} must be "auto" or {wanted}; got {value!r}.')
    return value


def plan(model: Any) -> tuple[Search, Settings]:
    """The candidates to try and how to run each, from an estimator's arguments."""
    check_switches(model)
    depth = _auto_or("depth", model.depth, Integral, 2, math.inf, "an integer of at least 2")
    start = _auto_or("init_scale", model.init_scale, Real, 1e-100, math.inf, "a number of at least 1e-100")
    average = _auto_or("average", model.average, Real, 0, 1, "a number from 0 to 1")
    time, most = check_stop(model.stop), model.max_features
    if most is not None and (not isinstance(most, Integral) or most < 1):
        raise ValueError(f"max_features must be None or a positive integer; got {most!r}.")
    if time and model.ensemble:
        raise ValueError('ensemble=True stops each member at its own time, so stop must be "best" or "1se".')
    if time and not (start == math.inf or (depth and start)):
        raise ValueError("A time for stop needs a fixed depth and init_scale, which set its clock.")
    if model.ensemble and (depth or start):
        raise ValueError(
            "ensemble=True averages several depths and starts, so leave depth and init_scale out."
        )
    may_be_dense = not (most or model.positive)
    if start == math.inf and not may_be_dense:
        raise ValueError(
            "init_scale=inf gives a dense, signed model, so it rules out max_features and positive."
        )
    averages = _AVERAGES if average is None else np.array([float(average)])
    search = Search(depth and int(depth), start and float(start), may_be_dense, bool(model.ensemble))
    return search, Settings(averages, time or model.stop, int(most) if most else None)


def check_switches(model: Any) -> None:
    for name in ("positive", "fit_intercept", "standardize", "ensemble"):
        if not isinstance(getattr(model, name, True), bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {getattr(model, name)!r}.")
    if not isinstance(model.missing, str) or model.missing not in ("error", "fill"):
        raise ValueError(f'missing must be "error" or "fill"; got {model.missing!r}.')


def column_layout(model: Any, terms: Terms, outputs: int) -> Layout:
    """From `feature_groups` and `keep`. A category's terms are one group, unless it is in a larger one."""
    labels = terms.source if len(terms) > np.count_nonzero(np.diff(terms.source)) + 1 else None
    if model.feature_groups is not None:
        named = pd.factorize(_group_labels(model.feature_groups, terms))[0]
        labels = np.where(named < 0, len(terms) + terms.source, named)  # a missing label stands alone
    layout = Layout.of(len(terms), labels, _kept_terms(model.keep, terms))
    if model.positive:
        _check_one_weight_each(terms, layout, outputs)
    if model.max_features and len(layout.kept) > model.max_features:
        raise ValueError(
            f"keep names {len(layout.kept)} columns, more than max_features={model.max_features}."
        )
    return layout


def _check_one_weight_each(terms: Terms, layout: Layout, outputs: int) -> None:
    positive = option("positive=True", "--positive")
    if terms.columns and len(several := np.flatnonzero(np.bincount(terms.source[layout.members]) > 1)):
        names = listing([terms.columns[position] for position in several.tolist()])
        raise ValueError(f"{positive} has no meaning for the categories in {names}. Keep or drop them.")
    if outputs > 1 or len(layout) < len(layout.members):
        raise ValueError(f"{positive} needs one weight to a column: no groups, one target, and two classes.")


def _group_labels(groups: Any, terms: Terms) -> np.ndarray:
    """For each term, from a label for each column, or from a list or dict of each group's columns."""
    members = list(groups.values()) if isinstance(groups, Mapping) else groups
    is_listed = isinstance(members, list | tuple) and all(map(pd.api.types.is_list_like, members))
    if not is_listed or (len(members) == terms.width and all(type(each) is tuple for each in members)):
        return terms.spread(groups, "feature_groups", "label", None)
    labels = np.full(len(terms), np.nan)
    for label, columns in enumerate(members):
        for column in columns:
            if not np.isnan(labels[found := terms.find(column, "feature_groups")]).all():
                raise ValueError(f"feature_groups names {column!r} twice, and groups cannot overlap.")
            labels[found] = label
    return labels


def _kept_terms(keep: Any, terms: Terms) -> np.ndarray:
    items = [] if keep is None else list(keep) if pd.api.types.is_list_like(keep) else [keep]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != terms.width:
            raise ValueError(f"keep is a mask of length {len(items)}, but X has {terms.width} columns.")
        items = np.flatnonzero(items).tolist()
    kept = np.zeros(len(terms), bool)
    for item in items:
        if not len(found := terms.find(item, "keep")):
            raise ValueError(
                f"keep names {item!r}, which was left out: it is neither numbers nor categories."
            )
        kept[found] = True
    return np.flatnonzero(kept)


def column_priorities(model: Any, terms: Terms, layout: Layout) -> np.ndarray | None:
    """From `feature_priority`, scaled so that the highest is 1. Only their ratios shape the flow."""
    if model.feature_priority is None:
        return None
    given = terms.spread(model.feature_priority, "feature_priority", "number", 1.0)
    priorities = pd.to_numeric(given, errors="coerce").astype(float)
    if len(bad := given[~((priorities >= 0) & (priorities < np.inf))]):
        raise ValueError(f"feature_priority must be numbers of at least 0; got {bad[0]!r}.")
    priorities /= priorities[layout.members].max(initial=0) or 1.0
    priorities[layout.kept] = 1.0
    return priorities
