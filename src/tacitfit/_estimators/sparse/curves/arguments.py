"""Checking `curves` and `interactions`, and refusing by name what they cannot be combined with."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.columns import Categories
from tacitfit._features.curves.request import Request
from tacitfit._features.joined import genotypes_in
from tacitfit._features.terms import listed
from tacitfit._notes import option

_MUST_BE_DEFAULT = {
    "device": (None, "curves are fitted on this machine's processor, not on a GPU or a cluster"),
    "positive": (False, "a curve has no one sign"),
    "feature_groups": (None, "each curve is a group of its own"),
    "max_features": (None, "curves are not counted as they enter"),
    "fit_intercept": (True, "a curve's level is in the intercept"),
    "standardize": (True, "curves do not depend on a column's scale"),
    "depth": ("auto", "curves have a depth of their own"),
    "init_scale": ("auto", "curves have a start of their own"),
}


def wants_curves(model: Any) -> bool:
    """Check the two arguments' forms and the others beside them, and tell whether either is on."""
    curves, pairs = model.curves, model.interactions
    if not (curves is None or isinstance(curves, bool | np.bool_ | str) or pd.api.types.is_list_like(curves)):
        raise ValueError(f"curves must be True, False or a list of columns; got {curves!r}.")
    is_count = isinstance(pairs, Integral) and not isinstance(pairs, bool) and int(pairs) >= 0
    if not (pairs is None or is_count or (pd.api.types.is_list_like(pairs) and all(map(_is_pair, pairs)))):
        raise ValueError(
            f"interactions must be a number of pairs, or a list of pairs of columns; got {pairs!r}."
        )
    if not (_is_on(curves) or _is_on(pairs)):
        return False
    for name, (default, reason) in _MUST_BE_DEFAULT.items():
        value = getattr(model, name, default)
        if value is not default and (default is None or value != default):
            flag = "--scheduler or --device" if name == "device" else "--" + name.replace("_", "-")
            raise ValueError(f"{_names()} cannot be used with {option(name, flag)}: {reason}.")
    return True


def dates_to_read(model: Any) -> Any:
    """Return True for all date columns, or the columns that may be dates."""
    if isinstance(model.curves, bool | np.bool_) and model.curves:
        return True
    named = [] if isinstance(model.interactions, Integral) else listed(model.interactions)
    return listed(model.curves) + [column for pair in named for column in pair]


def request_of(model: Any, prepared: Prepared) -> Request:
    if hasattr(prepared.X, "dask"):
        raise ValueError(
            f"{_names()} cannot be used on a Dask array or a cluster. Load the rows into memory."
        )
    if genotypes_in(prepared.X) is not None:
        raise ValueError(f"{_names()} cannot be used on genotypes, which are three values and make no curve.")
    is_number = np.ones(len(prepared.terms), bool)
    for column, span in prepared.encoder.spans():
        is_number[span] = not isinstance(column, Categories)
    may_bend = np.full(len(is_number), isinstance(model.curves, bool | np.bool_) and model.curves, bool)
    for column in _columns(model.curves, prepared.terms.width):
        if not is_number[feature := _feature(prepared, column, "curves")]:
            raise ValueError(
                f"curves names {column!r}, which is a category, and has a weight for each level."
            )
        may_bend[feature] = True
    may_bend[prepared.layout.kept] = False
    if isinstance(model.interactions, Integral):
        return Request(may_bend & is_number, [], int(model.interactions))
    pairs = []
    for pair in listed(model.interactions):
        first, second = (_feature(prepared, column, "interactions") for column in pair)
        if first == second:
            raise ValueError(f"interactions needs two different columns in each pair; got {pair!r}.")
        if (first, second) not in pairs and (second, first) not in pairs:
            pairs.append((first, second))
    return Request(may_bend & is_number, pairs, 0)


def _names() -> str:
    return option("curves and interactions", "--curves and --interactions")


def _is_on(argument: Any) -> bool:
    return bool(len(argument) if pd.api.types.is_list_like(argument) else argument)


def _is_pair(item: Any) -> bool:
    return pd.api.types.is_list_like(item) and len(item) == 2


def _columns(curves: Any, width: int) -> list[Any]:
    items = [] if isinstance(curves, np.bool_) else listed(curves)
    if not (items and all(isinstance(item, bool | np.bool_) for item in items)):
        return items
    if len(items) != width:
        raise ValueError(f"curves is a mask of length {len(items)}, but X has {width} columns.")
    return np.flatnonzero(items).tolist()


def _feature(prepared: Prepared, column: Any, argument: str) -> int:
    """Return a column's first feature."""
    terms = prepared.terms
    if not len(found := terms.find(column, argument)):
        raise ValueError(
            f"{argument} names {column!r}, which was left out: it is not numbers, dates or categories."
        )
    return int(np.searchsorted(terms.source, terms.source[found[0]]))
