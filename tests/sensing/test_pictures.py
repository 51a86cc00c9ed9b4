"""The wavelet basis, against PyWavelets' own transforms and the lasso on wavelet coefficients."""

import numpy as np
import pytest
from scipy import fft, ndimage
from scipy.sparse.linalg import LinearOperator

from tacitfit import SparseSensor
from tacitfit._operators.matrix_free_checks import checked_operator
from tacitfit._sparse.matrix_free import splitting, wavelets

pywt = pytest.importorskip("pywt")
pytestmark = pytest.mark.filterwarnings("ignore:Level value")


def best_lasso(A, y, x):
    """FISTA on db4 coefficients, at the penalty nearest the truth. The norm of A must be 1."""
    found, best = np.zeros(x.size), np.zeros(x.shape)
    for penalty in 2 / 2 ** np.arange(11):
        ahead = found
        for k in range(30):
            moved = (ahead + A.rmatvec(y - A @ ahead)).reshape(x.shape)
            coarse, *details = pywt.wavedecn(moved, "db4", "periodization", 3)
            details = [{key: pywt.threshold(band, penalty) for key, band in each.items()} for each in details]
            found, before = pywt.waverecn([coarse, *details], "db4", "periodization").ravel(), found
            ahead = found + k / (k + 3) * (found - before)
        best = min(best, found.reshape(x.shape), key=lambda each: np.linalg.norm(each - x))
    return best


def gain_over_lasso(problems, A, y, x):
    found = SparseSensor("wavelet", x.shape).fit(A, y).signal_
    return problems.decibels(found, x) - problems.decibels(best_lasso(A, y, x), x)


def blurred(x, width, noise):
    def blur(signal):
        return ndimage.gaussian_filter(signal.reshape(x.shape), width, mode="wrap").ravel()

    y = blur(x) + noise * np.random.default_rng(0).standard_normal(x.size)
    return LinearOperator((x.size,) * 2, blur, blur, dtype=float), y, x


@pytest.mark.parametrize("shape", [(512,), (48, 48), (16, 16, 16)])
def test_it_beats_the_best_lasso_in_each_dimension(problems, shape):
    assert gain_over_lasso(problems, *problems.mixed(problems.scene(shape))) > 5


def test_it_stops_early_in_strong_noise(problems):
    assert gain_over_lasso(problems, *problems.mixed(problems.scene((48, 48)), 0.5, noise=0.2)) > 1


def test_noise_as_strong_as_the_picture_is_removed(problems):
    assert gain_over_lasso(problems, *problems.mixed(problems.scene((48, 48)), 1.0, noise=0.5)) > 0


def test_a_smooth_signal_does_not_become_a_staircase(problems):
    assert gain_over_lasso(problems, *problems.mixed(pywt.data.demo_signal("Doppler", 1024), 0.2, 0.005)) > 1


@pytest.mark.parametrize("noise", [0.002, 0.05])
def test_a_blur_is_undone_without_amplifying_the_noise(problems, noise):
    assert gain_over_lasso(problems, *blurred(problems.scene((48, 48)), 1.5, noise)) > 0


def test_few_measurements_slow_the_path(problems, monkeypatch):
    A, y, x = problems.mixed(problems.scene((96, 96)), 0.04)
    slowed = problems.decibels(SparseSensor("wavelet", x.shape).fit(A, y).signal_, x)
    monkeypatch.setattr(splitting, "AMPLE_SAMPLING", 1e-9)
    assert slowed > problems.decibels(SparseSensor("wavelet", x.shape).fit(A, y).signal_, x) + 2


@pytest.mark.parametrize("shape", [(331,), (37, 50), (1, 300), (3, 33, 21), (41, 1, 29)])
def test_sides_of_any_length(problems, shape):
    x = problems.scene([side for side in shape if side > 3]) * np.ones((3, 1, 1) if shape[0] == 3 else 1)
    A, y, x = problems.mixed(x.reshape(shape), 0.4)
    model = SparseSensor("wavelet", shape).fit(A, y)
    assert model.signal_.shape == shape
    assert problems.decibels(model.signal_, x) > 22


@pytest.mark.parametrize("shape", [(1,), (2,), (1, 1), (3, 2)])
def test_tiny_signals(shape):
    x = np.arange(1.0, np.prod(shape) + 1)
    A = np.random.default_rng(0).standard_normal((30, x.size))
    np.testing.assert_allclose(SparseSensor("wavelet", shape).fit(A, A @ x).signal_.ravel(), x, rtol=1e-3)


