"""The engine follows the flow: checked against plain descent, an ODE solver, and unpenalized fits."""

import numpy as np
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, sparse_path
from tacitfit._families import family_named
from tacitfit._families.family import Response
from tacitfit._features.as_design import as_design
from tacitfit._sparse.path.layout import Layout
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.columns import Columns, _combine_dense
from tacitfit._sparse.tuning.exact_path import exact_path
from tacitfit._threads import Workers
from tacitfit.datasets import make_sparse_problem
from tacitfit.descent import sparse_descent

FOR_EVER = {"depth": 2, "init_scale": 1e-3, "stop": 1e7, "average": 0}


def gap(path, reference):
    return np.abs(path.coefs - reference).max()


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("shape", [(40, 120), (80, 15)])
@pytest.mark.parametrize(("depth", "alpha", "end"), [(2, 0.01, 5), (3, 0.05, 15), (5, 0.25, 12)])
def test_the_path_is_that_of_plain_descent(depth, alpha, end, shape, positive):
    X, y, _ = make_sparse_problem(*shape, 3, noise=0.2, weights=[1, 0.7, 0.5], signed=not positive)
    plain = sparse_descent(
        X, y, depth=depth, alpha=alpha, step=end / 40_000, n_iter=40_000, positive=positive
    )
    options = {"depth": depth, "init_scale": alpha**depth, "times": plain.times, "positive": positive}
    path = sparse_path(X, y, **options)
    assert np.abs(plain.coefs[-1]).max() > 0.8
    assert gap(path, plain.coefs) < 0.01
    assert_allclose(path.train_loss, plain.train_loss, rtol=0.02)


@pytest.mark.parametrize(("depth", "alpha", "end"), [(2, 0.01, 5), (3, 0.05, 15), (5, 0.25, 12)])
def test_the_gap_shrinks_as_the_grid_is_refined(depth, alpha, end):
    X, y, _ = make_sparse_problem(30, 50, 3, noise=0.2, weights=[1, 0.7, 0.5])
    plain = sparse_descent(X, y, depth=depth, alpha=alpha, step=end / 200_000, n_iter=200_000, record=12)
    options = {"depth": depth, "init_scale": alpha**depth, "times": plain.times}
    coarse, medium, fine = (
        gap(sparse_path(X, y, rtol=each, **options), plain.coefs) for each in (0.1, 1e-2, 1e-4)
    )
    assert coarse > medium > 2 * fine
    assert fine < 1e-3


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_the_path_holds_at_any_scale(size):
    X, y, _ = make_sparse_problem(40, 60, 3)
    times = np.linspace(0, 30, 20)
    scaled = sparse_path(sp.csr_array(X * size), y * size, init_scale=1e-4, times=times / size**2)
    assert gap(scaled, sparse_path(X, y, init_scale=1e-4, times=times).coefs) < 0.01


def test_a_target_of_zero_stays_at_zero():
    assert not sparse_path(np.eye(3), np.zeros(3), times=[0, 1, 2]).coefs.any()


def cox_residual(predictor, target):
    times, events = target
    risks = (times >= times[:, None]) * np.exp(predictor[0])
    return (events - events @ (risks / risks.sum(axis=1, keepdims=True)))[None]


def family(name, X, random):
    """The response's kind and target, and minus the derivative of a row's loss by its predictor."""
    signal = X[:, :3] @ [1.0, -0.7, 0.5]
    if name == "huber":
        target = (signal + random.standard_t(2, len(X)))[None]
        return "huber", target, lambda predictor: np.clip(target - predictor, -1.345, 1.345)
    if name == "poisson":
        target = random.poisson(np.exp(signal))[None] * 1.0
        return "poisson", target, lambda predictor: target - np.exp(predictor)
    if name == "binomial":
        target = random.binomial(1, expit(2 * signal))[None] * 1.0
        return "binomial", target, lambda predictor: target - expit(predictor)
    if name == "cox":
        target = np.array([random.exponential(np.exp(-signal)).round(1), random.random(len(X)) < 0.8])
        return "cox", target, lambda predictor: cox_residual(predictor, target)
    if name == "multinomial":
        target = np.eye(3)[:, np.argmax(2 * X[:, :3] + random.gumbel(size=(len(X), 3)), axis=1)]
        return "multinomial", target, lambda predictor: target - softmax(predictor, axis=0)
    target = np.array([signal, X[:, 1]][: 1 + (name == "targets")]) + 0.3 * random.normal(size=len(X))
    return "gaussian", target, lambda predictor: target - predictor


