"""A matrix written as a product of factors, with the gradient and line search of its squared loss."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
from numpy.polynomial import polynomial

from tacitfit._operators.measurements import Measurements


@dataclass(frozen=True, eq=False)
class Factorization:
    """The product of `factors`. If `psd`, that product is U and the matrix is `U U^T`."""

    factors: list[np.ndarray]
    psd: bool

    @cached_property
    def halves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `left, right` such that the matrix is `left @ right.T`."""
        if self.psd:
            root = reduce(np.matmul, self.factors)
            return root, root
        return reduce(np.matmul, self.factors[:-1]), self.factors[-1].T

    def matrix(self) -> np.ndarray:
        left, right = self.halves
        return left @ right.T

    def gradients(self, matrix_gradient: np.ndarray) -> list[np.ndarray]:
        """Return each factor's gradient by the chain rule, given the loss's gradient in the matrix."""
        pulled = (matrix_gradient + matrix_gradient.T) @ self.halves[0] if self.psd else matrix_gradient
        gradients = []
        for index, factor in enumerate(self.factors[:-1]):
            gradients.append(pulled @ reduce(np.matmul, self.factors[index + 1 :]).T)
            pulled = factor.T @ pulled
        return [*gradients, pulled]

    def moved(self, gradients: list[np.ndarray], step: float) -> Self:
        factors = [factor - step * gradient for factor, gradient in zip(self.factors, gradients, strict=True)]
        return type(self)(factors, self.psd)

    def expansion(self, gradients: list[np.ndarray]) -> list[np.ndarray]:
        """Return the matrix after a step e, as the coefficients of 1, e, e^2 and so on."""
        links = list(zip(self.factors, gradients, strict=True))
        if self.psd:
            links += [(factor.T, gradient.T) for factor, gradient in reversed(links)]
        terms = [links[0][0], -links[0][1]]
        for factor, gradient in links[1:]:
            kept, raised = [term @ factor for term in terms], [-term @ gradient for term in terms]
            terms = [kept[0], *map(np.add, kept[1:], raised), raised[-1]]
        return terms


def clipped_exact_step(
    measurements: Measurements, residual: np.ndarray, expansion: list[np.ndarray], cap: float
) -> float:
    """Return the step between 0 and `cap` with the least loss, which is a polynomial in the step."""
    terms = np.array([residual, *map(measurements.apply, expansion[1:])])
    powers = np.arange(len(terms))
    # With the step in units of the cap, the roots that matter lie between 0 and 1.
    terms *= (cap**powers)[:, None]
    loss = np.bincount(np.add.outer(powers, powers).ravel(), (terms @ terms.T).ravel())
    loss[0] = 0.0  # the constant would round away the differences between candidates
    slope = loss[1:] * np.arange(1, len(loss))
    roots = polynomial.polyroots(polynomial.polytrim(slope, 1e-14 * np.abs(slope).max())).real
    candidates = np.append(1.0, roots[(roots > 0) & (roots < 1)])
    return cap * float(candidates[np.argmin(polynomial.polyval(candidates, loss))])
