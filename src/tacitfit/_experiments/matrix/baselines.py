"""What the matrix paper compares factored descent with."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from tacitfit._extras import require


def projected_descent(A: np.ndarray, y: np.ndarray, *, tol: float, n_iter: int) -> np.ndarray:
    """Gradient descent on X itself from zero, clipping negative eigenvalues after each step."""
    flat = A.reshape(len(A), -1)
    step = 1 / np.linalg.eigvalsh(flat @ flat.T)[-1]
    X = np.zeros(A.shape[1:])
    for _ in range(n_iter):
        residual = flat @ X.ravel() - y
        if np.linalg.norm(residual) < tol * np.linalg.norm(y):
            break
        root = svd_start(X - step * (residual @ flat).reshape(X.shape), len(X))
        X = root @ root.T
    return X


def svd_start(X: np.ndarray, width: int) -> np.ndarray:
    """The U of `width` columns whose `U U^T` is nearest to the symmetric X."""
    values, vectors = np.linalg.eigh(X)
    return vectors[:, -width:] * np.sqrt(values[-width:].clip(min=0))


def minimum_nuclear_norm(A: np.ndarray, y: np.ndarray, *, psd: bool, tol: float = 1e-6) -> np.ndarray:
    """The matrix of least nuclear norm that has the measurements y, from a convex solver."""
    cp = require_cvxpy()
    X = cp.Variable(A.shape[1:], PSD=psd)
    measured = sp.csr_array(A.reshape(len(A), -1)) @ cp.vec(X, order="C")
    problem = cp.Problem(cp.Minimize(cp.trace(X) if psd else cp.normNuc(X)), [measured == y])
    problem.solve(solver=cp.SCS, eps=tol)
    if problem.status != cp.OPTIMAL:
        raise RuntimeError(
            f"The convex solver found no minimum nuclear norm: its status is {problem.status}."
        )
    return X.value


def require_cvxpy() -> Any:
    return require("cvxpy", extra="convex", purpose="The minimum nuclear norm baseline")


def cell_matrices(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Observed cells as dense measurements."""
    A = np.zeros((len(rows), *shape))
    A[np.arange(len(rows)), rows, columns] = 1
    return A