def engine_path(X, kind, target, labels, depth, start, times):
    offset = np.zeros((1 if kind == "cox" else len(target), len(X)))
    response, layout = (
        family_named(kind).response(target.T, np.ones(len(X)))
        if kind == "cox"
        else Response(family_named(kind), target, np.ones(len(X)), offset, False),
        Layout.of(X.shape[1], labels),
    )
    problem = SparseProblem(as_design(X, Workers()), response, layout, [], standardize=False, positive=False)
    return exact_path(problem, depth, start, times, rtol=1e-4)


@pytest.mark.parametrize("name", ["huber", "poisson", "binomial", "cox"])
def test_each_loss_follows_plain_descent(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 60))
    kind, target, residual = family(name, X, random)
    u, v, step, points = np.full(60, 0.1), np.full(60, 0.1), 5e-4, []
    for iteration in range(20_001):
        if iteration % 1000 == 0:
            points.append(u**3 - v**3)
        pull = 2 * residual((X @ (u**3 - v**3))[None])[0] @ X / len(X)
        u, v = u + step * 3 * u**2 * pull, v - step * 3 * v**2 * pull
    assert np.abs(points).max() > 0.5
    assert gap(engine_path(X, kind, target, None, 3, 1e-3, 1000 * step * np.arange(21)), points) < 0.01


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("gaussian", np.repeat(np.arange(10), [1, 2, 3, 4, 5] * 2)),
        ("binomial", np.arange(30) // 3),
        ("targets", np.arange(30)),
        ("multinomial", np.arange(30)),
    ],
)
def test_groups_and_shared_supports_follow_the_ode(name, labels):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 30))
    kind, target, residual = family(name, X, random)
    start, times = 1e-4, np.linspace(0, 60, 20)

    def weights(dual):
        dual = dual.reshape(len(target), -1)
        length = np.sqrt(np.bincount(labels, (dual**2).sum(axis=0)))[labels] + 1e-300
        radius = np.minimum(length / np.sqrt(len(target) * np.bincount(labels)[labels]), 0.999)
        return start * ((1 - radius) ** -3 - (1 + radius) ** -3) * dual / length

    def slope(_, dual):
        return 6 * start ** (1 / 3) * (residual(weights(dual) @ X.T) @ X / len(X)).ravel()

    solved = solve_ivp(slope, (0, 60), np.zeros(30 * len(target)), "LSODA", times, rtol=1e-9, atol=1e-11)
    expected = np.squeeze([weights(dual) for dual in solved.y.T])
    assert np.abs(expected).max() > 0.5
    assert gap(engine_path(X, kind, target, labels, 3, start, times), expected) < 0.01


def test_the_large_start_is_plain_gradient_flow():
    X, y, _ = make_sparse_problem(30, 50, 20, entries="normal")
    options = {"init_scale": np.inf, "average": 0, "standardize": False, "fit_intercept": False}
    exact = (np.eye(50) - expm(-2 * X.T @ X / 30 * 0.5)) @ np.linalg.pinv(X) @ y
    early, late = (SparseRegressor(stop=time, **options).fit(X, y).coef_ for time in (0.5, 1e6))
    assert np.linalg.norm(early - exact) < 0.1 * np.linalg.norm(exact)  # its steps are coarse
    assert_allclose(late, np.linalg.pinv(X) @ y, atol=1e-6)


ILL_CONDITIONED = {
    "smooth": lambda X: X.cumsum(axis=1).cumsum(axis=1) / 100,
    "uneven": lambda X: X * np.geomspace(1, 1e-4, X.shape[1]),
}


