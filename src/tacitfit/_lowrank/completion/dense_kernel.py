"""The step of `kernel.step_block` as four matrix products, for a matrix with many of its cells observed."""

from typing import NamedTuple

import numpy as np
from numba import float32

from tacitfit._compiling import lean_kernel
from tacitfit._lowrank.completion.kernel import Partners
from tacitfit._operators.entries import Block


class DenseBlock(NamedTuple):
    values: np.ndarray
    weights: np.ndarray
    """Zero at a hole."""

    @classmethod
    def of(cls, block: Block, width: int) -> "DenseBlock":
        cells, dense = block.cells(), cls(*np.zeros((2, len(block.starts) - 1, width), np.float32))
        places = (cells.rows - block.first_row).astype(np.intp) * width + cells.columns
        dense.values.ravel()[places], dense.weights.ravel()[places] = cells.values, cells.weights
        return dense


def step_block(
    block: DenseBlock, factors: np.ndarray, offsets: np.ndarray, inertia: np.ndarray, partners: Partners
) -> tuple[np.ndarray, np.ndarray, float]:
    other, own = partners.factors[:, : factors.shape[1]], (factors.copy(), offsets.copy())
    sums, cells = np.empty((6, len(factors)), np.float32), factors @ other.T
    _weigh_residuals(cells, own[1], partners.offsets, *block, sums)
    gradient, direction = cells @ other, block.weights @ np.square(other)
    shrinkage, centre = np.array([partners.shrinkage, partners.centre], np.float32)
    _aim(gradient, direction, own[1], inertia, shrinkage, centre, sums)
    error = _move(np.matmul(direction, other.T, out=cells), block.weights, direction, sums, *own)
    return *own, error


# For each row: its squared error, weighted residual, weight, and then what `_aim` finds.
_ERROR, _SLOPE, _DEGREE, _SHIFT, _PULL, _RESISTANCE = range(6)


@lean_kernel
def _weigh_residuals(
    cells: np.ndarray,
    offsets: np.ndarray,
    other_offsets: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(len(cells)):
        error = slope = degree = float32(0)
        offset = offsets[i]
        for j in range(cells.shape[1]):
            residual = cells[i, j] + offset + other_offsets[j] - values[i, j]
            weighted = cells[i, j] = weights[i, j] * residual
            error, slope, degree = error + weighted * residual, slope + weighted, degree + weights[i, j]
        sums[_ERROR, i], sums[_SLOPE, i], sums[_DEGREE, i] = error, slope, degree


@lean_kernel
def _aim(
    gradient: np.ndarray,
    curvature: np.ndarray,
    offsets: np.ndarray,
    inertia: np.ndarray,
    shrinkage: float,
    centre: float,
    sums: np.ndarray,
) -> None:
    """Overwrite `curvature` with the Jacobi direction."""
    for i in range(len(gradient)):
        slope = squares = float32(0)
        own = inertia[i]
        for q in range(gradient.shape[1]):
            direction = curvature[i, q] = gradient[i, q] / (curvature[i, q] + own)
            slope, squares = slope + gradient[i, q] * direction, squares + direction * direction
        pull = shrinkage * (offsets[i] - centre)
        shift = sums[_SHIFT, i] = (sums[_SLOPE, i] + pull) / (sums[_DEGREE, i] + shrinkage)
        sums[_SLOPE, i], sums[_PULL, i] = slope + sums[_SLOPE, i] * shift, pull * shift
        sums[_RESISTANCE, i] = own * squares + shrinkage * shift * shift


@lean_kernel
def _move(
    changes: np.ndarray,
    weights: np.ndarray,
    direction: np.ndarray,
    sums: np.ndarray,
    factors: np.ndarray,
    offsets: np.ndarray,
) -> float:
    error = 0.0
    for i in range(len(changes)):
        error_bend, shift, slope = float32(0), sums[_SHIFT, i], sums[_SLOPE, i]
        for j in range(changes.shape[1]):
            error_bend += weights[i, j] * (changes[i, j] + shift) * (changes[i, j] + shift)
        bend = error_bend + sums[_RESISTANCE, i]
        length = (slope + sums[_PULL, i]) / bend if bend > 0 else float32(0)
        for q in range(factors.shape[1]):
            factors[i, q] -= length * direction[i, q]
        offsets[i] -= length * shift
        error += max(sums[_ERROR, i] - length * (2 * slope - length * error_bend), 0)
    return error
