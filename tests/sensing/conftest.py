import numpy as np
import pytest
from scipy import fft
from scipy.sparse.linalg import LinearOperator


class Problems:
    """Small sensing problems. Each gives the operator, the measurements and the signal."""

    @staticmethod
    def decibels(found, truth):
        return 20 * np.log10(np.linalg.norm(truth) / np.linalg.norm(found - truth))

    @staticmethod
    def spikes(rows=120, columns=400, nonzero=8, noise=0.02, is_complex=False, seed=0):
        random = np.random.default_rng(seed)

        def normal(*shape):
            parts = random.standard_normal((2, *shape))
            return (parts[0] + 1j * parts[1]) / np.sqrt(2) if is_complex else parts[0]

        A = normal(rows, columns) / np.sqrt(rows)
        x = np.sign(normal(columns)) * random.uniform(1, 3, columns) * (random.permutation(columns) < nonzero)
        return A, A @ x + noise * normal(rows), x

    @staticmethod
    def scene(shape):
        """A ramp, a ball and a block, with values from 0 to about 1."""
        grid = np.meshgrid(*(np.linspace(0, 1, side) for side in shape), indexing="ij")
        ball = sum((axis - 0.35) ** 2 for axis in grid) < 0.06
        block = np.all([(axis > 0.6) & (axis < 0.85) for axis in grid], axis=0)
        return ball * (0.5 + grid[0]) + 0.7 * block

    @staticmethod
    def mixed(x, share=0.25, noise=0.01):
        """Some of the cosine coefficients of the signal, after random signs."""
        random = np.random.default_rng(0)
        signs, rows = random.choice([-1, 1], x.shape), random.permutation(x.size)[: int(share * x.size)]

        def forward(signal):
            return fft.dctn(signs * signal.reshape(x.shape), norm="ortho").ravel()[rows]

        def adjoint(values):
            return (
                signs * fft.idctn(np.bincount(rows, values, x.size).reshape(x.shape), norm="ortho")
            ).ravel()

        A = LinearOperator((len(rows), x.size), forward, adjoint, dtype=float)
        return A, forward(x) + noise * random.standard_normal(len(rows)), x


@pytest.fixture(scope="session")
def problems():
    return Problems
