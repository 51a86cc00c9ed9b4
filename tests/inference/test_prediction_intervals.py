from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import SparseRegressor, datasets, load
from tacitfit._selection.conformal import HeldOutErrors, design_effect

FORMAT_1 = Path(__file__).parents[1] / "saving" / "models" / "regressor-v1.tacit"


@pytest.mark.parametrize("family", ["gaussian", "huber", "poisson", "gamma"])
def test_intervals_cover_new_rows_with_small_and_large_predictions(family):
    X, y, _ = datasets.make_sparse_problem(5000, 30, 3, weights=0.5, entries="normal", family=family)
    offset = np.full(5000, 3.0)
    y = np.random.default_rng(0).poisson(np.exp(offset + X[:, 0])) if family == "poisson" else y
    model = SparseRegressor(family=family).fit(X[:1000], y[:1000], offset=offset[:1000])
    low, high = model.predict_interval(X[1000:], 0.8, offset=offset[1000:])
    is_covered = (low <= y[1000:]) & (y[1000:] <= high)
    assert_allclose(is_covered[np.argsort(high)].reshape(2, -1).mean(axis=1), 0.8, atol=0.04)
    assert (model.predict_interval(X, 0.999, offset=offset)[0].min() == 0) == (family in ("poisson", "gamma"))


def test_each_target_has_the_width_of_its_own_noise_and_saving_keeps_it(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 5))
    model = SparseRegressor().fit(X, X[:, :2] + [1, 10] * random.normal(size=(2000, 2)))
    low, high = model.predict_interval(X[:3])
    assert_allclose(high - low, [[2 * 1.645, 20 * 1.645]] * 3, rtol=0.06)
    model.save(tmp_path / "m.tacit")
    assert_array_equal(load(tmp_path / "m.tacit").predict_interval(X[:3]), (low, high))


def test_a_few_errors_give_the_conformal_order_statistic():
    errors = HeldOutErrors.of(-np.arange(1.0, 20)[:, None], np.ones(19))
    assert [errors.half_width(coverage)[0] for coverage in (0.5, 0.9, 0.91)] == [10, 18, 19]
    with pytest.raises(ValueError, match=r"Too few rows .* the most is 0\.95"):
        errors.half_width(0.99)
    with pytest.raises(ValueError, match="coverage must be"):
        errors.half_width(90)


def test_many_errors_are_saved_as_a_few_that_keep_their_quantiles():
    errors = HeldOutErrors.of(np.linspace(0, 1, 100_000)[:, None], np.ones(100_000))
    assert errors.sizes.size <= 1000
    assert_allclose(
        [1 - errors.half_width(1 - tail)[0] for tail in (0.5, 0.1, 0.001)], [0.5, 0.1, 0.001], 0.02
    )


def test_a_format_1_model_says_that_intervals_need_a_new_fit():
    model = load(FORMAT_1)
    X = pd.DataFrame(np.zeros((2, model.n_features_in_)), columns=getattr(model, "feature_names_in_", None))
    with pytest.raises(ValueError, match="need a new fit"):
        model.predict_interval(X)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def covered(model, X, y):
    low, high = model.predict_interval(X)
    return np.asarray((low <= y) & (y <= high))


def width(model, X):
    return np.diff(model.predict_interval(X), axis=0)[0]


@pytest.mark.parametrize("cause", ["prediction", "weak column", "both ends of a column", "rare level"])
def test_each_fifth_is_covered_where_the_noise_is_uneven(random, cause):
    X = random.normal(size=(12_000, 4))
    X[:, 3] = X[:, 3] > 1.5
    mean = X @ [2, 1, 0.5, 2]
    log_noise = {
        "prediction": mean / 4,
        "weak column": X[:, 2] / 2,
        "both ends of a column": np.abs(X[:, 2]),
        "rare level": 1.5 * X[:, 3],
    }[cause]
    y = mean + np.exp(log_noise) * random.normal(size=12_000) / 2
    is_covered = covered(SparseRegressor().fit(X[:2000], y[:2000]), X[2000:], y[2000:])
    fifths = is_covered[np.argsort(log_noise[2000:], kind="stable")].reshape(5, -1).mean(axis=1)
    assert_allclose(fifths, 0.9, atol=0.045)


def test_outliers_do_not_make_the_width_of_even_noise_uneven(random):
    X = random.normal(size=(1000, 10))
    y = X.sum(axis=1) + random.normal(size=1000) * np.where(np.arange(1000) % 100, 1, 100)
    widths = width(SparseRegressor(family="huber").fit(X, y), X)
    assert widths.max() < 1.4 * widths.min()


