import _thread
import threading

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from tacitfit.datasets import make_sparse_problem
from tacitfit.descent import sparse_descent


@pytest.fixture(scope="module")
def problem():
    return make_sparse_problem(40, 60, 3, noise=0.1)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("depth", [2, 3, 5])
def test_matches_the_printed_update(problem, depth, positive):
    X, y, _ = problem
    path = sparse_descent(X, y, depth=depth, alpha=0.3, step=0.01, n_iter=300, positive=positive, record=301)
    u, v = np.full(60, 0.3), np.full(60, 0.0 if positive else 0.3)
    for recorded, loss in zip(path.coefs, path.train_loss, strict=True):
        w = u**depth - v**depth
        np.testing.assert_allclose(recorded, w, atol=1e-12)
        assert loss == pytest.approx(np.sum((X @ w - y) ** 2) / 40)
        g = X.T @ (X @ w - y) / 40
        u = u * (1 - 2 * depth * 0.01 * g * u ** (depth - 2))
        v = v * (1 + 2 * depth * 0.01 * g * v ** (depth - 2))


@pytest.mark.parametrize(
    ("depth", "time", "mirror_map"),
    [
        (2, 1.5, lambda s, alpha: 2 * alpha**2 * np.sinh(8 * s)),
        (3, 7.0, lambda s, alpha: (1 / alpha - 6 * s) ** -3 - (1 / alpha + 6 * s) ** -3),
    ],
)
def test_a_tenth_of_the_step_is_ten_times_closer_to_the_flow(problem, depth, time, mirror_map):
    X, y, _ = problem
    alpha = 1e-5 ** (1 / depth)
    flow = solve_ivp(
        lambda t, s: X.T @ (y - X @ mirror_map(s, alpha)) / 40,
        (0, time),
        np.zeros(60),
        rtol=1e-9,
        max_step=0.02,
    )
    exact = mirror_map(flow.y[:, -1], alpha)
    coarse, fine = (
        sparse_descent(X, y, depth=depth, alpha=alpha, step=step, n_iter=round(time / step)).at(time) - exact
        for step in (1e-3, 1e-4)
    )
    assert np.abs(exact).max() > 0.3
    assert np.abs(coarse).max() / np.abs(fine).max() == pytest.approx(10, rel=0.1)


def test_record_thins_the_same_run(problem):
    X, y, _ = problem
    full, thin = (sparse_descent(X, y, alpha=0.1, step=0.02, n_iter=100, record=r) for r in (1000, 5))
    assert len(full.times) == 101
    np.testing.assert_allclose(thin.times, [0, 0.5, 1, 1.5, 2])
    np.testing.assert_array_equal(thin.coefs, full.coefs[::25])


@pytest.mark.parametrize("step", [2.0, 1e200])
def test_divergence_names_the_step(problem, step):
    X, y, _ = problem
    with pytest.raises(FloatingPointError, match=f"step={step:g}".replace("+", r"\+")):
        sparse_descent(X, y, depth=2, alpha=0.5, step=step)


def test_a_vanishing_weight_reaches_zero():
    path = sparse_descent([[1.0]], [-1.0], depth=2, alpha=1.0, n_iter=1600, positive=True, record=1601)
    weights = path.coefs.ravel()
    assert weights[-1] == 0
    assert weights[weights > 0].min() > np.finfo(float).tiny


def test_ctrl_c_stops_an_endless_run(problem):
    X, y, _ = problem
    sparse_descent(X, y, n_iter=1)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sparse_descent(X, y, n_iter=10**12, record=2)


def test_any_array_layout_gives_the_same_path(problem):
    X, y, _ = problem
    odd = np.asfortranarray(X.astype(np.int8))
    odd.flags.writeable = False
    np.testing.assert_array_equal(sparse_descent(odd, list(y)).coefs, sparse_descent(X, y).coefs)


@pytest.mark.parametrize(
    "argument",
    [
        {"depth": 1},
        {"depth": 2.5},
        {"alpha": 0},
        {"step": -1},
        {"step": np.nan},
        {"n_iter": 0},
        {"record": 1},
    ],
)
def test_a_bad_argument_is_named(problem, argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        sparse_descent(*problem[:2], **argument)


def test_bad_data_is_named(problem):
    X, y, _ = problem
    with pytest.raises(ValueError, match="inconsistent"):
        sparse_descent(X, y[1:])
    with pytest.raises(ValueError, match="NaN"):
        sparse_descent(X * np.nan, y)
