"""Survival times, by Cox's partial likelihood."""

import math
from typing import Any

import numpy as np

from tacitfit._compiling import routine
from tacitfit._families.family import Family, Response, Words
from tacitfit._families.loss import Derivatives, LossData
from tacitfit._families.rows import offsets, per_row
from tacitfit._families.survival import concordance

_NEARLY_EMPTY = 1e-150
"""A risk set is never quite empty, so that it can be divided by twice."""


@routine
def _evaluate(data: LossData, predictor: np.ndarray, out: Derivatives) -> float:
    """With Breslow's ties. `data.order` has the rows from the latest to the earliest."""
    (target, share, offset, order), (row_loss, residual, curvature, coupling) = data, out
    times, events, risk, at_risk, tied_events = target[0], target[1], coupling[0], coupling[1], coupling[2]
    top = -np.inf
    for i in range(len(share)):
        top = max(top, predictor[0, i] + offset[0, i] if share[i] else -np.inf)
    later, tied = _NEARLY_EMPTY, 0.0
    for at, i in enumerate(order):
        risk[i] = share[i] * math.exp(predictor[0, i] + offset[0, i] - top) if share[i] else 0.0
        later, tied = later + risk[i], tied + share[i] * events[i]
        at_risk[at], tied_events[at] = later, 0.0
        if at + 1 == len(order) or times[order[at + 1]] < times[i]:
            tied_events[at], tied = tied, 0.0
    value, hazard, log_ratio = 0.0, 0.0, 0.0
    for at in range(len(order) - 1, -1, -1):
        i = order[at]
        if tied_events[at] > 0:
            hazard += tied_events[at] / at_risk[at]
            log_ratio = math.log(at_risk[at] / tied_events[at])
        row_loss[i] = share[i] * events[i] * (log_ratio - (predictor[0, i] + offset[0, i] - top))
        curvature[0, i] = risk[i] * hazard
        residual[0, i] = share[i] * events[i] - curvature[0, i]
        value += row_loss[i]
    return value


@routine
def _hessian(data: LossData, at: Derivatives, vectors: np.ndarray) -> float:
    order, vector, curvature = data.order, vectors[0], at.curvature[0]
    risk, at_risk, tied_events, pull = at.coupling[0], at.coupling[1], at.coupling[2], at.coupling[3]
    later, earlier = 0.0, 0.0
    for place, i in enumerate(order):
        later += risk[i] * vector[i]
        pull[place] = later * (tied_events[place] / (at_risk[place] * at_risk[place]))
    for place in range(len(order) - 1, -1, -1):
        i, earlier = order[place], earlier + pull[place]
        vector[i] = curvature[i] * vector[i] - risk[i] * earlier
    return 0.0


class Cox(Family):
    """The target holds the times above the events."""

    words = Words("partial log-likelihood loss", "the log risk", "hazard ratio")
    evaluate = staticmethod(_evaluate)
    hessian = staticmethod(_hessian)
    exact_fit = 1e-3
    separable = True
    ignores_level = True

    def check(self, y: Any, rows: int) -> np.ndarray:
        if fields := getattr(getattr(y, "dtype", None), "names", None):
            # scikit-survival puts the event first.
            y = np.column_stack(
                [y[name] for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")]
            )
        values = per_row(y, "y", rows)
        if values.ndim != 2 or values.shape[1] != 2:
            raise ValueError(f"y must be two columns, time and event; got shape {values.shape}.")
        if not np.isin(values[:, 1], (0, 1)).all():
            raise ValueError(
                "The second column of y must be the event: 1 if it happened, 0 if the row is censored."
            )
        if values[:, 0].min() < 0:
            raise ValueError(f"The time in y is negative in row {np.argmin(values[:, 0])}.")
        return values

    def response(
        self, y: Any, weights: np.ndarray, *, intercept: bool = False, offset: Any = None, **row_data: Any
    ) -> Response:
        target = np.array(self.check(y, len(weights)).T, order="C")
        if not target[1] @ weights:
            raise ValueError("y has no events: every row is censored, so there is nothing to fit.")
        return Response(
            self, target, weights, offsets(offset, len(weights), 1), False, (), target[1].astype(int)
        )

    def scores(self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> dict[str, float]:
        times, events = y.T
        return {
            "concordance": concordance(
                times, events, predicted, np.ones(len(y)) if weights is None else weights
            )
        }

    def rounding(self, response: Response) -> float:
        return 1e-15

    def coupling_rows(self, outputs: int) -> int:
        return 4

    def loss_data(self, response: Response, rows: np.ndarray, data: LossData) -> LossData:
        return data._replace(order=np.argsort(-data.target[0], kind="stable"))

    def scorable(self, response: Response, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        return held if response.target[1, train].any() else held[:0]
