"""Unshrunk fits on a few columns, for any family, and what one more feature would add to such a fit.

Columns are (columns, rows). A fit's parameters run over the outputs within each column.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc

from tacitfit._families.family import Response
from tacitfit._operators.dense_design import slices

_NEWTON_STEPS, _HALVINGS = 50, 30
_SETTLED = 1e-4  # a fall in chi-squared too small to move any test
_RIDGE = 1e-9  # of the curvature: keeps collinear columns solvable
_WIDEST_WEIGHT = 10.0  # a prior's spread that keeps weights finite where columns separate the outcomes
_NEW_SHARE = 1e-6  # a column with less of its variance left by a fit adds nothing to it
_ROUNDING = 1e-14  # of the first dispersion: what an exact fit leaves is not noise to be explained
_BLOCK_CELLS = 2**22


class Likelihood:
    """The loss on `rows`, or all that have weight. Rows with one label in `groups` are one observation."""

    def __init__(self, response: Response, groups: np.ndarray | None, rows: np.ndarray | None = None) -> None:
        self._response, self._groups = response, groups
        self.rows = np.flatnonzero(response.weights) if rows is None else rows
        self.loss = response.loss(self.rows)
        self.outputs, count = len(response.offset), len(self.rows)
        units = np.arange(count) if groups is None else np.unique(groups[self.rows], return_inverse=True)[1]
        self.pooling = sp.csr_array((np.ones(count), (units, np.arange(count))))
        at = self.loss.at(np.zeros((self.outputs, count)))
        self.least_dispersion = _ROUNDING * np.sum(at.residual**2) / at.curvature.sum() + 1e-300
        self.prior = 0.0
        if response.family.separable:  # its residuals can be fitted away, but its noise cannot
            self.least_dispersion, self.prior = 1 / count, 1 / (count * _WIDEST_WEIGHT**2)

    def on(self, is_kept: np.ndarray) -> "Likelihood":
        """Return the likelihood of some of these rows."""
        return Likelihood(self._response, self._groups, self.rows[is_kept])

    def fit(self, columns: np.ndarray, start: np.ndarray) -> "Fit":
        """Newton's method, from weights of shape (columns, outputs)."""
        fit = Fit(self, columns, start)
        for _ in range(_NEWTON_STEPS):
            step = fit.inverse @ fit.score
            if step @ fit.score < _SETTLED * fit.dispersion(fit.at.residual):
                break
            trials = (
                Fit(self, columns, fit.coef + step.reshape(start.shape) / 2**n) for n in range(_HALVINGS)
            )
            if (better := next((trial for trial in trials if trial.value < fit.value), None)) is None:
                break
            fit = better
        return fit


