import _thread
import contextlib

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, sparse_path
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit.datasets import make_sparse_problem

PROBLEMS = {
    "easy": make_sparse_problem(100, 300, 4, noise=0.3, entries="normal")[:2],
    "noisy": make_sparse_problem(100, 300, 8, noise=2, entries="normal", correlation=0.4)[:2],
    "dense": make_sparse_problem(100, 150, 150, entries="normal")[:2],
}
X, Y = PROBLEMS["easy"]
each_problem = pytest.mark.parametrize(("X", "y"), PROBLEMS.values(), ids=PROBLEMS)


@each_problem
@pytest.mark.parametrize("family", ["gaussian", "huber"])
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_do_not_matter(X, y, family, factor):
    scaled = X * factor ** np.random.default_rng(0).integers(-1, 2, X.shape[1])
    expected = SparseRegressor(family=family).fit(X, y).predict(X)
    assert_allclose(
        SparseRegressor(family=family).fit(scaled, y * factor).predict(scaled) / factor, expected, atol=1e-6
    )


@each_problem
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_a_common_unit_does_not_matter_without_standardizing(X, y, factor):
    expected = SparseRegressor(standardize=False).fit(X, y)
    model = SparseRegressor(standardize=False).fit(X * factor, y)
    assert_allclose(model.predict(X * factor), expected.predict(X), atol=1e-6)


@each_problem
@pytest.mark.parametrize("kind", [SparseRegressor, SparseClassifier, SparseCox])
def test_integer_weights_are_repeated_rows(X, y, kind):
    y = {SparseClassifier: y > 0, SparseCox: np.column_stack([np.exp(-y / y.std()), X[:, 0] < 1])}.get(
        kind, y
    )
    weights, folds = np.random.default_rng(0).integers(0, 4, 100), np.arange(100) % 5
    rows = np.repeat(np.arange(100), weights)
    weighted = kind(cv=PredefinedSplit(folds)).fit(X, y, sample_weight=weights)
    repeated = kind(cv=PredefinedSplit(folds[rows])).fit(X[rows], y[rows])
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_weights_from_1000_to_1_are_all_found(seed):
    X, y, truth = make_sparse_problem(200, 1000, 4, weights=[1000, 100, 10, 1], random_state=seed)
    model = SparseRegressor().fit(X, y)
    assert_allclose(model.coef_, truth, atol=0.15)
    assert model.support_.sum() <= 6


def test_no_noise_gives_the_truth():
    X, y, truth = make_sparse_problem(100, 300, 4, noise=0)
    model = SparseRegressor().fit(X, y)
    assert_array_equal(model.support_, truth != 0)
    assert_allclose(model.coef_, truth, atol=1e-4)


@each_problem
def test_constant_columns_get_zero_and_duplicates_share(X, y):
    strongest = np.argmax(np.abs(SparseRegressor().fit(X, y).coef_))
    coef = SparseRegressor().fit(np.column_stack([X, np.full(100, 0.1), X[:, strongest]]), y).coef_
    assert coef[-2] == 0
    assert coef[-1] == pytest.approx(coef[strongest], rel=1e-4) != 0


@pytest.mark.parametrize("family", ["gaussian", "huber", "poisson"])
@pytest.mark.parametrize("level", [0.1, 3e9])
def test_a_constant_target_gives_the_intercept(family, level):
    model = SparseRegressor(family=family).fit(X, np.full(100, level))
    assert not model.support_.any()
    assert_allclose(model.predict(X), level)
    assert "No column was selected" in model.summary()


def test_constant_columns_alone_give_the_intercept():
    assert_allclose(SparseRegressor().fit(np.ones((100, 3)), Y).predict(np.zeros((1, 3))), Y.mean())


def test_pure_noise_gives_the_empty_model():
    draws = (make_sparse_problem(100, 300, 0, entries="normal", random_state=seed) for seed in range(20))
    assert sum(not SparseRegressor().fit(X, y).support_.any() for X, y, _ in draws) >= 16


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.uint8, np.int64, bool, object])
@pytest.mark.parametrize("order", "CF")
def test_any_real_array_works_and_is_left_alone(dtype, order):
    given_X, y = np.array(X > 0, dtype, order=order), (X[:, 0] > 0) + 0.1 * Y
    given_X.flags.writeable = y.flags.writeable = False
    assert_allclose(SparseRegressor().fit(given_X, y).coef_, SparseRegressor().fit(1.0 * (X > 0), y).coef_)


