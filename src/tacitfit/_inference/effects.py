"""The effect of a treatment, adjusted for many covariates by double selection."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from tacitfit._checks import check_share
from tacitfit._estimators.sparse.curves.findings import with_bends
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._families.family import Family
from tacitfit._features.terms import term_names
from tacitfit._inference.arguments import own_copy
from tacitfit._inference.covariates import Adjustment
from tacitfit._inference.findings.holes import Holes
from tacitfit._inference.refit import Estimate, Refit, events
from tacitfit._notes import counted, listing, note

_LEAST_EVENTS = 2  # for each term. With fewer, leverage is so high that no standard error can be trusted
_MOST_LEVELS = 50  # each is a target of its own when the covariates are chosen


def effects(
    estimator: Any, X: Any, y: Any, columns: Any = None, coverage: float = 0.95, **fit_params: Any
) -> pd.DataFrame:
    """Estimate the effects of columns that were named in advance, with confidence intervals.

    The method is the double selection of Belloni, Chernozhukov and Hansen. Covariates are chosen for the
    outcome and for the column, and an unshrunk fit on both sets gives the effect, with a robust error.
    Where the covariates are few, all of them are adjusted for.

    Parameters
    ----------
    estimator : a `SparseRegressor`, `SparseClassifier` or `SparseCox`. It is copied, and left as it is.
        Its kept columns are always adjusted for.
    columns : names, indices or a mask. The default is the estimator's `keep`.
    coverage : of the intervals.
    fit_params : as for `fit`. Errors are clustered by `groups`.

    Returns
    -------
    A DataFrame with a row for each term. Several targets, or classes after the first, have a row each.

    effect, low, high, p_value : the change in the linear predictor for one unit, its bounds, and the test
        that it is zero. They are NaN, with a warning, for a term that the data cannot estimate.
    ratio, ratio_low, ratio_high : their exponentials, for classes, counts, amounts and survival.
    proportional_p : for survival, the p-value of the test that the column's hazard ratio is constant.
    """
    check_share(coverage=coverage)
    model = own_copy(estimator, "effects")
    if "class_weight" in model.get_params():  # it would only add noise
        model.set_params(class_weight=None)
    with model._prepared(X, y, **fit_params) as prepared:
        tested = prepared.layout.kept if columns is None else _named_terms(prepared, columns)
        if not len(tested):
            raise ValueError("effects needs a column to test: pass columns=, or an estimator with keep=.")
        contrasts = _contrasts(prepared, y)
        found = pd.DataFrame(_estimates(prepared, tested, contrasts.to_numpy()))
    index = pd.Index(term_names(prepared.names, tested), name="term")
    found.index = (
        index if len(contrasts.columns) == 1 else pd.MultiIndex.from_product([index, contrasts.index])
    )
    _refuse_or_note(found)
    return _table(found, prepared.response.family, coverage)


def _named_terms(prepared: Prepared, columns: Any) -> np.ndarray:
    terms, keys = prepared.terms, list(columns) if pd.api.types.is_list_like(columns) else [columns]
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        return np.flatnonzero(terms.spread(keys, "columns", "truth value", False))
    found = [terms.find(key, "columns") for key in keys]
    if empty := [key for key, each in zip(keys, found, strict=True) if not len(each)]:
        raise ValueError(f"columns names {listing(empty)}, which the model leaves out, so it has no effect.")
    return pd.unique(np.concatenate([np.empty(0, int), *found]))


def _contrasts(prepared: Prepared, y: Any) -> pd.DataFrame:
    """A row for each effect of a term, which combines its weights for the model's outputs."""
    each = np.eye(len(prepared.response.offset))
    if len(each) > 1 and prepared.response.family.task == "classes":
        return pd.DataFrame(
            each[1:] - each[0], pd.Index(prepared.response.extras["classes"][1:], name="class")
        )
    names = y.columns if len(each) > 1 and isinstance(y, pd.DataFrame) else range(len(each))
    return pd.DataFrame(each, pd.Index(names, name="target"))


def _estimates(prepared: Prepared, tested: np.ndarray, contrasts: np.ndarray) -> list[Estimate]:
    """Return one for each term and contrast. The terms of a column share their covariates."""
    problem, features = prepared, np.arange(len(prepared.terms))
    if curves := prepared.curves:  # the covariates may bend, but an effect is one slope
        curves = curves._replace(may_bend=curves.may_bend & ~np.isin(features, tested))
        problem, features = with_bends(replace(prepared, curves=curves))
    source, tested = prepared.terms.source[features], np.searchsorted(features, tested)
    # A level for a category's holes hides a covariate's value, but is one more arm of a treatment.
    holes, treatments = Holes.of(prepared, features), set(source[tested])
    hidden = {term: rows for term, rows in holes.levelled.items() if source[term] not in treatments}
    adjustment = Adjustment(problem, holes.filled | hidden)
    row_counts = [np.count_nonzero(prepared.response.weights)]

    @lru_cache(1)
    def refit_on(*terms: int) -> Refit:
        weights = adjustment.complete_weights(np.array(terms))
        row_counts.append(np.count_nonzero(weights))
        return Refit.of(problem, np.array(terms), weights)

    def of_column(own: np.ndarray) -> list[list[Estimate]]:
        obstacle = f"its column has over {_MOST_LEVELS} levels"
        if len(own) < _MOST_LEVELS:
            terms = adjustment.for_treatment(own)
            if events(prepared.response, adjustment.complete_weights(terms)) >= _LEAST_EVENTS * len(terms):
                return refit_on(*terms).estimates(np.searchsorted(terms, own), contrasts)
            obstacle = (
                f"there are too few complete rows, or events, to adjust for {counted(len(terms), 'term')}"
            )
        return [[Estimate(obstacle=obstacle)] * len(contrasts)] * len(own)

    columns = (np.flatnonzero(source == column) for column in np.unique(source[tested]))
    found = {term: each for own in columns for term, each in zip(own, of_column(own), strict=True)}
    if (fewest := min(row_counts)) < (rows := row_counts[0]):
        note(f"An effect rests on only {fewest:,} of {rows:,} rows, since the others lack a value it needs.")
    return [estimate for term in tested for estimate in found[term]]


def _refuse_or_note(found: pd.DataFrame) -> None:
    text = " ".join(
        f"The effect of {listing(part.index.unique('term'))} cannot be estimated: {obstacle}."
        for obstacle, part in found.groupby("obstacle")
        if obstacle
    )
    if found["effect"].isna().all():
        raise ValueError(text)
    if text:
        note(text)


def _table(found: pd.DataFrame, family: Family, coverage: float) -> pd.DataFrame:
    effect, half = found["effect"], stdtrit(found["freedom"], (1 + coverage) / 2) * found["error"]
    p_value = 2 * stdtr(found["freedom"], -np.abs(effect / found["error"]))
    table = pd.DataFrame({"effect": effect, "low": effect - half, "high": effect + half, "p_value": p_value})
    if family.words.ratio:
        with np.errstate(over="ignore"):
            table[["ratio", "ratio_low", "ratio_high"]] = np.exp(table[["effect", "low", "high"]].to_numpy())
    return table.join(found["proportional_p"]) if family.task == "survival" else table
