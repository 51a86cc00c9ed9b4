"""The picture of sensing.md: `python docs/figures/sensing.py [FILE.png]`. It needs scikit-image."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import fft
from scipy.sparse.linalg import LinearOperator
from skimage import data, transform

from tacitfit import SparseSensor

truth = transform.resize(data.shepp_logan_phantom(), (256, 256), anti_aliasing=True)
random, squared = np.random.default_rng(0), np.add.outer(*[fft.fftfreq(256) ** 2] * 2)
is_measured = np.argsort(np.argsort(random.random(truth.size) * squared.ravel())) < truth.size // 5


def scan(image):
    return fft.fft2(image.reshape(truth.shape), norm="ortho").ravel()[is_measured]


def zero_filled(values):
    full = np.zeros(truth.size, complex)
    full[is_measured] = values
    return fft.ifft2(full.reshape(truth.shape), norm="ortho")


y = scan(truth) + 0.005 * random.standard_normal(2 * is_measured.sum()).view(complex)
A = LinearOperator((len(y), truth.size), scan, zero_filled, dtype=complex)
images = {
    "Zero-filled": zero_filled(y),
    "SparseSensor": SparseSensor("wavelet", truth.shape).fit(A, y).signal_,
}

figure = Figure(figsize=(9, 3.3), layout="constrained")
sampling, *others = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
sampling.imshow(fft.fftshift(is_measured.reshape(truth.shape)), cmap="gray")
sampling.set_title("A fifth of the frequencies")
for ax, (name, image) in zip(others, images.items(), strict=True):
    ax.imshow(np.abs(image), cmap="gray", vmin=0, vmax=0.5)
    ax.set_title(f"{name}, {20 * np.log10(np.linalg.norm(truth) / np.linalg.norm(image - truth)):.0f} dB")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_suffix(".png"), dpi=100)