def test_a_complex_scan_keeps_its_phase_and_a_positive_one_is_real(problems):
    pylops = pytest.importorskip("pylops")
    scene, squared = problems.scene((48, 48)), np.add.outer(*[fft.fftfreq(48) ** 2] * 2).ravel()
    rows = np.argsort(np.random.default_rng(0).random(48**2) * squared)[:700]
    A = pylops.Restriction(48**2, rows, dtype=complex) @ pylops.signalprocessing.FFT2D((48, 48))
    for x, positive in ((scene * np.exp(2j * np.linspace(0, 1, 48)), False), (scene, True)):
        y = A.matvec(x.ravel())
        found = SparseSensor("wavelet", x.shape, positive).fit(A, y).signal_
        assert problems.decibels(found, x) > problems.decibels(A.rmatvec(y).reshape(x.shape), x) + 10
        assert found.dtype == x.dtype
    assert found.min() == 0


def test_an_offset_changes_nothing_else(problems):
    x = problems.scene((48, 48))
    A, y, _ = problems.mixed(x + 1000)
    assert problems.decibels(SparseSensor("wavelet", x.shape).fit(A, y).signal_ - 1000, x) > 22


def test_a_known_noise_level_moves_the_stop(problems):
    A, y, x = problems.mixed(problems.scene((48, 48)), noise=0.05)
    unknown, right, large = (
        SparseSensor("wavelet", x.shape, noise=each).fit(A, y) for each in (None, 0.05, 0.2)
    )
    assert large.stop_time_ < right.stop_time_
    assert problems.decibels(right.signal_, x) > problems.decibels(unknown.signal_, x) - 0.3


def test_the_coefficients_are_pywavelets_own_and_lie_on_the_path(problems):
    A, y, x = problems.mixed(problems.scene((48, 32)))
    model = SparseSensor("wavelet", x.shape).fit(A, y)
    expected = pywt.ravel_coeffs(pywt.wavedecn(model.signal_, "db2", "periodization", 4))[0]
    np.testing.assert_allclose(model.coef_, expected, atol=1e-12)
    np.testing.assert_allclose(model.path_.at(model.stop_time_), expected, atol=1e-12)


@pytest.mark.parametrize("name", wavelets.WAVELETS)
@pytest.mark.parametrize("shape", [(4096,), (32, 16), (8, 16, 8)])
def test_the_shrinkage_is_that_of_the_stationary_transform(name, shape):
    random = np.random.default_rng(0)
    x = random.standard_normal(shape) + 1j * random.standard_normal(shape)
    levels = {1: 8, 2: 4, 3: 3}[len(shape)]
    # The kernel correlates where PyWavelets convolves, which is the same on the reversed signal.
    bands = pywt.swtn(np.flip(x), name, levels, trim_approx=True)
    for level, details in enumerate(reversed(bands[1:])):
        least = (1.2 * wavelets.COARSER_THRESHOLD**level) ** 2
        for band in details.values():
            energy = np.abs(band) ** 2
            for axis in range(len(shape)):
                energy = ndimage.convolve1d(energy, wavelets.NEIGHBOURS, axis, mode="wrap")
            band *= np.maximum(1 - least / energy, 0)
    wavelets.WaveletShrinkage(name, shape, positive=False)(found := x.flatten(), 1.2)
    np.testing.assert_allclose(found.reshape(shape), np.flip(pywt.iswtn(bands, name)), atol=1e-5)


def test_the_degrees_of_freedom_of_a_linear_shrinkage_are_its_trace():
    random = np.random.default_rng(0)
    A, y = random.standard_normal((500, 700)) / np.sqrt(500), random.standard_normal(500)
    path = splitting.averaged_path(checked_operator(A, "A"), y, [lambda x, _: np.divide(x, 2, out=x)], random)
    *_, last = (next(path) for _ in range(100))
    # Halving is the proximal map of a ridge penalty that equals the coupling.
    ridge = np.linalg.solve(A.T @ A + splitting.LEAST_COUPLING * 1.4 * np.eye(700), A.T)
    np.testing.assert_allclose(last.weights, ridge @ y, atol=1e-4)
    assert last.freedom_used == pytest.approx(np.trace(A @ ridge) / 500, abs=0.03)


def test_coarse_levels_are_shrunk_less(problems, monkeypatch):
    frequency = np.hypot.outer(*[fft.fftfreq(48)] * 2) + 0.02
    clouds = fft.ifft2(fft.fft2(np.random.default_rng(0).standard_normal((48, 48))) / frequency**1.5).real
    A, y, x = problems.mixed(clouds)
    graded = problems.decibels(SparseSensor("wavelet", x.shape).fit(A, y).signal_, x)
    monkeypatch.setattr(wavelets, "COARSER_THRESHOLD", 1.0)
    assert graded > problems.decibels(SparseSensor("wavelet", x.shape).fit(A, y).signal_, x) + 0.3


def test_orthogonal_rows_take_few_products(problems):
    A, y, x = problems.mixed(problems.scene((48, 48)), noise=0.0)
    calls = []
    counted = LinearOperator(A.shape, lambda v: calls.append(1) or A @ v, A.rmatvec, dtype=float)
    SparseSensor("wavelet", x.shape).fit(counted, y)
    assert len(calls) < 150