def test_rows_that_were_predicted_exactly_still_get_a_width(random):
    X = random.normal(size=(600, 1))
    y = 10 * X[:, 0] + (X[:, 0] > 0) * random.normal(size=600)
    widths = width(SparseRegressor(family="huber").fit(X, y), X)
    assert 0.001 < widths.min() / widths.max() < 0.1


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("missing_in_training", [0, 0.2])
def test_rows_are_covered_with_and_without_their_missing_cells(random, as_frame, missing_in_training):
    X = random.normal(size=(5000, 4)) + random.normal(size=(5000, 1))
    y = X @ [3, 3, 3, 0] + random.normal(size=5000)
    train = np.where(random.random((1000, 4)) < [missing_in_training, 0, 0, 0], np.nan, X[:1000])
    wrap = (lambda values: pd.DataFrame(values, columns=list("abcd"))) if as_frame else np.asarray
    model = SparseRegressor(missing="fill").fit(wrap(train), y[:1000])
    for absent in ([], [0], [0, 1, 2]):
        new = np.where(np.isin(np.arange(4), absent), np.nan, X[1000:])
        assert covered(model, wrap(new), y[1000:]).mean() == pytest.approx(0.9, abs=0.05)


def test_the_weak_terms_of_a_dense_model_count_when_missing(random):
    X = random.normal(size=(3000, 120))
    y = X.sum(axis=1) + random.normal(size=3000)
    model = SparseRegressor(missing="fill").fit(X[:1000], y[:1000])
    new = np.where(random.random((2000, 120)) < 0.2, np.nan, X[1000:])
    assert covered(model, new, y[1000:]).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.filterwarnings("ignore:.*unseen or rare")
def test_an_unseen_level_is_covered_as_a_new_draw_and_a_missing_one_as_a_known_level(random):
    shares = []
    for _ in range(40):
        effects, codes = 10 * random.normal(size=3), np.arange(90) % 3
        X = pd.DataFrame({"city": np.array(list("abc"))[codes], "z": random.normal(size=90)})
        y = effects[codes] + random.normal(size=90)
        model = SparseRegressor(missing="fill").fit(X, y)
        unseen = covered(model, X.assign(city="new"), 10 * random.normal(size=90))
        shares.append([unseen.mean(), covered(model, X.assign(city=None), y).mean()])
    unseen, missing = np.mean(shares, axis=0)
    assert 0.84 < unseen < 0.96
    assert missing > 0.9


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_new_groups_are_covered_from_ten_groups_and_five_are_too_few(random):
    shares, groups = [], np.arange(1100) // 10
    for _ in range(60):
        X = random.normal(size=(110, 30))[groups] + 0.3 * random.normal(size=(1100, 30))
        y = X[:, 0] + random.normal(size=110)[groups] + 0.3 * random.normal(size=1100)
        model = SparseRegressor().fit(X[:100], y[:100], groups=groups[:100])
        shares.append(covered(model, X[100:], y[100:]).mean())
    assert 0.88 < np.mean(shares) < 0.95
    with pytest.raises(ValueError, match="Too few rows or groups"):
        SparseRegressor().fit(X[:50], y[:50], groups=groups[:50]).predict_interval(X)


def test_groups_count_by_how_alike_their_errors_are(random):
    groups = np.arange(4000) // 10
    own, shared = random.normal(size=(4000, 1)), random.normal(size=(400, 1))[groups]
    assert design_effect(own, groups) < 1.2
    assert design_effect(own + shared, groups) == pytest.approx(1 + 9 * 0.5, rel=0.1)
    assert design_effect(np.sign(own) * shared, groups) == pytest.approx(10)


def test_a_target_that_was_never_negative_gets_no_negative_bound(random):
    X = random.normal(size=(300, 2))
    y = np.column_stack([np.exp(X[:, 0]), X[:, 0]]) + random.random((300, 2))
    low, high = SparseRegressor().fit(X, y).predict_interval(X)
    assert low[:, 0].min() == 0 <= high[:, 0].min()
    assert low[:, 1].min() < 0


@pytest.mark.parametrize("missing_in_training", [0, 0.2])
def test_a_missing_cell_of_a_curve_with_no_slope_is_covered(random, missing_in_training):
    X = random.uniform(-2, 2, size=(3000, 2))
    y = 3 * X[:, 0] ** 2 + X[:, 1] + random.normal(size=3000) / 2
    train = np.where(random.random((1000, 2)) < [missing_in_training, 0], np.nan, X[:1000])
    model = SparseRegressor(curves=True, missing="fill").fit(train, y[:1000])
    assert covered(model, X[1000:], y[1000:]).mean() == pytest.approx(0.9, abs=0.04)
    assert 0.85 < covered(model, X[1000:] + np.array([np.nan, 0]), y[1000:]).mean() < 0.97


def test_a_model_with_no_columns_has_intervals_on_a_dask_array(random):
    X = pytest.importorskip("dask.array").from_array(random.normal(size=(200, 3)))
    model = SparseRegressor(feature_priority=[0, 0, 0], missing="fill").fit(X, random.normal(size=200))
    assert_allclose(width(model, X), 2 * 1.645, rtol=0.15)