def test_a_sparse_matrix_is_left_alone():
    cells = [1.0, 2.0, 0.0, 4.0], [5, 5, 1, 0], [0, 3, 4]  # a repeat, a stored zero, out of order
    matrix = sp.csc_array(cells, shape=(100, 2))
    SparseRegressor().fit(matrix, Y)
    assert_array_equal(np.array([matrix.data, matrix.indices]), cells[:2])


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(10, 30), st.integers(1, 40)),
    family=st.sampled_from(["gaussian", "huber", "poisson", "binomial", "multinomial", "cox"]),
    options=st.fixed_dictionaries(
        {}, optional={"standardize": st.booleans(), "keep": st.just([0]), "ensemble": st.booleans()}
    ),
    filled=st.sampled_from([0.1, 1]),
)
@example(597, (14, 32), "cox", {}, 0.1).via("an infinite Newton step")
@example(327, (20, 17), "cox", {}, 0.1).via("an infinite Newton step")
@example(525, (29, 15), "binomial", {"keep": [0]}, 1).via("pruning the column that separates the classes")
@example(264, (21, 39), "cox", {"standardize": False, "ensemble": True}, 0.1).via("a run with no direction")
def test_small_awkward_problems_give_finite_models(seed, shape, family, options, filled):
    random = np.random.default_rng(seed)
    X = random.standard_t(2, shape).round(1) * (random.random(shape) < filled)
    ranks = np.argsort(np.argsort(X[:, -1] + random.random() * random.normal(size=len(X))))
    if family == "cox":
        model, y = SparseCox(**options), np.column_stack([ranks // 2, ranks % 3 > 0])
    elif family.endswith("nomial"):
        model, y = SparseClassifier(cv=3, **options), ranks * (2 + (family == "multinomial")) // len(X)
    else:
        model, y = SparseRegressor(family=family, **options), ranks**2 // 20
    path = model.set_params(numeric=True).fit(X, y).path_  # a cell may be -9
    assert np.isfinite([*model.coef_.ravel(), *path.cv_loss]).all()
    assert path.train_loss[path.best_index] <= path.train_loss[0] * (1 + 1e-9)


def spoiled(array, value):
    array = array.copy()
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoiled(X, np.nan)}, "X contains NaN"),
        ({"X": spoiled(X, np.inf)}, "X contains infinity"),
        ({"y": spoiled(Y, np.nan)}, "y contains NaN"),
        ({"y": spoiled(Y, -np.inf)}, "y contains infinity"),
        ({"y": Y[:-1]}, "100 and 99 rows"),
        ({"X": X[:4], "y": Y[:4]}, "Too few rows for the folds"),
        ({"sample_weight": spoiled(np.ones(100), -1)}, "sample_weight is negative in row 3"),
        ({"sample_weight": np.zeros(100)}, "zero in every row"),
        ({"offset": np.zeros(7)}, "offset"),
        ({"groups": np.zeros(7)}, "X and groups"),
        ({"groups": np.zeros(100)}, "Too few groups"),
    ],
)
def test_bad_data_is_named_and_the_last_model_survives(arguments, message):
    model = SparseRegressor().fit(X[:, :50], Y)
    before = model.predict(X[:, :50])
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    assert_array_equal(model.predict(X[:, :50]), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "tweedie"}, "family must be"),
        ({"family": "poisson"}, "negative in row"),
        ({"depth": 1}, "depth must be"),
        ({"init_scale": 0}, "init_scale must be"),
        ({"average": 2}, "average must be"),
        ({"stop": "soon"}, "stop must be"),
        ({"stop": 5.0}, "fixed depth and init_scale"),
        ({"cv": 1}, "at least 2 folds"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "also trains on"),
        ({"cv": [(range(50), range(50, 100))], "stop": "1se"}, "two folds"),
        ({"max_features": 0}, "max_features must be"),
        ({"max_features": 1, "keep": [0, 1]}, "more than max_features"),
        ({"init_scale": np.inf, "positive": True}, "rules out"),
        ({"keep": ["age"]}, "'age'"),
        ({"keep": [300]}, "300"),
        ({"feature_groups": [1, 2]}, "one label for each"),
        ({"feature_groups": [0] * 300, "positive": True}, "one weight to a column"),
        ({"ensemble": True, "depth": 2}, "leave depth and init_scale out"),
        ({"ensemble": True, "stop": 5.0}, "its own time"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("options", [{"depth": 1}, {"init_scale": 0}, {"times": [2, 1]}, {"rtol": 1}])
def test_sparse_path_names_bad_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sparse_path(X, Y, **options)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_stops_the_fit_within_its_round(n_jobs, monkeypatch):
    advance, calls = Lockstep._advance, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 1:
            _thread.interrupt_main()
        return advance(*arguments)

    monkeypatch.setattr(Lockstep, "_advance", interrupted)
    model = SparseRegressor(n_jobs=n_jobs)
    with contextlib.suppress(KeyboardInterrupt):
        model.fit(X, Y)
    assert len(calls) <= 6
    assert not hasattr(model, "n_features_in_")
