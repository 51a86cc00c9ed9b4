"""From a run on derived columns, or from a linear fit, to terms in the user's own units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tacitfit._estimators.sparse.curves.expansion import KNOTS, Expansion
from tacitfit._estimators.sparse.curves.run import CANDIDATE, Stopped
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.curves.terms import Term
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.held_out import HeldOut


def straight_model(prepared: Prepared, expansion: Expansion, linear: Fitted) -> tuple[Fitted, list[Term]]:
    """Return the same linear model, with a centred term for each column that it uses."""
    terms, support = [], linear.coef.any(axis=0)
    for axis in expansion.axes:
        if not axis.is_cycle and np.asarray(support)[span := slice(*axis.features)].any():
            axis = replace(axis, may_bend=False).learned(expansion.rows, expansion.share, KNOTS)[0]
            weights = linear.coef[:, span].T
            values = (
                np.pad(weights, ((1, 0), (0, 0))) if axis.knots is None else axis.knots[:, None] * weights
            )
            frequency = float(linear.frequency[span].max())
            terms.append(Term((axis,), values - axis.mass @ values, True, frequency=frequency))
    intercept = expansion.share @ linear.predictor * prepared.response.intercept
    terms, total = _measured(terms, expansion, len(intercept))
    return replace(linear, intercept=intercept, predictor=intercept + total), terms


def curved_model(
    prepared: Prepared, expansion: Expansion, held_out: HeldOut, model: Stopped
) -> tuple[Fitted, list[Term]]:
    """Return the model at a run's stop. Its `coef` has the slope of each curve's least-squares line."""
    response, (outputs, width) = prepared.response, model.coef.shape
    terms, total = _measured(list(_terms(expansion, model, response.unit)), expansion, outputs)
    effects, frequency = np.zeros(width), np.zeros(width)
    for term in terms:
        for span in (slice(*axis.features) for axis in term.axes):
            effects[span] = np.hypot(effects[span], term.importance / np.linalg.norm(response.unit))
            frequency[span] = np.maximum(frequency[span], term.frequency)
    frequency[prepared.layout.kept] = np.nan
    intercept = response.unit * (response.baseline + model.tables[()][-1, 0])
    fitted = Fitted(
        coef=model.coef,
        held_rows=held_out.rows,
        folds=len(held_out.shares),
        intercept=intercept,
        predictor=intercept + total,
        held_predictor=(model.held.T + response.baseline) * response.unit,
        held_loss=float(response.reported(held_out(model.held)[0].sum())),
        frequency=frequency,
        candidate=CANDIDATE,
        average=model.average,
        path=model.path,
        cut_short=False,
        effects=effects[model.coef.any(axis=0)],
        members=[{"member": "curves", "share": 1.0}],
        could_spread=False,
    )
    return fitted, terms


def _terms(expansion: Expansion, model: Stopped, unit: np.ndarray) -> Iterator[Term]:
    """Yield the terms that the full fit uses."""
    for key, table in model.tables.items():
        if key and table[-1].any():
            axes, bins, _ = expansion.block(key)
            yield Term(
                axes,
                table[-1].reshape(*(each.cells for each in bins), -1) * unit,
                is_line=key not in model.bent,
                fold_values=table[:-1] * unit if len(key) == 1 else None,
                frequency=float(table[:-1].any(axis=(1, 2)).mean()),
            )


def _measured(terms: list[Term], expansion: Expansion, outputs: int) -> tuple[list[Term], np.ndarray]:
    """Return the terms with their importances, from the strongest down, and their sum (rows, outputs)."""
    total, measured = np.zeros((len(expansion.share), outputs)), []
    for term in terms:
        total += (effect := term.effect(expansion.rows))
        measured.append(replace(term, importance=float(np.sqrt(np.sum(expansion.share @ effect**2)))))
    return sorted(measured, key=lambda term: -term.importance), total
