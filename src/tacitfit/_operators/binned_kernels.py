"""The inner loops of `BinnedDesign`. Tables, weights and blocks of rows all have a column for each lane."""

import numpy as np

from tacitfit._compiling import lean_inner, lean_kernel
from tacitfit._compiling.lanes import load, spread_double, store

LANES = 8


@lean_kernel
def apply_bases(
    values: np.ndarray, blocks: np.ndarray, weights: np.ndarray, table: np.ndarray, is_adjoint: bool
) -> None:
    """Add the block-diagonal product with `weights` to `table`, or the adjoint's the other way."""
    for term in range(len(blocks)):
        at, cell, column, cells, width, drift = blocks[term]
        for _ in range(cells):
            if is_adjoint:
                value = load(table, cell, 0)
                for j in range(width):
                    step = spread_double(values[np.uint64(at + j)]) * value
                    store(weights, column + j, 0, load(weights, column + j, 0) + step)
            else:
                even = odd = spread_double(0.0)  # two sums, so that neither waits for the other
                for j in range(width):
                    step = spread_double(values[np.uint64(at + j)]) * load(weights, column + j, 0)
                    even, odd = odd, even + step
                store(table, cell, 0, even + odd)
            at, cell, column = at + width, cell + 1, column + drift


@lean_kernel
def visit(
    codes: np.ndarray,
    plan: np.ndarray,
    begin: int,
    end: int,
    table: np.ndarray,
    vectors: np.ndarray,
    block: np.ndarray,
    is_adjoint: bool,
) -> None:
    """Read the table into some rows of `vectors`, or add them to it. A `block` of rows stays in the cache."""
    for first in range(begin, end, len(block)):
        last = min(first + len(block), end)
        for k in range(len(vectors)):
            for i in range(last - first):
                block[i, k] = vectors[k, np.uint64(first + i)] if is_adjoint else 0.0
        for term in range(len(plan)):
            start, a, a_bits, b, b_bits, width = plan[term]
            along, across = codes[a, first:last], codes[b, first:last]
            if width:
                _visit_pair(along, a_bits, across, b_bits, width, table, start, block, is_adjoint)
            else:
                _visit_curve(along, a_bits, table, start, block, is_adjoint)
        for k in range(0 if is_adjoint else len(vectors)):
            for i in range(last - first):
                vectors[k, np.uint64(first + i)] = block[i, k]


@lean_inner
def _visit_curve(
    codes: np.ndarray, bits: int, table: np.ndarray, start: int, block: np.ndarray, is_adjoint: bool
) -> None:
    """Cells are counted from the first row of each array, so that the compiler knows their distance."""
    mask, unit = (1 << bits) - 1, 1 / (1 << bits)
    for i in range(len(codes)):
        code, row = np.intp(codes[i]), load(block, 0, LANES * i)
        cell, way = LANES * (start + (code >> bits)), spread_double((code & mask) * unit)
        low, high = load(table, 0, cell), load(table, 0, cell + LANES)
        if is_adjoint:
            store(table, 0, cell, low + row - way * row)
            store(table, 0, cell + LANES, high + way * row)
        else:
            store(block, 0, LANES * i, row + low + way * (high - low))


@lean_inner
def _visit_pair(
    along: np.ndarray,
    a_bits: int,
    across: np.ndarray,
    b_bits: int,
    width: int,
    table: np.ndarray,
    start: int,
    block: np.ndarray,
    is_adjoint: bool,
) -> None:
    a_mask, a_unit = (1 << a_bits) - 1, 1 / (1 << a_bits)
    b_mask, b_unit = (1 << b_bits) - 1, 1 / (1 << b_bits)
    for i in range(len(along)):
        a, b, row = np.intp(along[i]), np.intp(across[i]), load(block, 0, LANES * i)
        near = LANES * (start + (a >> a_bits) * width + (b >> b_bits))
        far = near + LANES * width
        down, right = spread_double((a & a_mask) * a_unit), spread_double((b & b_mask) * b_unit)
        if is_adjoint:
            high = down * row
            low = row - high
            store(table, 0, near, load(table, 0, near) + low - right * low)
            store(table, 0, near + LANES, load(table, 0, near + LANES) + right * low)
            store(table, 0, far, load(table, 0, far) + high - right * high)
            store(table, 0, far + LANES, load(table, 0, far + LANES) + right * high)
        else:
            low, high = load(table, 0, near), load(table, 0, far)
            low = low + right * (load(table, 0, near + LANES) - low)
            high = high + right * (load(table, 0, far + LANES) - high)
            store(block, 0, LANES * i, row + low + down * (high - low))
