"""Findings in time series and panels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, discover

pytestmark = pytest.mark.filterwarnings("ignore:.*serially correlated", "ignore:Left out 'day'")
DAYS = pd.date_range("2020-01-01", periods=300)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def series(random, shape, memory=1):
    return lfilter([1], [1, -memory], random.normal(size=shape), axis=0)


def table(X, **more):
    return pd.DataFrame(X).add_prefix("x").assign(**more)


def sets(X, y, estimator=None, **fit_params):
    estimator = estimator or SparseRegressor(missing="fill")
    return sorted(discover(estimator, X, y, 0.02, **fit_params)["columns"])


@pytest.mark.parametrize(
    "shared",
    [0, np.arange(300) / 2, 3 * np.sin(np.arange(300) * 2 * np.pi / 7)],
    ids=["none", "drift", "season"],
)
def test_unrelated_walks_seldom_give_a_finding(shared):
    counts = []
    for random in map(np.random.default_rng, range(5)):
        walks = series(random, (300, 6)) + np.reshape(shared, (-1, 1))
        counts.append(len(sets(table(walks[:, 1:], day=DAYS), walks[:, 0])))
    assert sum(counts) <= 1


def test_a_lagged_effect_is_found_with_the_weight_of_generalized_least_squares(random):
    X, order = series(random, (301, 10)), random.permutation(300)
    y = 0.8 * X[:-1, 0] + series(random, 300, 0.8)
    frame = table(X[1:], late=X[:-1, 0])
    found = discover(SparseRegressor(), frame.iloc[order], y[order], 0.02, times=DAYS[order])
    assert found["columns"].tolist() == [["late"]]
    expected = sm.GLSAR(y, sm.add_constant(frame["late"]), rho=1).iterative_fit(20).params["late"]
    assert found["effect"][0] == pytest.approx(expected, abs=0.03)
    assert len(sets(frame, series(random, 300), SparseRegressor(cv="shuffled"))) > 2


def test_a_series_of_short_memory_needs_no_dates(random):
    X = series(random, (300, 20), 0.8)
    assert sets(X, 0.4 * X[:, 0] + series(random, 300, 0.8)) == [[0]]


@pytest.mark.parametrize(
    "family", ["poisson", "huber", "classes", "three classes", "survival", "two targets"]
)
def test_every_family_is_prewhitened(random, family):
    X, drift = np.c_[random.normal(size=300), series(random, (300, 10))], series(random, 300)
    signal = X[:, 0] + drift / drift.std()
    estimator, y = {
        "poisson": (SparseRegressor(family="poisson"), random.poisson(np.exp(2 + signal / 2))),
        "huber": (SparseRegressor(family="huber"), signal + random.standard_t(2, 300)),
        "classes": (SparseClassifier(), signal > np.median(signal)),
        "three classes": (SparseClassifier(), pd.qcut(signal + random.normal(size=300) / 2, 3, labels=False)),
        "survival": (SparseCox(), np.c_[random.exponential(np.exp(-signal)), np.ones(300)]),
        "two targets": (SparseRegressor(), np.c_[signal, drift + random.normal(size=300)]),
    }[family]
    found = discover(estimator, X, y, 0.02, times=DAYS)
    assert found["columns"].tolist() == [[0]]
    if family == "poisson":
        assert found["effect"][0] == pytest.approx(0.5, abs=0.1)


def test_a_column_of_weekdays_is_found_though_seasons_are_adjusted_for(random):
    X = table(series(random, (300, 5)), day=DAYS, weekday=DAYS.day_name())
    assert sets(X, series(random, 300) + 2 * (DAYS.day_of_week >= 5)) == [["weekday"]]


def test_a_kept_trend_is_adjusted_for(random):
    X = table(series(random, (300, 4)), trend=np.linspace(0, 1, 300), day=DAYS)
    assert sets(X, X["x0"] + 30 * X["trend"] + series(random, 300), SparseRegressor(keep=["trend"])) == [
        ["x0"]
    ]


def test_a_curved_effect_is_found_in_a_series(random):
    X = table(random.normal(size=(300, 4)))
    found = sets(X.assign(day=DAYS), X["x0"] ** 2 + series(random, 300) / 2, SparseRegressor(curves=True))
    assert found == [["x0"]]


def test_holes_in_a_series(random):
    X = series(random, (300, 6))
    X[:, 1:3] += X[:, :1]
    y = X[:, 0] + series(random, 300)
    assert sets(table(np.where(random.random(X.shape) < 0.15, np.nan, X), day=DAYS), y) == [["x0"]]


@pytest.mark.parametrize(
    ("stores", "days", "untested"), [(8, 80, "'size'.*each series"), (60, 14, "'x3'.*each time")]
)
def test_a_panel_names_the_columns_that_it_cannot_test(random, stores, days, untested):
    store, day = np.divmod(np.arange(stores * days), days)
    own, shared = series(random, (days, stores, 4))[day, store], series(random, (days, 4))[day]
    X = table(
        np.c_[own[:, :3], shared[:, :3]],
        size=random.normal(size=stores)[store],
        day=DAYS[day],
        store_id=store,
    )
    y = own[:, 0] + own[:, 3] + shared[:, 3] + 5 * random.normal(size=stores)[store]
    with pytest.warns(UserWarning, match="Cannot test .*" + untested):
        assert sets(X, y) == [["x0"]]


def test_times_change_nothing_where_the_errors_are_independent(random):
    X = series(random, (300, 10), 0.9)
    y = X[:, 0] + random.normal(size=300)
    pd.testing.assert_frame_equal(
        discover(SparseRegressor(), X, y, times=DAYS), discover(SparseRegressor(), X, y)
    )
