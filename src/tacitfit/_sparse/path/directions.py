"""For each fold, a few orthonormal directions in the space of weights, in which its dense flow stays.

Lanczos' process finds them, in two passes over X at a time for all folds, with no matrix of X's size.
"""

import numpy as np

from tacitfit._sparse.path.preconditioner import Preconditioner
from tacitfit._sparse.path.problem import SparseProblem

_ROUNDING = 1e-14
"""A direction whose variance is under this share of the largest is rounding error."""
_BYTES_ALWAYS_ALLOWED = 2**29
_ALWAYS_ALLOWED = 8
"""Directions for each output, however long they are."""


class Directions:
    """A direction is kept as its weights or, if X is wide, as the mix of rows that gives them."""

    def __init__(self, problem: SparseProblem, preconditioner: Preconditioner) -> None:
        (rows, columns), folds, free = problem.design.shape, len(problem.shares), len(problem.store)
        self._problem, self._preconditioner, self._free = problem, preconditioner, free
        self._is_wide, self.count, self.top_variance = columns > rows, 0, np.zeros(folds)
        self._basis, self._columns = np.empty((folds, 0, min(rows, columns))), np.empty((folds, free, rows))
        for f in range(folds):
            self._columns[f] = problem.store.standardized(f)
        self._is_complete, self._newest = False, 0
        self._per_share = np.reciprocal(problem.shares, where=problem.shares > 0, out=np.zeros((folds, rows)))
        budget = max(_BYTES_ALWAYS_ALLOWED, problem.design.column_bytes) // (
            8 * folds * (rows + min(rows, columns))
        )
        self._most = max(budget, _ALWAYS_ALLOWED * len(problem.response.offset))

    @property
    def is_full(self) -> bool:
        return self.count >= self._most

    @property
    def columns(self) -> np.ndarray:
        """(folds, columns, rows): the free ones, and then X times each direction."""
        return self._columns[:, : self._free + self.count]

    def release(self) -> None:
        """Keep only what `columns` and `to_columns` need."""
        self._preconditioner, self._basis = (
            self._preconditioner.of_full_fit(),
            self._basis[-1:, : self.count].copy(),
        )
        self._columns = self.columns.copy()

    def extend(self, vectors: np.ndarray) -> np.ndarray:
        """Add the direction of X' `vectors` (folds, outputs, rows).

        Returns, for each fold, the squared length of its part that was outside the old ones.
        """
        self._newest = self.count
        return np.zeros(len(vectors)) if self.is_full or self._is_complete else self._add(vectors)

    def follow(self, steps: int) -> None:
        """Add the directions that the flow bends to from the newest."""
        for _ in range(steps):
            if self._newest < self.count:
                self.extend(self.columns[:, self._free + self._newest :] * self._problem.shares[:, None])

    def to_columns(self, weights: np.ndarray) -> np.ndarray:
        """The full fit's weights (vectors, free columns and directions) on the raw columns of X."""
        problem, free, kept = self._problem, self._free, self._problem.layout.kept
        preconditioner = self._preconditioner.of_full_fit()
        coefs = weights[:, free:] @ self._basis[-1, : weights.shape[1] - free]
        if self._is_wide:
            coefs = preconditioner.to_flow(problem.correlate(coefs[None], [-1]))[0]
        coefs = preconditioner.to_columns(coefs[None])[0]
        coefs[:, kept] = (weights[:, :free] * problem.store.scales[-1])[:, free - len(kept) :]
        return coefs

    def _add(self, vectors: np.ndarray) -> np.ndarray:
        problem, preconditioner, basis = self._problem, self._preconditioner, self._basis[:, : self.count]
        new = vectors if self._is_wide else preconditioner.to_flow(problem.correlate(vectors))
        partner = (self._columns[:, self._free : self._free + self.count] if self._is_wide else basis).mT
        for _ in range(2):  # once is not enough where little is left
            new = new - new @ partner @ basis
        weights, pull = new, self._most_pull(vectors)
        if self._is_wide:
            pull += self._most_pull(new)
            weights = preconditioner.to_flow(problem.correlate(new))
        lengths, axes = np.linalg.eigh(weights @ weights.mT)
        is_real = lengths > _ROUNDING * np.maximum(pull, lengths[:, -1])[:, None]
        turn = (axes * (is_real / np.sqrt(np.where(is_real, lengths, 1.0)))[:, None]).mT[
            :, is_real.any(axis=0)
        ]
        self._is_complete = not turn.size and self.count >= basis.shape[2] - 1
        if turn.size:
            raw = preconditioner.to_columns(weights).reshape(-1, weights.shape[2])
            columns = turn @ problem.design.multiply(raw.T).T.reshape(vectors.shape)
            if problem.scaling.centre:
                columns -= columns @ problem.shares[:, :, None]
            self._append(turn @ new, columns)
        return np.sum(lengths * is_real, axis=1)

    def _most_pull(self, vectors: np.ndarray) -> np.ndarray:
        """About the largest squared length that X' could give vectors of this size."""
        return self.top_variance * (np.square(vectors) @ self._per_share[:, :, None]).sum(axis=(1, 2))

    def _append(self, basis: np.ndarray, columns: np.ndarray) -> None:
        begin, end = self.count, self.count + basis.shape[1]
        if end > self._basis.shape[1]:  # spare room saves a copy at each step
            room = max(min(max(2 * end, 16), self._most), end) - self._basis.shape[1]
            self._basis, self._columns = (
                np.concatenate([old, np.empty((len(old), room, old.shape[2]))], axis=1)
                for old in (self._basis, self._columns)
            )
        self._basis[:, begin:end], self._columns[:, self._free + begin : self._free + end] = basis, columns
        variances = (np.square(columns) @ self._problem.shares[:, :, None]).max(axis=(1, 2))
        self.count, self.top_variance = end, np.maximum(self.top_variance, variances)
