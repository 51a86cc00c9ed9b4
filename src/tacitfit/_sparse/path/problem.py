"""A fitting problem, measured at its null model. Every run on it starts from here."""

from copy import copy

import numpy as np

from tacitfit._flow.folds import Split
from tacitfit._operators.design import Design
from tacitfit._sparse.path import screening
from tacitfit._sparse.path.column_store import INTERCEPT, ColumnStore, Scaling
from tacitfit._sparse.path.fold_flow import Fold, FoldFlow
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.responses import Response, Scorer
from tacitfit._sparse.step.resolution import Units


class Problem:
    """`folds` are the scored splits and then the full fit, which is scored on its own rows."""

    def __init__(
        self,
        design: Design,
        response: Response,
        layout: Layout,
        splits: list[Split],
        *,
        standardize: bool,
        positive: bool,
    ) -> None:
        self.design, self.response, self.layout, self.positive = design, response, layout, positive
        self.folds = _folds(response, splits)
        self.scaling = Scaling(response.centred, standardize)
        self.free = np.concatenate([[INTERCEPT] * response.intercept, layout.kept]).astype(int)
        self.store = ColumnStore(design, self.scaling)
        self.scales, variance = self._column_scales()
        if not self.store.fetch(self.free):
            raise ValueError(f"The {len(layout.kept)} columns in keep are too many to hold in memory.")
        flows = self._null_flows = [FoldFlow(fold, self.store, self.free) for fold in self.folds]
        slopes = self.correlate(flows, [flow.state.residual for flow in flows])
        self.first_radii = [
            screening.radii(layout, slope, slope, scale, 0.0, positive)[0].copy()
            for slope, scale in zip(slopes, self.scales, strict=True)
        ]
        """For each fold, how fast each group's radius rises at first."""
        null = flows[-1].state.point
        self.units = Units(null.loss, self._largest_gradient(flows[-1]), null.curvature, variance)

    @property
    def has_signal(self) -> bool:
        return self.units.gradient > self.response.rounding * np.sqrt(self.units.variance)

    @property
    def varying_groups(self) -> float:
        """How many groups can wake, averaged over folds."""
        return float(np.mean([np.count_nonzero(radii > -np.inf) for radii in self.first_radii]))

    @property
    def fold_shares(self) -> np.ndarray:
        """Each scored fold's share of the held-out weight."""
        weights = np.array([self.response.weights[fold.scorer.held].sum() for fold in self.folds[:-1]])
        return weights / weights.sum()

    def start(self) -> list[FoldFlow]:
        return [copy(flow) for flow in self._null_flows]

    def correlate(self, flows: list[FoldFlow], residuals: list[np.ndarray]) -> list[np.ndarray]:
        """One pass: each fold's residuals (vectors, training rows) times X, centred but not scaled."""
        vectors = np.zeros((len(flows), len(residuals[0]), self.design.shape[0]))
        for vector, flow, residual in zip(vectors, flows, residuals, strict=True):
            if self.scaling.centre:
                residual = residual - residual.sum(axis=1, keepdims=True) * flow.fold.loss.share
            np.add.at(vector.T, flow.fold.train, residual.T)  # a bootstrap repeats rows
        products = self.design.correlate(vectors.reshape(-1, self.design.shape[0]))
        return list(products.reshape(len(flows), len(residuals[0]), -1))

    def _column_scales(self) -> tuple[np.ndarray, float]:
        """What multiplies each fold's columns (0 if constant), and the largest variance that is left."""
        rows = self.design.shape[0]
        shares = np.array([np.bincount(fold.train, fold.loss.share, rows) for fold in self.folds])
        variances = self.design.variances(shares, self.scaling.centre)
        varies = variances > 0
        if self.scaling.standardize:
            scales = np.sqrt(variances)
            return np.reciprocal(scales, out=scales, where=varies), 1.0
        # Cut to a few digits, so that the rounding of a back end's pass does not reach the model.
        return varies.astype(float), float(f"{variances[-1].max() or 1.0:.6g}")

    def _largest_gradient(self, flow: FoldFlow) -> float:
        """From the top group's own columns, because passes round differently on each back end."""
        radii = self.first_radii[-1]
        if not radii.max(initial=0) > 0:
            return 0.0
        columns = self.layout.columns(np.argmax(radii, keepdims=True))
        self.store.fetch(columns)
        view = self.store.view(columns, flow.fold.train, flow.fold.loss.share, flow.fold.train[:0])
        return float(np.sqrt(np.mean(view.train.correlate(flow.state.residual, first=0) ** 2)))


def _folds(response: Response, splits: list[Split]) -> list[Fold]:
    folds = []
    for train, held in splits:
        if scorer := response.scorer(train, held):
            rows = response.ordered(train)
            folds.append(Fold(rows, response.loss(rows), scorer))
    if splits and not folds:
        raise ValueError(
            "No fold of cv can be scored: none trains on an event, or on two classes that it holds out."
        )
    rows = response.ordered(np.flatnonzero(response.weights))
    loss = response.loss(rows)
    return [*folds, Fold(rows, loss, Scorer(rows, (loss,), rows))]
