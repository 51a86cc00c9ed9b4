"""The usual solvers for compressed sensing. Each is given knowledge that a user would lack."""

import numpy as np
import pylops
import pywt
from pylops.optimization.cls_sparsity import FISTA
from scipy.sparse.linalg import LinearOperator, aslinearoperator, lsqr, svds
from spgl1 import spg_bpdn

from benchmarks.sensing_problems import Counted

PENALTY_RATIO, MOST_ITERATIONS, TOLERANCE = 2, 300, 1e-4
WAVELET, LEVELS = "db4", 4


def basis_of(problem):
    """The operator from coefficients to the signal, and each coefficient's share of the penalty."""
    shape, size = problem.truth.shape, problem.truth.size
    if len(shape) == 1:
        return LinearOperator((size, size), np.ravel, np.ravel, dtype=float), np.ones(size)

    def analysed(x):
        return pywt.coeffs_to_array(pywt.wavedec2(x.reshape(shape), WAVELET, "periodization", LEVELS))

    def built(coefs):
        bands = pywt.array_to_coeffs(coefs.reshape(shape), slices, "wavedec2")
        return pywt.waverec2(bands, WAVELET, "periodization").ravel()

    slices, penalized = analysed(np.zeros(shape))[1], np.ones(shape)
    penalized[slices[0]] = 0
    basis = LinearOperator((size, size), built, lambda x: analysed(x)[0].ravel(), dtype=problem.A.dtype)
    return basis, penalized.ravel()


def fista_path(design, y, penalized, step, largest):
    """PyLops' FISTA at ever smaller penalties, each started from the answer before."""
    design = pylops.aslinearoperator(design)
    coefs, penalty = np.zeros(design.shape[1], design.dtype), largest
    size = np.linalg.norm(y) * np.sqrt(step)
    while True:
        penalty /= PENALTY_RATIO
        solver = FISTA(design)
        coefs = solver.setup(y, coefs, MOST_ITERATIONS, eps=penalty, alpha=step, tol=TOLERANCE * size)
        solver.thresh = solver.thresh * penalized
        coefs = solver.run(coefs)
        yield coefs


def fista_settings(problem):
    basis, penalized = basis_of(problem)
    norm = svds(problem.A, 1, tol=1e-2, return_singular_vectors=False, random_state=0)[0]
    largest = 2 * np.abs(penalized * (problem.A @ basis).rmatvec(problem.y)).max()
    return basis, penalized, 1 / norm**2, largest


def best_of(path, loss):
    """The least loss's place and point on a path, which is left two points later."""
    best = (np.inf, 0, None)
    for place, point in enumerate(path):
        best = min(best, (loss(point), place, point), key=lambda each: each[0])
        if place >= max(best[1] + 2, 5) or place > 20:
            return best[1:]


def fista_in_hindsight(problem):
    """The signal at the penalty nearest the truth, and the pairs of products taken to walk down to it.

    PyLops spends a third product in each iteration on its record of the cost, which is not counted.
    """
    basis, *settings = fista_settings(problem)
    counted = Counted(problem.A)
    path = fista_path(counted @ basis, problem.y, *settings)
    points = ((basis @ coefs, counted.pairs / 1.5) for coefs in path)
    return best_of(points, lambda point: -problem.decibels(point[0]))[1]


def fista_by_folds(problem, folds=5):
    """What a user can do: choose the penalty on held-out measurements, and fit all of them."""
    basis, *settings = fista_settings(problem)
    design, y = problem.A @ basis, problem.y
    fold_of = np.random.default_rng(0).permutation(len(y)) % folds

    def held_out_errors(is_held):
        mask = aslinearoperator(pylops.Diagonal(1.0 - is_held))
        for coefs in fista_path(mask @ design, mask @ y, *settings):
            yield np.sum(np.abs(design @ coefs - y)[is_held] ** 2)

    place = best_of(zip(*(held_out_errors(fold_of == fold) for fold in range(folds)), strict=True), sum)[0]
    path = fista_path(design, y, *settings)
    return basis @ [next(path) for _ in range(place + 1)][-1]


def spgl1_given_noise(problem):
    basis, _ = basis_of(problem)
    radius = problem.noise * np.sqrt(len(problem.y))
    return basis @ spg_bpdn(problem.A @ basis, problem.y, radius, iter_lim=2000)[0]


def total_variation(problem, iterations=150):
    """Isotropic total variation by Chambolle and Pock's method, at the penalty nearest the truth."""
    A, shape = problem.A, problem.truth.shape
    gradient = pylops.Gradient(shape, kind="forward", dtype=A.dtype)

    def path():
        x, fit, flux = A.rmatvec(problem.y), 0 * problem.y, np.zeros((2, A.shape[1]), A.dtype)
        for penalty in 8 * problem.noise / PENALTY_RATIO ** np.arange(30):
            primal_step = 0.01 / penalty
            dual_step, ahead = 1 / (9 * primal_step), x  # 9 bounds the stacked operator's squared norm
            for _ in range(iterations):
                fit = (fit + dual_step * (A @ ahead - problem.y)) / (1 + dual_step)
                flux = flux + dual_step * gradient.matvec(ahead).reshape(flux.shape)
                flux /= np.maximum(1, np.linalg.norm(flux, axis=0) / penalty)
                move = -primal_step * (A.rmatvec(fit) + gradient.rmatvec(flux.ravel()))
                x, ahead = x + move, x + 2 * move
            yield x

    return best_of(path(), lambda x: -problem.decibels(x))[1]


def oracle(problem):
    """Least squares on the true support."""
    support = aslinearoperator(pylops.Diagonal(1.0 * (problem.truth != 0)))
    return lsqr(problem.A @ support, problem.y, atol=1e-9, btol=1e-9)[0]
