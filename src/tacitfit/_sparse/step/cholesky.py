"""An upper Cholesky factor that gains and loses columns, and survives a singular matrix."""

import math

import numpy as np
from numba.extending import get_cython_function_address

from tacitfit._compiling import call_at, lean_inner
from tacitfit._sparse.step.vectors import add_multiple, dot, plain_int

_DAMPING = 1e-10
"""Added to the diagonal, as a share of it. It makes duplicate columns share a step equally."""
_POTRF = get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")


def lapack_arguments() -> np.ndarray:
    """Return scratch space for `factorize`. It opens with the address of LAPACK's routine."""
    arguments = np.zeros(5, np.int64)
    arguments[0] = _POTRF
    arguments[1:2].view(np.uint8)[:] = ord("L")  # LAPACK's lower triangle, by columns, is our upper one
    return arguments


@lean_inner
def factorize(
    matrix: np.ndarray,
    extra: np.ndarray,
    members: np.ndarray,
    size: int,
    upper: np.ndarray,
    arguments: np.ndarray,
) -> None:
    """Factor `matrix` plus the diagonal `extra`, on its first `size` `members`."""
    numbers, damping = arguments[2:].view(np.int32), _DAMPING
    numbers[0], numbers[2], numbers[4], at = size, upper.shape[1], size, plain_int(arguments.ctypes.data)
    while numbers[4] and damping < 1:  # rounding can leave a singular matrix indefinite
        for a in range(size):
            row, source = upper[a], matrix[members[a]]
            for b in range(np.uint64(a), np.uint64(size)):
                row[b] = source[np.uint64(members[b])]
            row[a] += damping * abs(row[a]) + extra[members[a]] + 1e-300
        call_at(arguments[0], (at + 8, at + 16, upper.ctypes.data, at + 24, at + 32))
        damping *= 1e3


@lean_inner
def forward(upper: np.ndarray, begin: int, size: int, values: np.ndarray) -> None:
    """Solve in place with the transpose, for values that are zero before `begin`."""
    for i in range(begin, size):
        values[i] /= upper[i, i]
        add_multiple(values, -values[i], upper[i], i + 1, size)


@lean_inner
def backward(upper: np.ndarray, size: int, values: np.ndarray) -> None:
    for i in range(size - 1, -1, -1):
        values[i] = (values[i] - dot(upper[i], values, i + 1, size)) / upper[i, i]


@lean_inner
def append(upper: np.ndarray, size: int, column: np.ndarray) -> None:
    """Extend a factor by the matrix's next `column`, which ends on the diagonal and is overwritten."""
    forward(upper, plain_int(0), size, column)
    left = column[size]
    for i in range(size):
        upper[i, size] = column[i]
        left -= column[i] * column[i]
    upper[size, size] = math.sqrt(max(left, 0.0) + _DAMPING * abs(column[size]) + 1e-300)


@lean_inner
def remove(upper: np.ndarray, size: int, position: int) -> None:
    """Take out a column, and rotate the rows below it back into a triangle."""
    for i in range(size):
        row = upper[i]
        for j in range(np.uint64(max(position, i - 1)), np.uint64(size - 1)):
            row[j] = row[j + np.uint64(1)]
    for i in range(position, size - 1):
        first, second = upper[i], upper[i + 1]
        length = math.sqrt(first[i] * first[i] + second[i] * second[i])
        cosine, sine = first[i] / length, second[i] / length
        for j in range(np.uint64(i), np.uint64(size - 1)):
            first[j], second[j] = cosine * first[j] + sine * second[j], cosine * second[j] - sine * first[j]
