"""Findings and effects where series share a cycle or a trend, or where a column acts late."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tacitfit import SparseClassifier, SparseRegressor, discover, effects
from tacitfit._families import family_named
from tacitfit._features.sampling.timelines import Timeline, steps_of
from tacitfit._inference.courses import Clock

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*serially correlated",
    "ignore:Left out 'day'",
    "ignore:A cycle or a trend",
    "ignore:.*like an id",
)
STEPS = np.arange(730)
DAYS = pd.date_range("2020-01-01", periods=len(STEPS))
WEEKS = 2 * np.sin(2 * np.pi * STEPS / 7)
COURSES = {
    "weeks": WEEKS,
    "weekends": 3.0 * (STEPS % 7 >= 5),
    "tides": 2 * np.sin(2 * np.pi * STEPS / 14.77),
    "weeks and years": WEEKS + 2 * np.sin(2 * np.pi * STEPS / 365.25),
    "quarters": 2 * np.sin(2 * np.pi * STEPS / 91.3),
    "growth": 3 * np.tanh(STEPS / 120 - 3),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def followers(random, course):
    """Only x0 acts, with a weight of 0.5."""
    X = pd.DataFrame(course[:, None] + random.normal(size=(len(course), 20))).add_prefix("x")
    return X, 2 * course + 0.5 * X["x0"] + random.normal(size=len(course))


def clock_of(y):
    return Clock(Timeline(STEPS, None), True, family_named("gaussian").response(y, np.ones(len(y))), y)


def found(X, y, **fit_params):
    return discover(SparseRegressor(missing="fill"), X, y, 0.02, **fit_params)


@pytest.mark.parametrize("course", COURSES)
def test_columns_that_only_follow_the_course_of_the_target_are_not_found(random, course):
    X, y = followers(random, COURSES[course])
    table = found(X.assign(day=DAYS), y)
    assert table["columns"].tolist() == [["x0"]]
    assert table["effect"][0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("course", ["weeks", "growth"])
def test_a_course_needs_no_dates_and_can_be_overruled(random, course):
    X, y = followers(random, COURSES[course])
    with pytest.warns(UserWarning, match="A cycle or a trend in time absorbs"):
        table = found(X, y)
    assert table["lead"].tolist() == ["x0"]
    assert len(table.attrs["absorbed"]) > 1
    assert len(discover(SparseRegressor(cv="shuffled"), X, y)) > 2


def test_a_cycle_keeps_its_phase_over_absent_and_shuffled_days(random):
    (X, y), rows = followers(random, WEEKS), random.permutation(len(DAYS))[:400]
    assert found(X.iloc[rows], y[rows], times=DAYS[rows])["lead"].tolist() == ["x0"]


def test_the_weekday_is_found_and_its_followers_are_not(random):
    X, y = followers(random, COURSES["weekends"])
    table = found(X.assign(day=DAYS, weekend=STEPS % 7 >= 5), y)
    assert sorted(table["lead"]) == ["weekend", "x0"]


def test_time_itself_and_a_step_are_not_absorbed_by_the_trend(random):
    X = pd.DataFrame({"age": STEPS / 300, "policy": STEPS > 400, "other": random.normal(size=len(STEPS))})
    table = found(X, X["age"] + 2 * X["policy"] + random.normal(size=len(STEPS)), times=DAYS)
    assert sorted(table["lead"]) == ["age", "policy"]


def test_cases_and_controls_listed_in_turn_are_no_cycle(random):
    y = STEPS % 2
    X = random.normal(size=(len(y), 5)) + np.outer(y, np.arange(5) == 1)
    assert discover(SparseClassifier(), X, y, 0.02)["lead"].tolist() == [1]


@pytest.mark.parametrize("key", [["y"], ["x0"], ["batch", "y"]])
def test_a_sorted_table_has_no_trend(random, key):
    X = pd.DataFrame(random.normal(size=(300, 5))).add_prefix("x").assign(batch=random.integers(3, size=300))
    X = X.assign(y=np.exp(X["x0"]) / 2 + X["x1"] + random.normal(size=300)).sort_values(key)
    y = X.pop("y")
    pd.testing.assert_frame_equal(
        found(X, y), discover(SparseRegressor(cv="shuffled"), X, y, 0.02), atol=1e-6
    )


def test_groups_listed_one_after_another_are_no_series(random):
    X, y = followers(random, COURSES["growth"])
    for ids, is_series in (({}, True), ({"patient_id": STEPS // 20}, False)):
        with SparseRegressor()._prepared(X.assign(**ids), y) as prepared:
            assert (Clock.of(prepared) is not None) == is_series


@pytest.mark.parametrize("cycles", [50, 50.25, 50.5, 50.75])
def test_a_cycle_of_any_frequency_takes_one_line(cycles):
    wave = np.sin(2 * np.pi * cycles * STEPS / len(STEPS))
    assert len(clock_of(wave).courses(np.empty((0, len(STEPS)))).cycles) == 4


def test_an_effect_is_that_of_harmonic_regression(random):
    X, y = followers(random, WEEKS)
    harmonics = np.c_[np.sin(2 * np.pi * STEPS / 7), np.cos(2 * np.pi * STEPS / 7)]
    expected = sm.OLS(y, sm.add_constant(np.c_[X, harmonics])).fit().params.iloc[1:4]
    table = effects(SparseRegressor(), X.assign(day=DAYS), y, ["x0", "x1", "x2"])
    assert table["effect"].to_numpy() == pytest.approx(expected, abs=0.01)


def test_noise_and_random_walks_seldom_have_a_cycle(random):
    noise = random.normal(size=(100, len(STEPS)))
    clocks = [clock_of(each) for each in [*noise, *noise.cumsum(axis=1)]]
    assert sum(len(clock.courses(noise[:0]).cycles) > 0 for clock in clocks) <= 1


def test_the_outcomes_own_past_holds_its_trend(random):
    walk = random.normal(size=len(STEPS) + 1).cumsum()
    clock = clock_of(walk[1:])
    assert len(clock.courses(walk[None, :-1]).trend) == 0 < len(clock.courses(WEEKS[None]).trend)


@pytest.mark.parametrize(("lag", "slow"), [(1, True), (7, True), (3, False), (24, False)])
def test_a_column_that_acts_late_is_found_with_its_lag(random, lag, slow):
    X = random.normal(size=(300 + lag, 20))
    X = X.cumsum(axis=0) if slow else X
    y = 0.8 * X[:-lag, 3] + random.normal(size=300)
    X[random.random(X.shape) < 0.02] = np.nan
    table = found(X[lag:], y, times=DAYS[:300])
    assert table.loc[0, ["lead", "lag"]].tolist() == [3, lag]
    assert table["effect"][0] == pytest.approx(0.8, abs=0.15)


def test_a_lag_stays_within_its_series(random):
    X = random.normal(size=(4, 102, 5))
    y = (X[:, :-2, 1] + random.normal(size=(4, 100))).ravel()
    frame = pd.DataFrame(X[:, 2:].reshape(400, 5)).add_prefix("x")
    frame = frame.assign(day=np.tile(DAYS[:100], 4), town=np.repeat([*"abcd"], 100)).sample(
        frac=1, random_state=0
    )
    assert found(frame, y[frame.index])[["lead", "lag"]].to_numpy().tolist() == [["x1", 2]]


@pytest.mark.parametrize(
    ("moments", "steps"),
    [
        (pd.bdate_range("2024-01-04", periods=4), [0, 1, 4, 5]),
        (pd.date_range("2023-01-01", periods=6, freq="MS").delete(4), [0, 1, 2, 3, 5]),
        (pd.period_range("2023", periods=3, freq="Q"), [0, 1, 2]),
        (pd.Index([0.5, 1.0, 1.5, 3.0]), [0, 1, 2, 5]),
        (pd.Index([0, 1, 2, 10**12]), [0, 1, 2, 50]),
    ],
)
def test_times_are_counted_in_their_usual_step(moments, steps):
    assert steps_of(moments).tolist() == steps
