"""A Cholesky factor for use as a preconditioner. Unlike LAPACK's, it survives a singular matrix."""

import math

import numpy as np

from tacitfit._compiling import kernel
from tacitfit._sparse.step.columns import dot


@kernel
def factor_in_place(matrix: np.ndarray) -> None:
    """Overwrite the lower triangle. A row that earlier rows explain gets a pivot that mutes it."""
    size = len(matrix)
    for j in range(size):
        row = matrix[j]
        left = row[j] - dot(row, row, 0, j)
        row[j] = math.sqrt(left) if left > 1e-14 * row[j] else math.sqrt(abs(row[j])) + 1e-150
        inverse, whole = 1 / row[j], size - (size - j - 1) % 4
        for i in range(j + 1, whole, 4):  # four rows share each load of `row`
            a, b, c, d = matrix[i, j], matrix[i + 1, j], matrix[i + 2, j], matrix[i + 3, j]
            for k in range(j):
                a -= matrix[i, k] * row[k]
                b -= matrix[i + 1, k] * row[k]
                c -= matrix[i + 2, k] * row[k]
                d -= matrix[i + 3, k] * row[k]
            matrix[i, j], matrix[i + 1, j] = a * inverse, b * inverse
            matrix[i + 2, j], matrix[i + 3, j] = c * inverse, d * inverse
        for i in range(whole, size):
            matrix[i, j] = (matrix[i, j] - dot(matrix[i], row, 0, j)) * inverse


@kernel
def solve_in_place(lower: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = (values[i] - dot(lower[i], values, 0, i)) / lower[i, i]
    for i in range(len(values) - 1, -1, -1):
        solved = values[i] = values[i] / lower[i, i]
        for j in range(i):
            values[j] -= lower[i, j] * solved