class Fit:
    def __init__(self, likelihood: Likelihood, columns: np.ndarray, coef: np.ndarray) -> None:
        self.likelihood, self.columns, self.coef = likelihood, columns, coef
        self.at = likelihood.loss.at(coef.T @ columns)
        self.value = self.at.row_loss.sum() + likelihood.prior * np.sum(coef**2) / 2
        self.score = (columns @ self.at.residual.T - likelihood.prior * coef).ravel()
        self.freedom = max(columns.shape[1] - len(columns), 1)

    def on(self, is_kept: np.ndarray) -> "Fit":
        """Return the fit of the same columns on some of the rows."""
        return self if is_kept.all() else self.likelihood.on(is_kept).fit(self.columns[:, is_kept], self.coef)

    def dispersion(self, residual: np.ndarray) -> float:
        """The variance of a score over its curvature. It is estimated, as counts are often overdispersed."""
        spread = np.sum(residual**2) / self.at.curvature.sum() * residual.shape[1] / self.freedom
        return max(spread, self.likelihood.least_dispersion)

    def _curved(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        """For each output, the Hessian times these columns placed in it: (columns, outputs, rows)."""
        loss = self.likelihood.loss
        for output in range(self.likelihood.outputs):
            stack = np.zeros((len(columns), *self.at.residual.shape))
            stack[:, output] = columns
            for vectors in stack if loss.hessian else [stack]:  # a diagonal one takes them all at once
                vectors[:] = loss.hessian_product(self.at, vectors)
            yield stack

    def _against_own(self, curved: np.ndarray) -> np.ndarray:
        """(columns, this fit's parameters)."""
        products = curved.reshape(-1, curved.shape[-1]) @ self.columns.T
        return products.reshape(*curved.shape[:2], -1).swapaxes(1, 2).reshape(len(curved), -1)

    @cached_property
    def hessian(self) -> np.ndarray:
        size = self.coef.size
        if not size:
            return np.empty((0, 0))
        parts = [self._against_own(curved) for curved in self._curved(self.columns)]
        return np.stack(parts, axis=1).reshape(size, size)

    @cached_property
    def inverse(self) -> np.ndarray:
        """Of the Hessian in this fit's parameters."""
        ridge = self.likelihood.prior + _RIDGE * self.at.curvature.sum()
        return np.linalg.inv(self.hessian + ridge * np.eye(self.coef.size))

    @cached_property
    def leverage(self) -> np.ndarray:
        """How much of its own residual each (output, row) has fitted away."""
        outputs, leverage = self.likelihood.outputs, np.zeros_like(self.at.residual)
        for output, curved in enumerate(self._curved(self.columns)):
            for other in range(outputs):
                spread = self.inverse[output::outputs, other::outputs] @ self.columns
                leverage[other] += np.einsum("cr,cr->r", curved[:, other], spread)
        return leverage

    def covariance(self, columns: slice) -> np.ndarray:
        """Return that of the weights of some of the fit's own columns, over the dispersion."""
        block = slice(columns.start * self.likelihood.outputs, columns.stop * self.likelihood.outputs)
        return self.inverse[block, block]

    def wald(self, columns: slice) -> float:
        """A rough p-value for some of the fit's own columns, which takes no new fit."""
        coef = self.coef[columns].ravel()
        gain = coef @ np.linalg.solve(self.covariance(columns), coef)
        return chdtrc(len(coef), gain / self.dispersion(self.at.residual))

    def additions(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For features of one width, (features, width, rows), what each adds to this fit.

        That is its score, its regression on the fit's parameters, and a root of the inverse of the
        curvature which that leaves. The root has a zero column for each direction that is not new.
        """
        count, width, rows = features.shape
        size, columns = width * self.likelihood.outputs, features.reshape(-1, rows)
        own, cross = [], []
        for curved in self._curved(columns):
            own.append(np.einsum("fakr,fbr->fabk", curved.reshape(count, width, -1, rows), features))
            cross.append(self._against_own(curved))
        information = np.stack(own, axis=2).reshape(count, size, size)
        shared = np.stack(cross, axis=1).reshape(count, size, self.coef.size)
        regression = shared @ self.inverse
        values, vectors = np.linalg.eigh(information - regression @ shared.swapaxes(1, 2))
        by_prior = self.likelihood.prior * np.sum(regression**2, axis=(1, 2))  # left even of a copy
        is_new = values > (_NEW_SHARE * information.max(axis=(1, 2)) + 2 * by_prior)[:, None]
        root = vectors / np.sqrt(np.where(is_new, values, np.inf))[:, None]
        return (columns @ self.at.residual.T).reshape(count, size) - regression @ self.score, regression, root

    def gains(self, features: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Twice the fall in loss that a Newton step would get from each, its freedom, and its score."""
        gains, freedoms, sums = np.zeros((3, len(features)))
        widths = np.array([len(feature) for feature in features])
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            for part in slices(len(alike), max(_BLOCK_CELLS // (width * self.at.residual.size), 1)):
                scores, _, roots = self.additions(np.array([features[index] for index in alike[part]]))
                gains[alike[part]] = np.sum((scores[:, None] @ roots) ** 2, axis=(1, 2))
                freedoms[alike[part]] = roots.any(axis=1).sum(axis=1)
                sums[alike[part]] = scores.sum(axis=1)
        return gains, freedoms, sums
