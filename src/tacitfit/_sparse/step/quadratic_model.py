"""The loss near a point as a quadratic in a working set's weights, with the free ones minimized out."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import keep_small, lean_inner, lean_kernel
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.vectors import add_multiple, dot, plain_int

_ROUNDING = 1e-12
"""The share of a column's variance under which the free columns explain all of it."""


class QuadraticModel(NamedTuple):
    """Outputs are uncoupled: each has its own matrices, or all share one of each."""

    columns: np.ndarray
    """The positions in the working set of those that it covers, after the free ones."""
    starts: np.ndarray
    """Block b is `columns[starts[b]:starts[b + 1]]`, for all outputs."""
    hessians: np.ndarray
    """Between those columns: the Schur complement."""
    regressions: np.ndarray
    """Of those columns on the free ones, (outputs, free, others)."""
    inverses: np.ndarray
    """Of the Hessian between the free columns."""
    curvature: np.ndarray
    """In each row, where the model was taken."""

    @classmethod
    def of(cls, objective: Objective, free: int, columns: np.ndarray, starts: np.ndarray) -> "QuadraticModel":
        """Take the model at the point last given to `value_at`."""
        chosen = np.concatenate([np.arange(free), columns])
        if objective.is_gram:
            whole, curvature = objective.columns.dense[None], np.empty((0, 0))
        else:
            whole, curvature = hessians_of(objective, chosen), objective.derivatives.curvature.copy()
            chosen = np.arange(len(chosen))
        scales = 1 / np.sqrt(np.abs(whole.diagonal(axis1=1, axis2=2)[:, :free, None]) + 1e-150)
        inverses = scales * scales.mT
        if free > 1:
            inverses *= np.linalg.pinv(whole[:, :free, :free] * inverses, _ROUNDING, hermitian=True)
        regressions, hessians = (
            inverses @ whole[:, :free, chosen[free:]],
            np.empty((len(whole), len(columns), len(columns))),
        )
        _schur_complement(whole, chosen[free:], regressions, hessians)
        return cls(columns, starts, hessians, regressions, inverses, curvature)


def hessians_of(objective: Objective, chosen: np.ndarray) -> np.ndarray:
    """Return each output's Hessian between these columns, at the objective's derivatives."""
    columns, loss, at = objective[:3]
    (outputs, rows), count = at.curvature.shape, len(chosen)
    centre, scale = columns.centre[chosen], columns.scale[chosen]
    stored = sp.csr_array(columns[3:], (len(columns.scale), rows))[chosen] if columns.is_sparse else None
    if loss.hessian and outputs == 1:  # rows are coupled, as in a risk set
        scaled = (columns.dense[chosen] if stored is None else stored.toarray()) - centre[:, None]
        scaled *= scale[:, None]
        return (np.vstack([loss.hessian_product(at, column) for column in scaled]) @ scaled.T)[None]
    hessians, (used,) = np.zeros((outputs, count, count)), loss.data.share.nonzero()
    if stored is None:
        roots = np.sqrt(at.curvature.take(used, axis=1))
        for part, block in columns.blocks(chosen, used, roots[0] if outputs == 1 else None):
            for hessian, root in zip(hessians, roots, strict=True):
                weighted = block if outputs == 1 else block * root[part]
                hessian += weighted @ weighted.T
        return hessians
    for hessian, curvature in zip(hessians, at.curvature, strict=True):
        weighted = stored * curvature
        levels = np.outer(weighted.sum(axis=1) - centre * curvature.sum() / 2, centre)
        hessian[:] = ((weighted @ stored.T).toarray() - levels - levels.T) * scale * scale[:, None]
    return hessians


@lean_kernel
def _schur_complement(
    whole: np.ndarray, others: np.ndarray, regressions: np.ndarray, out: np.ndarray
) -> None:
    keep_small()
    for k in range(len(out)):
        for a, i in enumerate(others):
            row, source = out[k, a], whole[k, i]
            for b in range(len(row)):
                row[b] = source[np.uint64(others[b])]
            row[a] *= 1 + _ROUNDING
            for f in range(regressions.shape[1]):
                add_multiple(row, -source[f], regressions[k, f], plain_int(0), len(row))


@lean_inner
def reduce(model: QuadraticModel, gradient: np.ndarray, out: np.ndarray) -> float:
    """From minus the gradient, write the model's (outputs, columns). Return the free weights' decrement."""
    keep_small()
    (outputs, count), free, decrement = out.shape, model.inverses.shape[1], 0.0
    for k in range(outputs):
        own = min(k, len(model.hessians) - 1)
        for j in range(count):
            out[k, j] = gradient[model.columns[j] * outputs + k]
        for f in range(free):
            add_multiple(out[k], -gradient[f * outputs + k], model.regressions[own, f], plain_int(0), count)
            for e in range(free):
                decrement += gradient[f * outputs + k] * model.inverses[own, f, e] * gradient[e * outputs + k]
    return decrement


@lean_inner
def expand(model: QuadraticModel, gradient: np.ndarray, change: np.ndarray, out: np.ndarray) -> None:
    """Write the flat change of all weights that goes with the model's `change` (outputs, columns)."""
    keep_small()
    (outputs, count), free = change.shape, model.inverses.shape[1]
    for e in range(len(out)):
        out[e] = 0.0
    for k in range(outputs):
        own = min(k, len(model.hessians) - 1)
        for j in range(count):
            out[model.columns[j] * outputs + k] = change[k, j]
        for f in range(free):
            total = -dot(model.regressions[own, f], change[k], plain_int(0), count)
            for e in range(free):
                total += model.inverses[own, f, e] * gradient[e * outputs + k]
            out[f * outputs + k] = total


@lean_inner
def move(model: QuadraticModel, change: np.ndarray, weights: np.ndarray, pull: np.ndarray) -> None:
    """Add `change` to the model's weights, and update minus its gradient."""
    keep_small()
    for k in range(len(change)):
        hessian = model.hessians[min(k, len(model.hessians) - 1)]
        for j in range(len(hessian)):
            if change[k, j]:
                weights[k, j] += change[k, j]
                add_multiple(pull[k], -change[k, j], hessian[j], plain_int(0), len(hessian))
