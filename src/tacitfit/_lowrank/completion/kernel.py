"""The compiled pass over observed entries. Factors come `padded`, and indices are unsigned."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import float32, njit, uint64

from tacitfit._compiling import compiler
from tacitfit._compiling.lanes import load, prefetch, spread, store, total
from tacitfit._lowrank.completion.padding import LANES, padded
from tacitfit._operators.entries import Block

# Entries of one row handled together: their partners' factors stay in the first-level cache.
_TILE = 64
_SCRATCH_ROWS = 3
_GRADIENT, _CURVATURE, _DIRECTION = range(_SCRATCH_ROWS)

_inlined: Any = njit(inline="always")


@dataclass(frozen=True)
class Partners:
    """What every block needs for a half step: the other side, and the pull on this side's offsets."""

    factors: np.ndarray
    offsets: np.ndarray
    shrinkage: float
    centre: float


def step_block(
    block: Block, factors: np.ndarray, offsets: np.ndarray, inertia: np.ndarray, partners: Partners
) -> tuple[np.ndarray, np.ndarray, float]:
    """The block's rows and offsets after one step, and their squared error."""
    rows, offsets = padded(factors, _SCRATCH_ROWS), offsets.copy()
    moved, scratch = rows[: len(factors)], rows[len(factors) :]
    # The kernel would be compiled again for the read-only arrays that a cluster delivers.
    fixed = (block.starts, block.partners, block.values, block.weights, partners.factors, partners.offsets)
    arguments: list[Any] = [array if array.flags.writeable else array.copy() for array in (*fixed, inertia)]
    arguments += [np.float32(partners.shrinkage), np.float32(partners.centre), moved, offsets, scratch]
    error = _step_rows(*arguments)
    return moved[:, : factors.shape[1]], offsets, error


@_inlined
def _products(
    vectors: np.ndarray, row: int, other: np.ndarray, partners: np.ndarray, lo: int, hi: int, out: np.ndarray
) -> None:
    """`out[e - lo] = vectors[row] @ other[partners[e]]`, four at a time to share the loads of `vectors`."""
    one, two, three, last = uint64(1), uint64(2), uint64(3), hi - uint64(1)
    for e in range(lo, hi, uint64(4)):
        a, b = partners[e], partners[min(e + one, last)]
        c, d = partners[min(e + two, last)], partners[min(e + three, last)]
        with_a = with_b = with_c = with_d = spread(0)
        for q in range(0, other.shape[1], LANES):
            vector = load(vectors, row, q)
            with_a = with_a + vector * load(other, a, q)
            with_b = with_b + vector * load(other, b, q)
            with_c = with_c + vector * load(other, c, q)
            with_d = with_d + vector * load(other, d, q)
        out[e - lo], out[e - lo + one] = total(with_a), total(with_b)
        out[e - lo + two], out[e - lo + three] = total(with_c), total(with_d)


@compiler(fastmath=True)
def _step_rows(
    starts: np.ndarray,
    partners: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    other: np.ndarray,
    other_offsets: np.ndarray,
    inertia: np.ndarray,
    shrinkage: float,
    centre: float,
    own: np.ndarray,
    offsets: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Move each row of `own` and `offsets` in place, and return the weighted squared error after.

    The implicit Euler step minimizes `error + inertia |move|^2 + shrinkage (offset - centre)^2`.
    A row takes the Jacobi direction of that quadratic with an exact line search, so it never rises.
    """
    error, width = 0.0, own.shape[1]
    last = uint64(len(partners) - 1)
    tile = np.empty(_TILE, np.float32)
    for i in range(len(own)):
        scratch[:] = 0
        before = residual_sum = degree = float32(0)
        for lo in range(starts[i], starts[i + 1], uint64(_TILE)):
            hi = min(lo + uint64(_TILE), starts[i + 1])
            _products(own, i, other, partners, lo, hi, tile)
            for e in range(lo, hi):
                residual = tile[e - lo] + offsets[i] + other_offsets[partners[e]] - values[e]
                tile[e - lo] = residual
                before += weights[e] * residual * residual
                residual_sum += weights[e] * residual
                degree += weights[e]
            for q in range(0, width, LANES):
                gradient, curvature = load(scratch, _GRADIENT, q), load(scratch, _CURVATURE, q)
                for e in range(lo, hi):
                    prefetch(other, partners[min(e + hi - lo, last)], q)
                    partner = load(other, partners[e], q)
                    weighted = spread(weights[e]) * partner
                    gradient = gradient + spread(tile[e - lo]) * weighted
                    curvature = curvature + partner * weighted
                store(scratch, _GRADIENT, q, gradient)
                store(scratch, _CURVATURE, q, curvature)

        slopes = squares = spread(0)
        for q in range(0, width, LANES):
            gradient = load(scratch, _GRADIENT, q)
            direction = gradient / (load(scratch, _CURVATURE, q) + spread(inertia[i]))
            store(scratch, _DIRECTION, q, direction)
            slopes, squares = slopes + gradient * direction, squares + direction * direction
        pull = shrinkage * (offsets[i] - centre)
        shift = (residual_sum + pull) / (degree + shrinkage)
        error_slope, error_bend = total(slopes) + residual_sum * shift, float32(0)
        for lo in range(starts[i], starts[i + 1], uint64(_TILE)):
            hi = min(lo + uint64(_TILE), starts[i + 1])
            _products(scratch, _DIRECTION, other, partners, lo, hi, tile)
            for e in range(lo, hi):
                error_bend += weights[e] * (tile[e - lo] + shift) ** 2

        bend = error_bend + inertia[i] * total(squares) + shrinkage * shift * shift
        length = (error_slope + pull * shift) / bend if bend > 0 else float32(0)
        for q in range(0, width, LANES):
            store(own, i, q, load(own, i, q) + spread(-length) * load(scratch, _DIRECTION, q))
        offsets[i] -= length * shift
        error += max(before - length * (2 * error_slope - length * error_bend), 0)
    return error
