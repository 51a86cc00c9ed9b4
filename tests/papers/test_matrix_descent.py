from functools import reduce

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import approx_fprime
from scipy.sparse.linalg import aslinearoperator

from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent

MODELS = {
    "U U^T": (True, [(4, 3)]),
    "deep psd": (True, [(4, 3), (3, 3)]),
    "U V^T": (False, [(4, 3), (3, 4)]),
    "deep": (False, [(4, 3), (3, 2), (2, 4)]),
}


class Model:
    """The loss as a function of all the factors' entries, with no use of the package."""

    def __init__(self, psd, shapes):
        rng = np.random.default_rng(0)
        self.psd, self.shapes = psd, shapes
        self.A, self.y = rng.standard_normal((7, 4, 4)), rng.standard_normal(7)
        self.start = rng.standard_normal(sum(map(np.prod, shapes))) / 2
        self.gradient = approx_fprime(self.start, self.loss)

    def factors(self, flat):
        parts = np.split(flat, np.cumsum([np.prod(shape) for shape in self.shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def matrix(self, flat):
        product = reduce(np.matmul, self.factors(flat))
        return product @ product.T if self.psd else product

    def loss(self, flat):
        return np.sum((np.tensordot(self.A, self.matrix(flat)) - self.y) ** 2)

    def one_step(self, **options):
        depth = len(self.shapes) * (2 if self.psd else 1)
        start = self.factors(self.start)
        return matrix_descent(self.A, self.y, psd=self.psd, depth=depth, start=start, n_iter=1, **options)


@pytest.fixture(params=MODELS)
def model(request):
    return Model(*MODELS[request.param])


def test_a_step_follows_the_numerical_gradient(model):
    path = model.one_step(step=1e-3)
    moved = model.start - 1e-3 * model.gradient
    np.testing.assert_allclose(path.coefs, [model.matrix(model.start), model.matrix(moved)], atol=1e-6)
    np.testing.assert_allclose(path.train_loss, [model.loss(model.start), model.loss(moved)], rtol=1e-5)


@pytest.mark.parametrize("cap", [1e-4, 0.1])
def test_line_search_finds_the_best_step_under_the_cap(model, cap):
    grid = np.linspace(0, cap, 1001)
    losses = [model.loss(model.start - step * model.gradient) for step in grid]
    path = model.one_step(step=cap, line_search=True)
    assert path.times[-1] == pytest.approx(grid[np.argmin(losses)], abs=cap / 1000)
    assert path.train_loss[-1] <= min(losses) * (1 + 1e-6)


def test_commuting_measurements_follow_the_closed_form():
    A, y, _ = make_sensing_problem((6, 6), 2, 3, commuting=True)
    path = matrix_descent(A, y, psd=True, start=[0.1 * np.eye(6)], step=1e-3, n_iter=3000, record=3001)
    residuals = np.tensordot(path.coefs[:-1], A, axes=[(1, 2), (1, 2)]) - y
    growth = expm(np.tensordot(-4e-3 * residuals.sum(axis=0), A, 1))
    assert path.train_loss[-1] < path.train_loss[0] / 2
    np.testing.assert_allclose(path.at(3), 0.01 * growth @ growth, rtol=0.01)


def test_every_form_of_the_same_measurements_gives_one_path():
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(rng.choice(20, 12, replace=False), 4)
    a, b, y = np.eye(5)[rows], np.eye(4)[columns], rng.standard_normal(12)
    dense = a[:, :, None] * b[:, None, :]
    forms = [dense, (rows, columns), (a, b), aslinearoperator(dense.reshape(12, 20))]
    first, *others = (matrix_descent(A, y, shape=(5, 4), step=0.05, n_iter=500).coefs for A in forms)
    np.testing.assert_allclose(first[-1][rows, columns], y, atol=1e-3)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-9)


def test_width_limits_the_rank_and_alpha_sizes_the_start():
    A, y, _ = make_sensing_problem((8, 8), 4, 30)
    path = matrix_descent(A, y, psd=True, width=2, alpha=0.1, n_iter=50)
    assert np.trace(path.at(0)) == pytest.approx(0.01)
    assert np.linalg.matrix_rank(path.coefs[-1]) == 2


def test_tol_stops_the_run_and_keeps_its_last_point():
    A, y, X = make_sensing_problem((10, 10), 1, 40)
    path = matrix_descent(A, y, psd=True, n_iter=10**6, tol=1e-3, record=3)
    assert len(path.times) == 2
    assert "residual fell below 0.001" in path.stop_reason
    assert 0.9e-3 < np.sqrt(path.train_loss[-1]) / np.linalg.norm(y) < 1e-3
    np.testing.assert_allclose(path.coefs[-1], X, atol=0.01)


def test_line_search_rests_at_a_stationary_point():
    A, y, _ = make_sensing_problem((4, 4), 1, 5)
    path = matrix_descent(A, y, psd=True, start=[np.zeros((4, 2))], line_search=True, n_iter=3)
    assert not path.coefs.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [50.0, 1e300])
def test_divergence_names_the_step(step):
    A, y, _ = make_sensing_problem((6, 6), 2, 20)
    with pytest.raises(FloatingPointError, match=f"step={step:g}".replace("+", r"\+")):
        matrix_descent(A, y, psd=True, step=step)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"psd": True}, "square"),
        ({"width": 0}, "width"),
        ({"tol": -1}, "tol"),
        ({"y": np.full(5, 1j)}, "complex"),
        ({"start": [np.ones((4, 2)), np.ones((2, 3))], "width": 1}, "not both"),
        ({"depth": 1}, "depth"),
        ({"y": np.ones(4)}, "5 measurements"),
        ({"y": np.full(5, np.inf)}, "infinity"),
        ({"start": [np.ones((4, 2))]}, "list of 2"),
        ({"start": [np.ones((4, 2)), np.ones((3, 2))]}, "do not multiply"),
        ({"start": [np.ones((4, 2)), np.full((2, 3), np.nan)]}, "NaN"),
        ({"A": np.ones((5, 3, 3)), "psd": True, "depth": 3}, "even"),
    ],
)
def test_bad_input_is_named(argument, message):
    with pytest.raises(ValueError, match=message):
        matrix_descent(**{"A": np.ones((5, 4, 3)), "y": np.ones(5)} | argument)
