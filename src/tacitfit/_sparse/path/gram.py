"""The squared loss through a working set's Gram matrix, which makes a step's cost free of the rows."""

from typing import Self

import numpy as np

from tacitfit._families.loss import Loss
from tacitfit._flow.folds import Split
from tacitfit._sparse.path.column_store import INTERCEPT, ColumnStore
from tacitfit._sparse.step.columns import Columns
from tacitfit._sparse.step.objective import Objective
from tacitfit._sparse.step.steppers import Strides


class FoldGrams:
    """Each fold's Gram matrix, as a sum over the parts of the rows that the folds have in common.

    So five folds and the full fit cost one product. Subtracting from the whole would lose a fold's digits
    to a huge value in the rows that it holds out.
    """

    def __init__(self, losses: list[Loss], splits: list[Split]) -> None:
        target, _, offset, _ = losses[-1].data
        self._shares, self._errors = np.array([loss.data.share for loss in losses]), target - offset
        parts = np.zeros(target.shape[1])  # rows that are in the same folds get the same number
        for (train, _), mark in zip(splits, np.random.default_rng(0).random(len(splits)), strict=True):
            parts += mark * np.bincount(train, minlength=len(parts))
        used = np.flatnonzero(self._shares[-1])
        order = used[parts[used].argsort(kind="stable")]
        self._parts = np.split(order, np.flatnonzero(np.diff(parts[order])) + 1)
        self._matrices, self._moments = np.empty((len(losses), 0, 0)), np.empty((len(losses), 0, len(target)))
        self._null_losses = self._shares @ np.square(self._errors).sum(axis=0) / 2

    def objective(self, fold: int) -> Objective:
        return self._objectives[fold]

    def extended(self, store: ColumnStore) -> Self:
        """Take in the columns that the store has gained."""
        (folds, known, _), count = self._matrices.shape, len(store)
        if known == count:
            return self
        matrices = np.zeros((folds, count, count))
        matrices[:, :known, :known], new = self._matrices, matrices[:, known:]
        stored = Columns.of(store.view(0).dense)
        for part in self._parts:
            products = np.zeros(new.shape[1:])
            for _, block in stored.blocks(np.arange(count), part, np.sqrt(self._shares[-1, part])):
                products += block[known:] @ block.T
            for own, shares in zip(new, self._shares[:, part[0]], strict=True):
                if shares:
                    own += shares / self._shares[-1, part[0]] * products
        for own, means, scales in zip(
            new, store.centres * (store.indices != INTERCEPT), store.scales, strict=True
        ):
            own -= means[known:, None] * means
            own *= scales[known:, None] * scales
        if not known and store.indices[0] == INTERCEPT:
            matrices[:, 0, 0] = 1.0
        matrices[:, :known, known:] = new[:, :, :known].mT
        moments = store.correlate(self._shares[:, None] * self._errors, known)
        self._matrices, self._moments = matrices, np.concatenate([self._moments, moments], axis=1)
        parts = zip(matrices, self._moments.mT.copy(), self._null_losses, strict=True)
        self._objectives = [Objective.of_gram(*each) for each in parts]
        return self


def residuals(columns: Columns, loss: Loss, strides: Strides, times: np.ndarray) -> np.ndarray:
    """Their integral over steps that were taken on a Gram matrix, and the latest: (2, outputs, rows)."""
    (target, share, offset, _), elapsed = loss.data, times[-1] - times[0]
    mean = (times[1:] - times[:-1]) @ strides.points[1] / elapsed
    both = np.array([mean, strides.end.weights]).reshape(2, -1, len(target)).mT * columns.scale
    errors = target - offset - both @ columns.dense + (both @ columns.centre)[:, :, None]
    errors *= share
    errors[0] *= elapsed
    return errors
