import numpy as np
import pytest
import scipy.sparse as sp
from scipy.fft import dct, idct
from scipy.sparse.linalg import LinearOperator
from sklearn.utils.estimator_checks import parametrize_with_checks

from tacitfit import MatrixSensor
from tacitfit.datasets import make_sensing_problem


def relative_error(model, truth):
    return np.linalg.norm(model.matrix_ - truth) / np.linalg.norm(truth)


# The checks draw any number of columns, so the shape must fit them all.
@parametrize_with_checks([MatrixSensor(shape=(-1, 1))])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [1, 1e-8, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_the_papers_case_at_any_scale(scale, seed):
    A, y, truth = make_sensing_problem(random_state=seed)
    model = MatrixSensor(psd=True).fit(A * scale, y)
    assert relative_error(model, truth / scale) < 1e-4
    assert model.rank_ == 2
    np.testing.assert_allclose(model.singular_values_[:2] * scale, np.linalg.svdvals(truth)[:2], rtol=1e-4)


@pytest.mark.parametrize("init_scale", ["auto", 1e-24])
@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("form", ["dense", "flat", "cells", "pairs", "sparse", "operator"])
def test_every_form_of_measurement(form, psd, init_scale):
    random, shape, count = np.random.default_rng(0), (20, 20) if psd else (24, 16), 260
    left = random.normal(size=(shape[0], 2))
    truth = left @ (left if psd else random.normal(size=(shape[1], 2))).T
    flat, picked = random.normal(size=(count, truth.size)), random.permutation(truth.size)[:count]
    a, b = (random.normal(size=(count, size)) for size in shape)
    thinned, signs = flat * (random.random(flat.shape) < 0.1), random.choice([-1, 1], truth.size)
    transform = LinearOperator(
        flat.shape,
        matvec=lambda x: dct(signs * x, norm="ortho")[picked],
        rmatvec=lambda y: signs * idct(np.bincount(picked, y, truth.size), norm="ortho"),
        dtype=float,
    )
    A, y = {
        "dense": (flat.reshape(count, *shape), flat @ truth.ravel()),
        "flat": (flat, flat @ truth.ravel()),
        "cells": (np.unravel_index(picked, shape), truth.ravel()[picked]),
        "pairs": ((a, b), np.einsum("mi,ij,mj->m", a, truth, b)),
        "sparse": (sp.csr_array(thinned), thinned @ truth.ravel()),
        "operator": (transform, transform @ truth.ravel()),
    }[form]
    model = MatrixSensor(shape=shape, psd=psd, init_scale=init_scale).fit(A, y)
    assert relative_error(model, truth) < 1e-3
    assert model.rank_ == 2
    assert model.score(A, y) > 0.99999


def test_phase_retrieval():
    random = np.random.default_rng(0)
    signal, a = random.normal(size=40), random.normal(size=(240, 40))
    model = MatrixSensor(psd=True).fit((a, a), (a @ signal) ** 2)
    assert relative_error(model, np.outer(signal, signal)) < 1e-4
    assert model.rank_ == 1


def test_noisy_measurements_come_close_to_a_fit_that_knows_the_rank():
    A, y, truth = make_sensing_problem((20, 15), 2, 400, noise=0.005, psd=False)
    right = np.linalg.svd(truth).Vh[:2].T
    for _ in range(30):
        left = np.linalg.lstsq((A @ right).reshape(400, -1), y)[0].reshape(20, 2)
        right = np.linalg.lstsq((A.mT @ left).reshape(400, -1), y)[0].reshape(15, 2)
    assert relative_error(MatrixSensor().fit(A, y), truth) < 1.15 * np.linalg.norm(left @ right.T - truth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("psd", [False, True])
@pytest.mark.parametrize("y", [[0.0] * 12, [2.0], [1.0, -1.0], [-1.0] * 12])
def test_degenerate_measurements_give_a_finite_matrix(y, psd):
    a = np.random.default_rng(0).normal(size=(len(y), 3))
    model = MatrixSensor(psd=psd).fit((a, a), y)
    assert np.isfinite(model.matrix_).all()
    assert model.matrix_.any() <= any(y)


@pytest.mark.parametrize(
    ("A", "y", "arguments", "cause"),
    [
        (np.ones((5, 2, 2)), np.ones(4), {}, "different lengths"),
        (np.ones((2, 2, 2)), [1, np.inf], {}, "y contains NaN, infinity"),
        (np.full((2, 2, 2), np.inf), [1, 1], {}, "A contains NaN or infinity"),
        (np.zeros((2, 2, 2)), [1, 1], {}, "measures nothing"),
        (np.full((2, 2, 2), 1e200), [1, 1], {}, "rescale"),
        (np.ones((0, 2, 2)), [], {}, "no measurements"),
        (np.ones((2, 6)), [1, 1], {}, "pass shape="),
        (np.ones((2, 6)), [1, 1], {"shape": (4, -1)}, "do not make the shape"),
        (np.ones((2, 2, 3)), [1, 1], {"psd": True}, "square"),
        (([0, 5], [0, 1]), [1, 1], {"shape": (3, 3)}, "row index is outside"),
        (([0, 10**7], [0, 10**7]), [1, 1], {}, "MatrixCompleter"),
        (LinearOperator((2, 4), lambda x: x[:2]), [1, 1], {}, "rmatvec"),
        (np.ones((2, 2, 2)), [1, 1], {"init_scale": 0, "stop": 1.0}, "positive number for init_scale"),
    ],
)
def test_bad_measurements_are_refused_by_name(A, y, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        MatrixSensor(**arguments).fit(A, y)
