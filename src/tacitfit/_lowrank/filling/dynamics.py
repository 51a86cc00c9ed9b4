"""A shrunk autoregression of a table's rows, and the flow of the holes down its errors.

Tables are float32 and standardized, with a guess in every hole. Columns act on each other only through their
leading directions, so the cost is linear in the rows and in the columns.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tacitfit._lowrank.filling.lags import OwnLags
from tacitfit._lowrank.predict.axes import leading_axes
from tacitfit._storage.records import storable

# The ridge on the effects of the last row, in rows for each column.
_RIDGE = 10
# The share by which the errors' correlations shrink: a floor, plus this much for each column per row.
_LEAST_SHRINKAGE, _SHRINKAGE, _MOST_SHRINKAGE = 0.01, 0.5, 0.9
# A row's weight is one over its errors' mean square plus this, as for a Student's t: surprises come in rows.
_LEAST_SQUARE = 0.5
# The flow is at rest once its squared gradient has fallen by this factor. Its last steps change nothing.
_AT_REST = 1e-5
# With less of a row known, its holes move together as whole rows do.
_NEARLY_EMPTY = 0.15
# The weight of a row that does not follow from the one before. Zero would make the flow singular.
_BREAK_WEIGHT = 1e-3


@storable
@dataclass(frozen=True)
class Dynamics:
    """A row's error is what `own` leaves, less `effects` of the last row's values and errors along `basis`.

    The errors' covariance is `loadings @ loadings.T + diag(noise)`.
    """

    own: OwnLags
    basis: np.ndarray
    effects: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def learn(cls, table: np.ndarray, lags: np.ndarray, weights: np.ndarray) -> "Dynamics":
        """`weights` has one for each row."""
        own, basis = OwnLags.learn(table, lags, weights), leading_axes(table)
        errors, roots = own.errors(table), np.sqrt(weights)[:, None]
        past, errors = _past(table, errors, basis) * roots, errors * roots
        ridge = _RIDGE * basis.shape[1] * np.eye(past.shape[1])
        effects = np.linalg.solve(past.T @ past + ridge, past.T @ errors).astype(np.float32)
        errors = (errors - past @ effects) / np.sqrt(weights.sum())
        shrinkage = min(_LEAST_SHRINKAGE + _SHRINKAGE * basis.shape[1] / weights.sum(), _MOST_SHRINKAGE)
        axes = leading_axes(errors)
        loadings = axes * np.linalg.norm(errors @ axes, axis=0) * np.sqrt(1 - shrinkage)
        noise = np.sum(errors**2, axis=0) - np.sum(loadings**2, axis=1)
        return cls(own, basis, effects, loadings.astype(np.float32), np.maximum(noise, _LEAST_SHRINKAGE / 10))

    def errors(self, table: np.ndarray) -> np.ndarray:
        errors = self.own.errors(table)
        return errors - _past(table, errors, self.basis) @ self.effects

    def transposed(self, errors: np.ndarray) -> np.ndarray:
        """Apply the transpose of the linear map `errors`."""
        by_values, by_errors = np.hsplit(errors[1:] @ self.effects.T, 2)
        errors = errors.copy()
        errors[:-1] -= by_errors @ self.basis.T
        table = self.own.transposed(errors)
        table[:-1] -= by_values @ self.basis.T
        return table


def _past(table: np.ndarray, errors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    past = np.zeros((len(table), 2 * basis.shape[1]), np.float32)
    past[1:, : basis.shape[1]], past[1:, basis.shape[1] :] = table[:-1] @ basis, errors[:-1] @ basis
    return past


class HoleFlow:
    """Moves the holes down the weighted, whitened errors. The flow is linear: conjugate gradients end it."""

    def __init__(self, dynamics: Dynamics, table: np.ndarray, holes: np.ndarray, breaks: np.ndarray) -> None:
        self._dynamics, self._table = dynamics, table
        scaled = dynamics.loadings / dynamics.noise[:, None].astype(float)
        root = np.linalg.cholesky(np.eye(scaled.shape[1]) + dynamics.loadings.T @ scaled)
        self._shared = np.linalg.solve(root, scaled.T).astype(np.float32)  # Woodbury's identity
        known, errors = 1 - holes.mean(axis=1), dynamics.errors(table)
        errors[breaks] = 0
        squares = np.einsum("ij,ij->i", errors, self._whitened(errors))
        squares *= known.sum() / max(squares[known > 0].sum(), 1e-30)
        self.row_weights = (
            (known + _LEAST_SQUARE) / (np.where(known > 0, squares, 0) + _LEAST_SQUARE)
        ).astype(np.float32)
        self.row_weights[breaks] = _BREAK_WEIGHT
        # The holes are kept as a vector, column by column.
        columns, rows = np.nonzero(holes.T)
        self._places, self._is_bare = rows * holes.shape[1] + columns, known[rows] < _NEARLY_EMPTY
        bare_rows, numbers = np.unique(rows[self._is_bare], return_inverse=True)
        self._bare = np.zeros((len(bare_rows), holes.shape[1]), np.float32), (numbers, columns[self._is_bare])
        self._chain = self._chain_root(rows, columns)

    def random_errors(self, random: np.random.Generator) -> np.ndarray:
        """Draw an error for every row, as the dynamics and the rows' weights describe them."""
        loadings, shape = self._dynamics.loadings, self._table.shape
        shared = random.standard_normal((shape[0], loadings.shape[1]), np.float32) @ loadings.T
        own = random.standard_normal(shape, np.float32) * np.sqrt(self._dynamics.noise)
        return (shared + own) / np.sqrt(self.row_weights)[:, None]

    def at_rest(self, most_steps: int, target: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the table whose errors are nearest to `target`. With random errors, it is a random path."""
        table, moved = self._table.copy(), np.zeros_like(self._table)
        if not len(self._places):
            return table
        downhill = -self._gradient(table, target)
        direction = self._preconditioned(downhill)
        size = first = downhill @ direction
        for _ in range(most_steps):
            if size <= _AT_REST * first:
                break
            moved.flat[self._places] = direction
            change = self._gradient(moved)
            length = size / (direction @ change)
            table.ravel()[self._places] += length * direction
            downhill -= length * change
            eased = self._preconditioned(downhill)
            size, last = downhill @ eased, size
            direction = eased + size / last * direction
        return table

    def _whitened(self, errors: np.ndarray) -> np.ndarray:
        return errors / self._dynamics.noise - errors @ self._shared.T @ self._shared

    def _gradient(self, table: np.ndarray, target: np.ndarray | float = 0.0) -> np.ndarray:
        pull = self._whitened(self._dynamics.errors(table) - target) * self.row_weights[:, None]
        return self._dynamics.transposed(pull).ravel()[self._places]

    def _chain_root(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the curvature's banded Cholesky factor, were each hole tied only to the one below it."""
        filters, dynamics = self._dynamics.own.filters, self._dynamics
        now, last = filters[1, :2, columns].T if len(filters) > 1 else (filters[0, 0, columns], 0)
        precisions = (1 / dynamics.noise - np.sum(self._shared**2, axis=0))[columns]
        precisions = np.where(self._is_bare, 1, precisions).astype(float)
        here, after = self.row_weights[rows], np.append(self.row_weights, 0)[rows + 1]
        is_chained = np.diff(self._places, append=-1) == self._table.shape[1]
        roots = np.sqrt(precisions)
        diagonal = precisions * (here * now**2 + after * last**2) * (1 + 1e-4)
        below = is_chained * roots * np.roll(roots, -1) * after * now * last
        return lapack.dpbtrf(np.array([diagonal, below]), lower=1)[0].astype(np.float32)

    def _preconditioned(self, gradient: np.ndarray) -> np.ndarray:
        """Smooth along each gap and, in empty rows, across the columns as their errors are."""
        eased = lapack.stbtrs(self._chain, gradient, uplo="L")[0]
        (rows, places), dynamics = self._bare, self._dynamics
        rows[places] = eased[self._is_bare]
        eased[self._is_bare] = (rows * dynamics.noise + rows @ dynamics.loadings @ dynamics.loadings.T)[
            places
        ]
        return lapack.stbtrs(self._chain, eased, uplo="L", trans="T")[0]
