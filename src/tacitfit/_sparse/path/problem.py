"""A fitting problem, measured at its null model. Every run on it starts from here."""

from functools import cached_property

import numpy as np

from tacitfit._families.family import Response
from tacitfit._flow.folds import Split
from tacitfit._operators.dense_design import slices
from tacitfit._operators.design import Design
from tacitfit._sparse.path import screening
from tacitfit._sparse.path.column_store import ColumnStore, Scaling
from tacitfit._sparse.path.gram import FoldGrams
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.path.null_model import fit_null_models
from tacitfit._sparse.path.unpenalized import least_loss
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.resolution import Units

_ROWS_FOR_A_COLUMN = 2
"""With at least this many, a Gram matrix is smaller than its columns in every fold."""
_MOST_COLUMNS, _MOST_CELLS = 512, 2**20
"""Of a table that is copied whole. Past them, screening saves more than it costs."""
_FETCHED_CELLS = 2**17
"""At a time, since a fetch holds its columns twice."""
_ORDINARY_KURTOSIS = 6.0
"""Laplace's. A sample of a normal column, whose own is 3, seldom passes it."""


class SparseProblem:
    """Its folds are the scored splits and then the full fit, which holds nothing out.

    `priority`, at most 1, say how fast each column's dual rises for a given pull.
    """

    def __init__(
        self,
        design: Design,
        response: Response,
        layout: Layout,
        splits: list[Split],
        *,
        standardize: bool,
        positive: bool,
        priority: np.ndarray | None = None,
    ) -> None:
        self.design, self.response, self.layout, self.positive = design, response, layout, positive
        self.splits = _scorable(response, splits)
        self.shares = _shares(response.weights, self.splits)
        loss = response.loss()
        self.losses = [loss.with_share(share) for share in self.shares]
        """On all rows, with no share for those that the fold does not train on."""
        self.scaling = Scaling(response.centred, standardize, priority)
        self.scales, variance = self._column_scales()
        self.store = ColumnStore(design, self.scaling, self.shares, response.intercept)
        """The free columns."""
        if not self.store.append(layout.kept):
            raise ValueError(f"The {len(layout.kept)} columns in keep are too many to hold in memory.")
        null = self.null = fit_null_models(self.store, self.losses, response.family.is_squared)
        self.first_radii = screening.first_radii(
            layout, self.correlate(null.residuals), self.scales, positive
        )
        curvature = float(null.curvatures[-1].sum())
        self.units = Units(float(null.losses[-1]), self._largest_gradient(), curvature, variance)

    @property
    def has_signal(self) -> bool:
        return self.units.gradient > self.response.rounding * np.sqrt(self.units.variance)

    @property
    def varying_groups(self) -> float:
        """How many groups can enter, averaged over folds."""
        return np.count_nonzero(self.first_radii > -np.inf) / len(self.shares)

    @property
    def is_long(self) -> bool:
        rows, columns = self.design.shape
        return rows >= _ROWS_FOR_A_COLUMN * columns

    @property
    def is_held_whole(self) -> bool:
        rows, columns = self.design.shape
        is_small = columns <= _MOST_COLUMNS and rows * columns <= _MOST_CELLS
        return self.is_long and is_small and len(self.layout) > 0

    @cached_property
    def least_loss(self) -> float:
        """The full fit's with no shrinkage, where that is cheap to know. Otherwise minus infinity."""
        if not self.is_held_whole or len(self.response.offset) > 1:
            return -np.inf
        store, grams = self.whole
        objective = grams.objective(-1) if grams else Objective.of(store.view(-1), self.losses[-1])
        return least_loss(objective, self.design.shape[0])

    @cached_property
    def spikiness(self) -> np.ndarray:
        """Each fold's columns' kurtosis over an ordinary one, and at least 1. It takes one pass."""
        ratios = self.design.kurtoses(self.shares, self.scaling.centre) / _ORDINARY_KURTOSIS
        return np.where((ratios > 1) & (ratios < np.inf), ratios, 1.0)

    @cached_property
    def whole(self) -> tuple[ColumnStore, FoldGrams | None]:
        """All the columns, and for the squared loss their Gram matrices. Runs share them."""
        store = self.store.copy()
        for part in slices(len(self.layout.members), _FETCHED_CELLS // self.design.shape[0] + 1):
            store.append(self.layout.members[part], dense=True)
        return store, FoldGrams(self.losses, self.splits).extended(
            store
        ) if self.response.family.is_squared else None

    def correlate(self, residuals: np.ndarray, folds: list[int] | slice = slice(None)) -> np.ndarray:
        """One pass: these folds' residuals (folds, vectors, rows) times X, centred but not scaled."""
        if self.scaling.centre:
            residuals = residuals - residuals.sum(axis=2, keepdims=True) * self.shares[folds, None]
        return self.design.correlate(residuals.reshape(-1, residuals.shape[2])).reshape(
            *residuals.shape[:2], -1
        )

    def _column_scales(self) -> tuple[np.ndarray, float]:
        """What multiplies each fold's columns (0 if constant), and the largest variance that is left."""
        centre, standardize, priority = self.scaling
        variances = self.design.variances(self.shares, centre)
        if standardize:
            scales, largest = (
                np.reciprocal(np.sqrt(variances, out=variances), out=variances, where=variances > 0),
                1.0,
            )
        else:  # cut to a few digits, so that the rounding of a back end's pass does not reach the model
            scales, largest = (variances > 0).astype(float), float(f"{variances[-1].max() or 1.0:.6g}")
        return scales if priority is None else scales * priority, largest

    def _largest_gradient(self) -> float:
        """From the top group's own columns, because passes round differently on each back end."""
        radii = self.first_radii[-1]
        if not radii.max(initial=0) > 0:
            return 0.0
        top = ColumnStore(self.design, self.scaling, self.shares[-1:], intercept=False)
        top.append(self.layout.columns(np.argmax(radii, keepdims=True)))
        return float(np.sqrt(np.mean(top.correlate(self.null.residuals[-1:]) ** 2)))


def _scorable(response: Response, splits: list[Split]) -> list[Split]:
    scored = [(train, response.family.scorable(response, train, held)) for train, held in splits]
    scored = [(train, held) for train, held in scored if len(held)]
    if splits and not scored:
        raise ValueError(
            "No fold of cv can be scored: none trains on an event, or on two classes that it holds out."
        )
    return scored


def _shares(weights: np.ndarray, splits: list[Split]) -> np.ndarray:
    """Each fold's weights on the rows, and last the full fit's. A bootstrap repeats rows."""
    shares = np.array(
        [*(np.bincount(train, minlength=len(weights)) * weights for train, _ in splits), weights]
    )
    return shares / shares.sum(axis=1, keepdims=True)
