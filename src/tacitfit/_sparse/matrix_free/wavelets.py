"""Shrinkage of wavelet coefficients by the size of their neighbours, averaged over all circular shifts.

This is Cai and Silverman's NeighCoeff rule in the undecimated transform, which takes sides of any length.
"""

import math
import warnings
from types import ModuleType

import numpy as np

from tacitfit._compiling import lean_kernel
from tacitfit._extras import require

WAVELETS = ("haar", "db2")
"""They take turns. The first suits edges, and the second smooth stretches."""
NEIGHBOURS = np.array([0.25, 0.5, 0.25], np.float32)
"""Along each axis. Edges and textures make neighbours large together, which noise and aliasing do not."""
COARSER_THRESHOLD = 0.75
"""Each level's threshold over the next finer one's. Natural signals have more of their energy low down."""
FREE_HALVINGS = 8
"""The levels go on until the coarsest band, which is never shrunk, holds 2^-8 of the coefficients."""


def _pywt() -> ModuleType:
    return require("pywt", extra="wavelets", purpose='basis="wavelet"')


def _axes_by_level(shape: tuple[int, ...]) -> list[list[int]]:
    """Return the axes that each level splits, finest first."""
    levels: list[list[int]] = []
    while sum(map(len, levels)) < FREE_HALVINGS and max(shape) >= 2 ** (len(levels) + 1):
        levels.append([axis for axis, side in enumerate(shape) if side >= 2 ** (len(levels) + 1)])
    return levels


def wavelet_coefficients(signal: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the coefficients of the unshifted transform by the last of the wavelets, coarsest first."""
    sides = [side for side in shape if side > 1] or [1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about boundaries, which periodization makes exact
        bands = _pywt().wavedecn(
            signal.reshape(sides), WAVELETS[-1], "periodization", len(_axes_by_level(shape))
        )
    return _pywt().ravel_coeffs(bands)[0]


class WaveletShrinkage:
    """Shrinks flat signals of one `shape`, in place.

    It computes the part to remove, which is no larger than the threshold, so single precision is enough.
    """

    def __init__(self, wavelet: str, shape: tuple[int, ...], positive: bool) -> None:
        self._shape, self._positive, self._levels = shape, positive, _axes_by_level(shape)
        self._filters = (np.array(_pywt().Wavelet(wavelet).filter_bank[:2]) / math.sqrt(2)).astype(np.float32)

    def __call__(self, signal: np.ndarray, threshold: float) -> None:
        if self._levels:
            parts = signal.view(float).reshape(*self._shape, -1)  # the last axis is real and imaginary
            parts -= self._removed((signal - signal.mean()).view(float).astype(np.float32), threshold)
        if self._positive:
            np.maximum(signal, 0, out=signal)

    def _removed(self, smooth: np.ndarray, threshold: float) -> np.ndarray:
        smooth, details = smooth.reshape(*self._shape, -1), []
        for level, axes in enumerate(self._levels):
            threshold /= math.sqrt(2 ** len(axes))  # as the filters are scaled
            detail, smooth = self._split(smooth, threshold, level, axes)
            details.append(detail)
            threshold *= COARSER_THRESHOLD
        removed = details.pop()
        while details:
            level = len(details) - 1
            *inner, last = self._levels[level]
            for axis in inner:
                removed = _filtered(removed, self._filters[0], axis, 0, -(2**level))
            removed = _filtered(removed, self._filters[0], last, 0, -(2**level), details.pop())
        return removed

    def _split(
        self, band: np.ndarray, threshold: float, level: int, axes: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what is removed from one level's detail bands, merged, and its smooth band."""
        (low, high), (axis, *others), spacing = self._filters, axes, 2**level
        detail = self._removed_from_detail(_filtered(band, high, axis, 0, spacing), threshold, level, others)
        detail = _filtered(detail, high, axis, 0, -spacing)
        band = _filtered(band, low, axis, 0, spacing)
        if others:
            rest, band = self._split(band, threshold, level, others)
            _filtered(rest, low, axis, 0, -spacing, detail)
        return detail, band

    def _removed_from_detail(
        self, band: np.ndarray, threshold: float, level: int, axes: list[int]
    ) -> np.ndarray:
        """Split a detail band along the remaining `axes`, and merge what each part loses."""
        if not axes:
            energy = np.square(band[..., :1])
            if band.shape[-1] == 2:
                energy += np.square(band[..., 1:])
            for axis in self._levels[level]:
                energy = _filtered(energy, NEIGHBOURS, axis, -1, 1)
            _scale_by_james_stein(band.reshape(-1), energy.reshape(-1), np.float32(threshold**2))
            return band
        merged = np.zeros_like(band)
        for taps in self._filters:
            half = self._removed_from_detail(
                _filtered(band, taps, axes[0], 0, 2**level), threshold, level, axes[1:]
            )
            _filtered(half, taps, axes[0], 0, -(2**level), merged)
        return merged


def _filtered(
    band: np.ndarray, taps: np.ndarray, axis: int, first: int, spacing: int, total: np.ndarray | None = None
) -> np.ndarray:
    """Return the circular correlation with `taps` along an axis, added to `total` if there is one."""
    out = np.empty_like(band) if total is None else total
    stride = math.prod(band.shape[axis + 1 :])
    _correlate(
        band.reshape(-1), band.shape[axis], stride, taps, first, spacing, total is None, out.reshape(-1)
    )
    return out


@lean_kernel
def _correlate(
    band: np.ndarray,
    side: int,
    stride: int,
    taps: np.ndarray,
    first: int,
    spacing: int,
    is_new: bool,
    out: np.ndarray,
) -> None:
    """Works through `out` in pieces that stay in the cache while each tap is added."""
    length = side * stride
    for line in range(0, len(band), length):
        for begin in range(0, length, 2048):
            target = out[line + begin : line + min(begin + 2048, length)]
            if is_new:
                for i in range(len(target)):
                    target[i] = 0.0
            for k in range(len(taps)):
                shift, tap = (begin + (first + k * spacing) * stride) % length, taps[k]
                unwrapped = min(len(target), length - shift)
                ahead, behind, wrapped = band[line + shift :], band[line:], target[unwrapped:]
                for i in range(unwrapped):
                    target[i] += tap * ahead[i]
                for i in range(len(wrapped)):
                    wrapped[i] += tap * behind[i]


@lean_kernel
def _scale_by_james_stein(band: np.ndarray, energy: np.ndarray, least: np.float32) -> None:
    """Keep the share of each coefficient that the James-Stein rule would take away."""
    if len(band) == len(energy):
        for i in range(len(energy)):
            band[i] *= least / max(energy[i], least)
    else:
        for i in range(len(energy)):
            share = least / max(energy[i], least)
            band[2 * i] *= share
            band[2 * i + 1] *= share
