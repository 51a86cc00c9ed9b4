"""A linear operator that is known only by its products, real or complex."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import fft

Product = Callable[[np.ndarray], np.ndarray]


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product that treats a complex number as two real ones."""
    return float(np.vdot(first, second).real)


def random_signs(random: np.random.Generator, length: int, is_complex: bool) -> np.ndarray:
    """Return a random vector whose entries have modulus 1."""
    signs = 2.0 * random.integers(2, size=length * (1 + is_complex)) - 1
    return signs.view(complex) / math.sqrt(2) if is_complex else signs


@dataclass(frozen=True)
class Operator:
    """A map from vectors to vectors. It may take real ones to complex ones, as the FFT of a picture does."""

    shape: tuple[int, int]
    forward: Product
    adjoint: Product
    takes_complex: bool = False
    gives_complex: bool = False

    def scaled(self, factor: float) -> Self:
        return replace(
            self, forward=lambda x: factor * self.forward(x), adjoint=lambda v: self.adjoint(factor * v)
        )

    def with_columns_times(self, factors: np.ndarray) -> Self:
        return replace(
            self, forward=lambda x: self.forward(factors * x), adjoint=lambda v: factors * self.adjoint(v)
        )

    def on_real_input(self) -> Self:
        return replace(self, adjoint=lambda v: self.adjoint(v).real.copy(), takes_complex=False)

    def on_complex_input(self) -> Self:
        """Return this real operator, applied to the real and imaginary parts in turn."""
        forward, adjoint = (partial(by_parts, product) for product in (self.forward, self.adjoint))
        return replace(self, forward=forward, adjoint=adjoint, takes_complex=True, gives_complex=True)

    def rows(self, kept: np.ndarray) -> Self:
        """Return the operator that gives only the outputs at the positions `kept`."""

        def adjoint(values: np.ndarray) -> np.ndarray:
            padded = np.zeros(self.shape[0], values.dtype)
            padded[kept] = values
            return self.adjoint(padded)

        shape = (len(kept), self.shape[1])
        return replace(self, shape=shape, forward=lambda x: self.forward(x)[kept], adjoint=adjoint)

    def column_energies(self, probes: int, random: np.random.Generator) -> np.ndarray:
        """Return Hutchinson's estimate of each column's squared norm."""
        vectors = (random_signs(random, self.shape[0], self.gives_complex) for _ in range(probes))
        return np.asarray(sum(np.abs(self.adjoint(vector)) ** 2 for vector in vectors)) / probes

    def after(self, first: "Operator") -> "Operator":
        """Return the operator that applies `first`, and then this one."""
        second = self
        if first.gives_complex and not second.gives_complex:
            second = second.on_complex_input()
        elif first.gives_complex and not second.takes_complex:
            raise ValueError("The basis gives a complex signal, but the adjoint of A gives a real one.")
        elif second.takes_complex and not first.gives_complex:
            first = first.on_complex_input()
        return Operator(
            (second.shape[0], first.shape[1]),
            lambda x: second.forward(first.forward(x)),
            lambda v: first.adjoint(second.adjoint(v)),
            first.takes_complex,
            second.gives_complex,
        )


def cosine_transform(shape: tuple[int, ...]) -> Operator:
    """Return the orthonormal map from the coefficients of the DCT-II to a signal of this shape."""
    return Operator(
        (math.prod(shape),) * 2,
        lambda coefs: fft.idctn(coefs.reshape(shape), norm="ortho").ravel(),
        lambda signal: fft.dctn(signal.reshape(shape), norm="ortho").ravel(),
    )


def by_parts(product: Product, vector: np.ndarray) -> np.ndarray:
    """Apply a product that is written for real vectors to one that may be complex."""
    return product(vector.real) + 1j * product(vector.imag) if np.iscomplexobj(vector) else product(vector)
