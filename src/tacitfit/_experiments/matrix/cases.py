"""The matrix paper's three problems, and what is measured of a solution."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent

SIZE = 50
STEP, TOL, ITERATIONS = 0.25, 1e-4, 10_000
CASES = {
    "a": "(a) rank 2, 300 measurements",
    "b": "(b) nearly rank 2, 300 measurements",
    "c": "(c) rank 2, 25 measurements",
}
WORKING_SETTINGS = (
    "50 x 50 PSD matrices. The published step of 0.001 comes with no scales, so these are working settings: "
    "measurements and truth of unit norm, stopping at a relative residual of 1e-4 or 10,000 iterations."
)


class Case(NamedTuple):
    A: np.ndarray
    y: np.ndarray
    truth: np.ndarray

    def descend(self, **settings: Any) -> np.ndarray:
        """The last iterate of descent on `U U^T`, with the working settings unless others are given."""
        working: dict[str, Any] = {"step": STEP, "tol": TOL, "n_iter": ITERATIONS}
        return matrix_descent(self.A, self.y, psd=True, record=2, **working | settings).coefs[-1]

    def score(self, X: np.ndarray) -> dict[str, Any]:
        return {
            "error": np.linalg.norm(X - self.truth),
            "nuclear_norm": np.linalg.norm(X, "nuc"),
            "residual": np.linalg.norm(np.tensordot(self.A, X) - self.y) / np.linalg.norm(self.y),
        }


def make_case(case: str, rng: np.random.Generator) -> Case:
    spectrum = decaying_spectrum() if case == "b" else [1.0, 1.0]
    count = 25 if case == "c" else 300
    return Case(
        *make_sensing_problem((SIZE, SIZE), len(spectrum), count, spectrum=spectrum, random_state=rng)
    )


def decaying_spectrum() -> list[float]:
    """`k^-1.5`, with all but the first shrunk until the nuclear norm is that of a flat rank-2 matrix."""
    tail = np.arange(2, SIZE + 1) ** -1.5

    def excess(shrink: float) -> float:
        return 1 + shrink * tail.sum() - math.sqrt(2) * math.hypot(1, *(shrink * tail))

    return [1.0, *(brentq(excess, 0, 1) * tail)]
