"""From a run on derived columns, or from a linear fit, to terms in the user's own units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from tacitfit._estimators.sparse.curves.expansion import KNOTS, Expansion
from tacitfit._estimators.sparse.curves.run import Run
from tacitfit._estimators.sparse.prepared import Prepared
from tacitfit._features.curves.bases import Part
from tacitfit._features.curves.terms import Term
from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import SparseRows
from tacitfit._sparse.tuning.fitted import Fitted
from tacitfit._sparse.tuning.held_out import HeldOut


def straight_model(prepared: Prepared, expansion: Expansion, linear: Fitted) -> tuple[Fitted, list[Term]]:
    """Return the same linear model, with a centred term for each column that it uses."""
    terms, support = [], linear.coef.any(axis=0)
    for axis in expansion.axes:
        if not axis.is_cycle and support[span := slice(*axis.features)].any():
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
    prepared: Prepared, expansion: Expansion, held_out: HeldOut, run: Run, linear: Fitted
) -> tuple[Fitted, list[Term]]:
    """Return the model at a run's stop. Its `coef` has the slope of each curve's least-squares line."""
    response, (outputs, width) = prepared.response, linear.coef.shape
    terms, total = _measured(list(_terms(expansion, run, response.unit)), expansion, outputs)
    path, effects, frequency = _path(prepared, expansion, run), np.zeros(width), np.zeros(width)
    coef = path._points.dense(run.index).reshape(outputs, width)
    for term in terms:
        for axis in term.axes:
            span = slice(*axis.features)
            effects[span] = np.hypot(effects[span], term.importance / np.linalg.norm(response.unit))
            frequency[span] = np.maximum(frequency[span], term.frequency)
    frequency[prepared.layout.kept] = np.nan
    intercept = response.unit * (response.baseline + run.tables[-1][0, -1]) * response.intercept
    fitted = replace(
        linear,
        coef=coef,
        intercept=intercept,
        predictor=intercept + total,
        held_predictor=(run.held.T + response.baseline) * response.unit,
        held_loss=float(response.reported(held_out(run.held)[0].sum())),
        frequency=frequency,
        candidate=linear.candidate._replace(depth=2, start=0.0),
        average=run.marks[run.index].average,
        path=path,
        cut_short=run.stop_reason.cut_short,
        effects=effects[coef.any(axis=0)],
        members=[{"member": "curves", "share": 1.0}],
        could_spread=False,
    )
    return fitted, terms


def _terms(expansion: Expansion, run: Run, unit: np.ndarray) -> Iterator[Term]:
    """Yield the terms that the full fit uses."""
    weights, start = run.marks[run.index].weights, 0
    for key, table in zip(run.keys, run.tables, strict=False):
        axes, bins, basis = expansion.block(key)
        is_used = weights[:, :, start : (start := start + len(basis.parts))].any(axis=1)
        if is_used[-1].any():
            table = np.moveaxis(table * unit, 1, 0)
            yield Term(
                axes,
                table[-1].reshape(*(each.cells for each in bins), -1),
                is_line=bool(np.all(basis.parts[is_used[-1]] < Part.SMOOTH)),
                fold_values=table[:-1].astype(np.float32) if len(axes) == 1 else None,
                frequency=float(is_used[:-1].any(axis=1).mean()),
            )


def _measured(terms: list[Term], expansion: Expansion, outputs: int) -> tuple[list[Term], np.ndarray]:
    """Return the terms with their importances, from the strongest down, and their sum (rows, outputs)."""
    total, measured = np.zeros((len(expansion.share), outputs)), []
    for term in terms:
        total += (effect := term.effect(expansion.rows))
        measured.append(replace(term, importance=float(np.sqrt(np.sum(expansion.share @ effect**2)))))
    return sorted(measured, key=lambda term: -term.importance), total


def _path(prepared: Prepared, expansion: Expansion, run: Run) -> Path:
    """Return the losses, and the full fit's weights on the features: level differences, and slopes."""
    response, marks = prepared.response, run.marks
    weights = np.array([mark.weights[-1] for mark in marks]) * response.unit[:, None]
    coefs, start = np.zeros((*weights.shape[:2], len(prepared.terms))), 0
    for key in run.keys:
        (axis, *others), _, basis = expansion.block(key)
        own, span = weights[:, :, start : (start := start + len(basis.parts))], slice(*axis.features)
        if axis.kind == "levels" and not others:
            coefs[:, :, span] = (own * basis.values)[:, :, 1:] - own[:, :, :1] * basis.values[0]
        elif not (axis.is_cycle or others):
            coefs[:, :, span] = own @ axis.slopes(basis.values)[:, None]
    return Path(
        times=np.array([mark.time for mark in marks]),
        train_loss=response.reported(np.array([mark.train_loss for mark in marks])),
        cv_loss=response.reported(np.array([mark.held_loss for mark in marks])),
        cv_se=response.reported(run.standard_errors) if len(marks[0].fold_losses) > 1 else None,
        best_index=run.index,
        stop_reason=str(run.stop_reason),
        _points=SparseRows(sp.csr_array(coefs.reshape(len(marks), -1)), (*response.shape, coefs.shape[2])),
    )
