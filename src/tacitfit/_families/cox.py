"""Survival times, by Cox's partial likelihood."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tacitfit._families.family import Family, Response, Words
from tacitfit._families.risk_sets import EVENT, STRATUM, find_risk_sets
from tacitfit._families.rows import labelled, offsets, per_row
from tacitfit._notes import listing

if TYPE_CHECKING:
    from tacitfit._families.loss import LossData

TIES = ("breslow", "efron")
_SAME_IN_SPAN, _SAME_IN_SIZE = 1.5e-8, 1e-12
"""Times are tied if they differ by these shares of a typical span, as in R's coxph, or of their own size."""


class Cox(Family):
    """y is (time, event) or (start, stop, event). The target has the rows that `risk_sets` names."""

    words = Words("partial log-likelihood loss", "the log risk", "hazard ratio", "0 or more")
    evaluate = "partial_likelihood.evaluate"
    hessian = "partial_likelihood.hessian"
    exact_fit = 1e-3
    separable = True
    ignores_level = True
    least = 0.0

    def check(self, y: Any, rows: int) -> np.ndarray:
        if fields := getattr(getattr(y, "dtype", None), "names", None):
            # scikit-survival puts the event first.
            in_order = sorted(fields, key=lambda name: y.dtype[name].kind == "b")
            y = np.ma.column_stack([y[name] for name in in_order])
        values = per_row(y, "y", rows)
        if values.ndim != 2 or values.shape[1] not in (2, 3):
            raise ValueError(
                "y must be two columns, time and event, or three: start, stop and event; "
                f"got shape {values.shape}."
            )
        if not np.isin(values[:, -1], (0, 1)).all():
            raise ValueError(
                "The last column of y must be the event: 1 if it happened, 0 if the row is censored. "
                "For R's status of 1 and 2, pass status == 2."
            )
        values = np.column_stack([_tied(values[:, :-1]), values[:, -1]])
        if values.shape[1] == 2 and self.refuses(values[:, 0]).any():
            raise ValueError(f"The time in y is negative in row {np.argmin(values[:, 0])}.")
        if values.shape[1] == 3 and len(empty := np.flatnonzero(values[:, 1] <= values[:, 0])):
            start, stop, _ = values[empty[0]]
            raise ValueError(
                f"Each stop in y must be after its start, but row {empty[0]} has the start {start:g} and "
                f"the stop {stop:g}. The columns are start, stop and event."
            )
        return values

    def response(
        self,
        y: Any,
        weights: np.ndarray,
        *,
        intercept: bool = False,
        offset: Any = None,
        strata: Any = None,
        ties: str = "breslow",
        **row_data: Any,
    ) -> Response:
        self._refuse_row_data(row_data)
        if not isinstance(ties, str) or ties not in TIES:
            raise ValueError(f"ties must be one of {TIES}; got {ties!r}.")
        target, labels = _target(self.check(y, len(weights)), strata)
        if not target[EVENT] @ weights:
            raise ValueError("y has no events: every row is censored, so there is nothing to fit.")
        if labels is not None and len(labels) == len(weights):
            raise ValueError("Every row is alone in its stratum, so there are no rows to compare.")
        if labels is not None:  # a stratum whose rows all have no weight was not seen
            is_seen = np.bincount(stratum := target[STRATUM].astype(int), weights) > 0
            target[STRATUM], labels = np.maximum(np.cumsum(is_seen) - 1, 0)[stratum], labels[is_seen]
        offset, balance = offsets(offset, len(weights), 1), target[EVENT].astype(int)
        return Response(self, target, weights, offset, False, (), balance, {"strata": labels, "ties": ties})

    def scores(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None, **row_data: Any
    ) -> dict[str, float]:
        from tacitfit._families.concordance import concordance

        target = _target(y, row_data.get("strata"))[0]
        return {
            "concordance": concordance(target, predicted, np.ones(len(y)) if weights is None else weights)
        }

    def simulate(self, predictor: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
        event_time, censoring_time = (
            random.exponential(np.exp(-predictor)),
            random.exponential(3.0, len(predictor)),
        )
        return np.column_stack([np.minimum(event_time, censoring_time), event_time <= censoring_time])

    def facts(self, response: Response) -> dict[str, Any]:
        events, strata = (
            np.count_nonzero(response.target[EVENT] * response.weights),
            response.extras["strata"],
        )
        return {
            "events": int(events),
            "strata": 0 if strata is None else len(strata),
            "ties": response.extras["ties"],
        }

    def notes(self, response: Response, folds: int) -> list[str]:
        if (labels := response.extras["strata"]) is None:
            return []
        is_idle = (
            np.bincount(response.target[STRATUM].astype(int), response.target[EVENT] * response.weights) == 0
        )
        text = "These strata have no events, so they add nothing to the fit, and their survival is 1"
        return [f"{text}: {listing(labels[is_idle])}."] if is_idle.any() else []

    def rounding(self, response: Response) -> float:
        return 1e-15

    def coupling_rows(self, outputs: int) -> int:
        from tacitfit._families.partial_likelihood import COUPLING_ROWS

        return COUPLING_ROWS

    def loss_data(self, response: Response, rows: np.ndarray, data: "LossData") -> "LossData":
        sets = find_risk_sets(data.target, efron=response.extras["ties"] == "efron")[0]
        return data._replace(order=sets.packed())

    def scorable(self, response: Response, train: np.ndarray, held: np.ndarray) -> np.ndarray:
        return held if response.target[EVENT, train].any() else held[:0]


def _tied(times: np.ndarray) -> np.ndarray:
    """Replace times that differ only by rounding, as differences of ages do, by the least of them."""
    distinct, position = np.unique(times, return_inverse=True)
    rounding = np.maximum(_SAME_IN_SPAN * np.median(distinct - distinct[0]), _SAME_IN_SIZE * np.abs(distinct))
    is_new = np.diff(distinct, prepend=-np.inf) > rounding
    return distinct[is_new][np.cumsum(is_new) - 1][position].reshape(times.shape)


def _target(y: np.ndarray, strata: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """With the labels of the strata. A row with no start is at risk even at time 0."""
    codes, labels = (np.zeros(len(y)), None) if strata is None else labelled(strata, "strata", len(y))
    start = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf)
    return np.array([y[:, -2], y[:, -1], start, codes], float), labels
