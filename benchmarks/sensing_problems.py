"""Compressed sensing problems: an operator on the signal, its noisy measurements, and the truth."""

from typing import NamedTuple

import numpy as np
from scipy import fft, signal
from scipy.sparse.linalg import LinearOperator

PICTURES = [
    ("camera", "mixed"),
    ("astronaut", "mixed"),
    ("camera", "scan"),
    ("shepp_logan_phantom", "scan"),
    ("coins", "holes"),
]
OTHER_PICTURES = [
    ("page", "mixed"),
    ("hubble_deep_field", "mixed"),
    ("gravel", "scan"),
    ("clock", "holes"),
    ("immunohistochemistry", "fourier"),
    ("microaneurysms", "phase"),
]
"""None of these was used to choose a constant."""


class Problem(NamedTuple):
    A: LinearOperator
    y: np.ndarray
    truth: np.ndarray
    noise: float

    def decibels(self, found):
        """The ratio of signal to error."""
        return 20 * np.log10(np.linalg.norm(self.truth) / np.linalg.norm(found.ravel() - self.truth.ravel()))


class Counted(LinearOperator):
    """Counts the products with an operator and its adjoint, in `pairs`."""

    def __init__(self, A):
        super().__init__(A.dtype, A.shape)
        self._inner, self.pairs = A, 0.0

    def _matvec(self, x):
        self.pairs += 0.5
        return self._inner.matvec(x.ravel())

    def _rmatvec(self, values):
        self.pairs += 0.5
        return self._inner.rmatvec(values.ravel())


def measured(A, truth, noise, random):
    errors = random.standard_normal(A.shape[0])
    if A.dtype.kind == "c":
        errors = (errors + 1j * random.standard_normal(A.shape[0])) / np.sqrt(2)
    return Problem(A, A @ truth.ravel() + noise * errors, truth, noise)


def sampled(transform, inverse, shape, rows, dtype=float):
    """Some of the outputs of an orthogonal transform."""

    def adjoint(values):
        full = np.zeros(shape, dtype)
        full.flat[rows] = values
        return inverse(full).ravel()

    size = (len(rows), int(np.prod(shape)))
    return LinearOperator(size, lambda x: transform(x.reshape(shape)).ravel()[rows], adjoint, dtype=dtype)


def cosines(x):
    return fft.dctn(x, norm="ortho")


def from_cosines(x):
    return fft.idctn(x, norm="ortho")


def spikes(length=2**15, count=2**12, nonzero=200, seed=0):
    """Spikes of size 1 to 10, from an eighth of their cosines. The columns have unit norm."""
    random = np.random.default_rng(seed)
    rows, truth = random.choice(length, count, replace=False), np.zeros(length)
    sizes = random.choice([-1, 1], nonzero) * np.exp(random.uniform(0, 2.3, nonzero))
    truth[random.choice(length, nonzero, replace=False)] = sizes
    A = np.sqrt(length / count) * sampled(cosines, from_cosines, (length,), rows)
    return measured(A, truth, 0.1, random)


def echoes(length=2**14, seed=0):
    """Sparse reflections, blurred by a Ricker pulse."""
    random, phase = np.random.default_rng(seed), np.arange(-30, 31) * 0.08 * np.pi
    pulse = (1 - 2 * phase**2) * np.exp(-(phase**2))
    pulse /= np.linalg.norm(pulse)
    truth = np.where(random.random(length) < 0.02, random.standard_normal(length), 0)

    def blur(x):
        return signal.oaconvolve(x.ravel(), pulse, "same")

    return measured(LinearOperator((length, length), blur, blur, dtype=float), truth, 0.015, random)


def grey_picture(name, side):
    from skimage import color, data, transform

    image = getattr(data, name)()
    image = color.rgb2gray(image) if image.ndim == 3 else image / image.max()
    square = image[: min(image.shape), : min(image.shape)]
    return transform.resize(square, (side, side), anti_aliasing=True)


def picture(name, kind, side=128):
    """One of scikit-image's pictures, under one kind of measurement.

    mixed: a quarter of the cosines, after random signs. scan: a fifth of the cosines, mostly low.
    holes: half of the pixels. fourier: a quarter of the Fourier coefficients, mostly low.
    phase: the same, of the picture times a smooth complex phase.
    """
    random, image = np.random.default_rng(0), grey_picture(name, side)
    shape, size = image.shape, image.size
    if kind == "mixed":
        signs = random.choice([-1, 1], shape)
        rows = random.choice(size, size // 4, replace=False)
        A = sampled(lambda x: cosines(signs * x), lambda x: signs * from_cosines(x), shape, rows)
    elif kind == "scan":
        chance = 0.55 * (38 * side / 128 / (np.hypot(*np.indices(shape)).ravel() + 1)) ** 2
        A = sampled(cosines, from_cosines, shape, np.flatnonzero(random.random(size) < chance))
    elif kind == "holes":
        A = sampled(np.asarray, np.asarray, shape, random.choice(size, size // 2, replace=False))
    else:
        squared = np.add.outer(*[fft.fftfreq(side) ** 2] * 2).ravel()
        rows = np.sort(np.argsort(random.random(size) * squared)[: size // 4])
        pair = (lambda x: fft.fft2(x, norm="ortho")), (lambda x: fft.ifft2(x, norm="ortho"))
        A = sampled(*pair, shape, rows, complex)
        if kind == "phase":
            image = image * np.exp(4j * np.hypot(*np.indices(shape)) / side)
    return measured(A, image, 0.01, random)
