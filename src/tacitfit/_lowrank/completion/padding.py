"""Factors laid out for the kernel, which reads a cache line of float32 at a time."""

import numpy as np

from tacitfit._compiling.lanes import LINE_BYTES, aligned

LANES = LINE_BYTES // 4


def padded(factors: np.ndarray, spare_rows: int = 0) -> np.ndarray:
    """Return an aligned copy, with zero columns up to a multiple of LANES, and some unset rows below."""
    height, width = factors.shape
    copy = aligned(height + spare_rows, -(-width // LANES) * LANES)
    copy[:height, :width], copy[:height, width:] = factors, 0
    return copy


def is_padded(factors: np.ndarray) -> bool:
    return factors.flags.c_contiguous and factors.shape[1] % LANES == factors.ctypes.data % LINE_BYTES == 0
