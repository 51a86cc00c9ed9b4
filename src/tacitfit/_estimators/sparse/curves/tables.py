"""A model's terms as tables: what each adds for a row, and how strong and what shape each is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tacitfit._features.curves.terms import Term
from tacitfit._features.gaps import Encoded


def contributions_table(model: Any, X: Any, rows: Encoded) -> pd.DataFrame:
    count, coef = rows.matrix.shape[0], np.atleast_2d(model.coef_)
    if model._curves is None:
        effects = _linear_effects(model, rows)
    else:
        effects = {term.name: term.effect(rows) for term in model._curves}
    values = np.reshape(list(effects.values()), (len(effects), count, len(coef)))
    names: pd.Index = pd.Index(list(effects), name="term")
    if len(coef) > 1:
        outputs = getattr(model, "classes_", None)
        names = pd.MultiIndex.from_product([range(len(coef)) if outputs is None else outputs, names])
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(values.transpose(1, 2, 0).reshape(count, -1), index, names)


def _linear_effects(model: Any, rows: Encoded) -> dict[str, np.ndarray]:
    """Return each used column's features times their weights."""
    encoder, coef, matrix = model._encoder, np.atleast_2d(model.coef_), rows.matrix
    used, effects = np.flatnonzero(model.support_), {}
    block = matrix.columns(used).T if hasattr(matrix, "columns") else matrix[:, used]
    block = sp.csc_array(block) if sp.issparse(block) else block
    owners = pd.Series([encoder.owners[at] if encoder.columns else encoder.feature_names[at] for at in used])
    for name, own in owners.groupby(owners, sort=False).indices.items():
        effects[str(name)] = block[:, own] @ coef[:, used[own]].T
        if name in encoder.references:
            alone = coef * np.isin(np.arange(coef.shape[1]), used[own])
            effects[str(name)] += encoder.average_effects(rows.gaps, alone)
    return effects


def terms_table(model: Any) -> pd.DataFrame:
    """Return a row for each term. Only a line has a weight, and `missing` is the value for such a cell."""
    terms: Sequence[Term] = model._curves
    is_kept = [len(term.axes) == 1 and term.axes[0].features[0] in model._facts["kept"] for term in terms]
    table: dict[str, Any] = {
        "column": [" & ".join(axis.column for axis in term.axes) for term in terms],
        "shape": [term.shape for term in terms],
        "importance": np.array([term.importance for term in terms]),
    }
    coef, ratio = np.atleast_2d(model.coef_), model._family.words.ratio
    weights = np.full((len(coef), len(terms)), np.nan)
    for at, term in enumerate(terms):
        if term.shape == "line":
            weights[:, at] = coef[:, term.axes[0].features[0]]
    suffixes = [""] if len(coef) == 1 else [f"_{output}" for output in model._output_names()]
    table |= {f"weight{suffix}": each for suffix, each in zip(suffixes, weights, strict=True)}
    with np.errstate(over="ignore"):
        for suffix, each in zip(suffixes, weights, strict=True) if ratio else ():
            table[ratio.replace(" ", "_") + suffix] = np.exp(each)
    if any(is_holed := [len(term.axes) == 1 and term.axes[0].has_missing for term in terms]):
        values = [
            term.values[-1] if holed else weights[:, 0] * np.nan
            for term, holed in zip(terms, is_holed, strict=True)
        ]
        table |= {
            f"missing{suffix}": each for suffix, each in zip(suffixes, np.transpose(values), strict=True)
        }
    folds = np.where(is_kept, np.nan, [term.frequency for term in terms])
    table |= {"kept": np.array(is_kept, bool), "folds": folds}
    frame = pd.DataFrame(table, pd.Index([term.name for term in terms], name="term"))
    return frame.sort_values("kept", ascending=False, kind="stable")


def term_rows(model: Any) -> list[dict[str, Any]]:
    """Return the rows of `summary()`."""
    table, folds = terms_table(model), model._facts["folds"]
    shown = (
        table.filter(regex="^(shape$|importance$|weight|missing)").dropna(axis=1, how="all").astype(object)
    )
    shown["folds"] = [
        "kept" if kept else "" if np.isnan(share) else f"{share * folds:.0f}/{folds}"
        for kept, share in zip(table["kept"], table["folds"], strict=True)
    ]
    rows: Any = shown.where(shown.notna(), "").reset_index().to_dict("records")
    return rows