@pytest.mark.parametrize("time", [0.1, 10, 1e3, 1e5])
@pytest.mark.parametrize("kind", ILL_CONDITIONED)
def test_the_large_start_keeps_up_with_the_flow_on_an_ill_conditioned_table(kind, time):
    random = np.random.default_rng(0)
    X = ILL_CONDITIONED[kind](random.normal(size=(100, 200)))
    y = X[:, :5].sum(axis=1) + random.normal(size=100)
    left, values, right = np.linalg.svd(X, full_matrices=False)
    exact = (y @ left * -np.expm1(-2 * values**2 * time / 100) / values) @ right
    model = SparseRegressor(init_scale=np.inf, stop=time, average=0, standardize=False, fit_intercept=False)
    assert np.linalg.norm(model.fit(X, y).coef_ - exact) < 0.2 * np.linalg.norm(exact)


@pytest.fixture
def tall():
    random = np.random.default_rng(0)
    return random.normal(size=(300, 5)) * [1, 1, 1, 10, 0.1] + [0, 0, 0, 50, 1], random


@pytest.mark.parametrize("start", [1e-3, np.inf])
def test_a_long_time_gives_weighted_least_squares(tall, start):
    X, random = tall
    y, weights = X[:, 0] + random.normal(size=300), random.random(300)
    model = SparseRegressor(**FOR_EVER | {"init_scale": start}, keep=[3]).fit(X, y, sample_weight=weights)
    expected = sm.WLS(y, sm.add_constant(X), weights).fit().params
    assert_allclose([model.intercept_, *model.coef_], expected, atol=1e-5)


def test_a_long_time_gives_the_poisson_fit(tall):
    X, random = tall
    offset = random.normal(size=300)
    y = random.poisson(np.exp(0.5 * X[:, 0] + offset))
    model = SparseRegressor(family="poisson", **FOR_EVER).fit(X, y, offset=offset)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset).fit()
    assert_allclose([model.intercept_, *model.coef_], expected.params, atol=1e-5)
    assert_allclose(model.predict(X, offset=offset), expected.fittedvalues, rtol=1e-5)
    assert model.path_.train_loss[-1] == pytest.approx(expected.deviance / 300)


def test_a_long_time_gives_the_huber_fit(tall):
    X, random = tall
    y = X[:, 0] + random.standard_t(2, 300)
    model = SparseRegressor(family="huber", **FOR_EVER).fit(X, y)
    scale = model._facts["threshold"][0] / 1.345
    expected = sm.RLM(y, sm.add_constant(X)).fit(scale_est=lambda *_: scale, conv="coefs", tol=1e-10)
    assert_allclose([model.intercept_, *model.coef_], expected.params, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_long_time_gives_the_logistic_fit(tall, classes):
    X, random = tall
    y = np.argmax(X[:, :classes] + random.gumbel(size=(300, classes)), axis=1)
    expected = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10).fit(X, y)
    assert_allclose(
        SparseClassifier(**FOR_EVER).fit(X, y).predict_proba(X), expected.predict_proba(X), atol=1e-5
    )


def test_a_long_time_gives_the_cox_fit_with_ties(tall):
    X, random = tall
    times, events = np.ceil(5 * random.exponential(np.exp(-X[:, 0]))), random.random(300) < 0.7
    model = SparseCox(**FOR_EVER).fit(X, np.column_stack([times, events]))
    expected = sm.PHReg(times, X, events, ties="breslow").fit()
    assert_allclose(model.coef_, expected.params, atol=1e-5)
    risk = np.exp(X @ expected.params)
    hazard = np.cumsum([events[times == t].sum() / risk[times >= t].sum() for t in (1, 2, 3)])
    survival = model.predict_survival(X, [0.5, 1, 2.5, 3])
    assert_allclose(survival, np.exp(-np.outer(risk, [0, *hazard])), atol=1e-5)


def test_a_long_time_gives_non_negative_least_squares(tall):
    X, random = tall
    X, y = X[:, :3], X[:, 0] - X[:, 1] + 0.2 * X[:, 2] + random.normal(size=300)
    expected = minimize(lambda w: np.var(y - X @ w), np.zeros(3), bounds=[(0, None)] * 3, tol=1e-14).x
    assert_allclose(SparseRegressor(positive=True, **FOR_EVER).fit(X, y).coef_, expected, atol=1e-5)


def test_an_empty_working_set_reads_nothing_past_its_end():
    before_nans, predictor = np.full((1, 50), np.nan)[:0], np.ones((1, 50))
    _combine_dense(Columns.of(before_nans), np.empty(0), predictor)
    assert not predictor.any()
