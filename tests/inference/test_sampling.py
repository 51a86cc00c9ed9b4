"""The sampling structure: what is detected, what is left alone, and the folds that follow."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.signal import lfilter
from sklearn.model_selection import KFold, TimeSeriesSplit

from tacitfit._estimators.sparse.sampling import sampling_of_design, sampling_of_table, table_of
from tacitfit._families import family_named
from tacitfit._features.as_design import as_design
from tacitfit._flow.folds import make_splits
from tacitfit._threads import worker_threads

DAYS = pd.date_range("2020-01-01", periods=300)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def decided(X, y, family="gaussian", cv=5, groups=None, times=None, kept=(), weights=None):
    response = family_named(family).response(np.asarray(y), np.ones(len(y)) if weights is None else weights)
    sampling = sampling_of_table(
        table := table_of(X, len(y)), response, cv=cv, groups=groups, times=times, kept=kept
    )
    numbers = X.select_dtypes("number").to_numpy(float) if isinstance(X, pd.DataFrame) else X
    with worker_threads(1) as workers:
        return sampling_of_design(sampling, table, as_design(numbers, workers), response)


def is_independent(sampling):
    return sampling.description == "independent rows"


def is_partition(codes, labels):
    return codes is not None and (pd.factorize(codes)[0] == pd.factorize(np.asarray(labels))[0]).all()


def autoregressive(random, shape, memory):
    return lfilter([1], [1, -memory], random.normal(size=shape), axis=0)


def visits(random, subjects=60, each=5):
    subject = random.permutation(np.repeat(np.arange(subjects), each))
    X = random.normal(size=(subjects, 8))[subject] + 0.3 * random.normal(size=(len(subject), 8))
    y = random.normal(size=subjects)[subject] + 0.3 * random.normal(size=len(subject))
    return pd.DataFrame(X).add_prefix("m"), y, subject


@pytest.mark.parametrize(
    ("name", "form", "is_dropped"),
    [
        ("patient_id", "P{}".format, True),
        ("Subject", int, True),
        ("customerID", float, True),
        ("who", "x{}".format, True),
        ("code", int, False),
    ],
)
def test_a_repeating_id_makes_groups(random, name, form, is_dropped):
    X, y, subject = visits(random)
    sampling = decided(X.assign(**{name: [form(each) for each in subject]}), y)
    assert is_partition(sampling.groups, subject)
    assert sampling.id_column == (name if is_dropped else None)
    assert repr(name) in sampling.note
    assert "60 groups" in sampling.note


def test_an_id_may_be_in_the_index_or_have_few_values_or_blanks(random):
    X, y, subject = visits(random)
    assert is_partition(decided(X.set_axis(pd.Index(subject, name="patient")), y).groups, subject)
    blank = decided(X.assign(patient=np.where(subject < 2, np.nan, subject)), y)
    assert len(np.unique(blank.groups)) == 58 + 10
    X, y, subject = visits(random, 8, 30)
    assert is_partition(decided(X.assign(mouse=subject), y).groups, subject)


def test_of_two_ids_the_one_that_shares_the_outcome_is_taken(random):
    X, y, subject = visits(random)
    assert (
        decided(X.assign(nurse_id=random.integers(20, size=300), patient=subject), y).id_column == "patient"
    )


@pytest.mark.parametrize(("name", "levels"), [("state", 50), ("c", 400), ("store_id", 5)])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_category_with_effects_is_a_predictor(random, name, levels, is_sorted):
    level = random.integers(levels, size=2000)
    level = np.sort(level) if is_sorted else level
    X = pd.DataFrame(random.normal(size=(2000, 5)) + 0.7 * random.normal(size=(levels, 5))[level])
    y = X[0] + 3 * random.normal(size=levels)[level] + random.normal(size=2000)
    assert is_independent(decided(X.assign(**{name: [f"L{each}" for each in level]}), y))


def test_words_with_many_rows_each_are_levels_though_the_other_columns_tell_them_apart(random):
    X, y, subject = visits(random, 20, 30)
    assert is_independent(decided(X.assign(city=np.array([*"abcdefghijklmnopqrst"])[subject]), y))
    assert is_partition(decided(X.assign(who=[f"a{each}" for each in subject]), y).groups, subject)


def test_a_whole_measurement_that_goes_with_the_other_columns_is_no_id(random):
    age = random.integers(20, 80, 400)
    X = pd.DataFrame(age[:, None] + random.normal(0, 3, (400, 5))).assign(age=age)
    assert is_independent(decided(X, age + random.normal(size=400)))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame, np.float32])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_copies_of_a_row_are_a_group(random, form, noise):
    row = random.integers(100, size=200)
    X, y = random.normal(size=(100, 300))[row], random.normal(size=100)[row] + noise * random.normal(size=200)
    assert is_partition(decided(form(X), y).groups, row)


def test_copies_among_few_values_show_in_the_outcome_or_in_their_counts(random):
    X, y = random.integers(2, size=(200, 4)).astype(float), random.normal(size=200)
    row = np.r_[:200, :60]
    assert is_partition(decided(X[row], y[row]).groups, row)
    twice = decided(np.tile(X, (2, 1)), np.tile(y > 0, 2), "binomial")
    assert (np.bincount(twice.groups) == 2).all()


@pytest.mark.parametrize(("columns", "correlation"), [(1, 0), (4, 0), (12, 0), (10, 0.8)])
def test_repeats_by_chance_are_left_alone(random, columns, correlation):
    X = (autoregressive(random, (columns, 1000), correlation).T > 0).astype(float)
    y = X[:, 0] + random.normal(size=1000)
    assert is_independent(decided(X, y))
    assert is_independent(decided(X, y.round()))
    assert is_independent(decided(X, y > 0, "binomial"))


def test_a_few_copies_or_copies_without_weight_change_nothing(random):
    X, y = random.normal(size=(200, 5)), random.normal(size=200)
    row = np.r_[:200, :4]
    assert is_independent(decided(X[row], y[row]))
    assert is_independent(decided(np.tile(X, (2, 1)), np.tile(y, 2), weights=np.repeat([1.0, 0.0], 200)))


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.strftime("%Y-%m-%d"),
        DAYS.date,
        DAYS.to_period("D"),
        DAYS.tz_localize("UTC"),
        DAYS.strftime("%d/%m/%Y"),
    ],
)
@pytest.mark.parametrize("is_index", [False, True])
def test_dates_order_a_series_whatever_the_order_of_its_rows(random, dates, is_index):
    X, y = pd.DataFrame(random.normal(size=(300, 5))), autoregressive(random, 300, 0.5)
    X, order = X.set_axis(dates) if is_index else X.assign(day=dates), random.permutation(300)
    assert is_partition(np.argsort(decided(X.iloc[order], y[order]).times), np.argsort(order))


def test_dates_alone_do_not_make_a_series(random):
    X = pd.DataFrame(autoregressive(random, (300, 5), 0.9)).assign(day=DAYS)
    assert is_independent(decided(X, X[0] + random.normal(size=300)))
    # Those who enter late are followed for less long, which says nothing of their risk.
    time, end = random.exponential(200, 300), np.linspace(300, 1, 300)
    assert is_independent(decided(X, np.c_[np.minimum(time, end), time < end], "cox"))


@pytest.mark.parametrize(("columns", "memory"), [(3, 1), (30, 1), (1000, 1), (30, 0.7)])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_undated_rows_are_a_series_if_predictors_and_residuals_are(random, columns, memory, family):
    X, y = (
        autoregressive(random, (400, columns), memory),
        autoregressive(random, 400, min(memory + 0.1, 0.95)),
    )
    sampling = decided(X, y if family == "gaussian" else y > np.median(y), family)
    assert (sampling.in_time.times == np.arange(400)).all()
    assert sampling.description == ("rows in time order" if memory == 1 else "rows in 20 groups")


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_walk_under_noise_is_seen_though_other_walks_can_fit_it(is_dated):
    for random in map(np.random.default_rng, range(10)):
        X, y = pd.DataFrame(autoregressive(random, (300, 30), 1)), autoregressive(random, 300, 1)
        assert decided(X.set_axis(DAYS) if is_dated else X, y + 5 * random.normal(size=300)).times is not None


def test_the_outcome_of_the_day_before_leaves_independent_errors(random):
    y = autoregressive(random, 301, 0.95)
    X = pd.DataFrame(random.normal(size=(300, 5)), DAYS)
    assert is_independent(decided(X.assign(before=y[:-1]), y[1:]))


def test_a_number_named_like_a_time_orders_a_panel_but_not_a_survey(random):
    year, country = np.divmod(np.arange(300), 10)
    X = pd.DataFrame(random.normal(size=(300, 3))).assign(year=1990 + year)
    y = autoregressive(random, (30, 10), 1)[year, country] + autoregressive(random, 30, 1)[year]
    assert is_independent(decided(X, y))
    sampling = decided(X.assign(country=np.array([*"abcdefghij"])[country]), y)
    assert is_partition(sampling.times, year)
    assert is_partition(sampling.series, country)


@pytest.mark.parametrize("is_panel", [False, True])
def test_groups_that_share_a_drift_also_follow_time(random, is_panel):
    X, y, subject = visits(random, 20, 15)
    day = pd.Series(subject).groupby(subject).cumcount().to_numpy() if is_panel else np.arange(300)
    X = X.assign(patient=subject, day=DAYS[day])
    assert decided(X, y).description == "rows in 20 groups"
    sampling = decided(X, y + autoregressive(random, 300, 1)[day])
    assert sampling.description == "rows in time order, in 20 groups"
    assert "later rows from earlier ones of other groups" in sampling.note


def test_one_serial_side_is_not_enough_without_dates(random):
    walks, noise = autoregressive(random, (300, 10), 1), random.normal(size=(300, 10))
    assert is_independent(decided(walks, walks[:, 0] + noise[:, 0]))
    assert is_independent(decided(noise, walks[:, 0]))


@pytest.mark.parametrize("key", ["y", "x", "class", "class in halves", "nearly y"])
def test_sorted_rows_are_not_a_series(random, key):
    X = random.normal(size=(400, 10)) + 2 * random.normal(size=(400, 1))
    y = np.exp(X[:, 0] / 2) + 0.3 * random.normal(size=400)
    y = (y > 1) * 1.0 if "class" in key else y
    keys = {"x": X[:, 0], "class in halves": y + 2 * (np.arange(400) % 2), "nearly y": y + 0.1 * X[:, 1]}
    order = np.argsort(keys.get(key, y), kind="stable")
    assert is_independent(decided(X[order], y[order]))


@pytest.mark.parametrize("is_dated", [False, True])
def test_stacked_series_are_told_apart(random, is_dated):
    walks = autoregressive(random, (100, 4, 6), 1).swapaxes(0, 1).reshape(400, 6)
    X = pd.DataFrame(walks[:, 1:]).assign(store=np.repeat(list("abcd"), 100))
    sampling = decided(X.assign(day=np.tile(DAYS[:100], 4)) if is_dated else X, walks[:, 0])
    assert is_partition(sampling.series, X.store)
    assert is_partition(sampling.times, np.tile(np.arange(100), 4))


def test_the_arguments_overrule_the_data(random):
    X, y, subject = visits(random)
    X = X.assign(patient=subject)
    for how in ({"cv": "shuffled"}, {"cv": KFold(3)}, {"groups": np.arange(300)}):
        sampling = decided(X, y, **how)
        assert (sampling.description, sampling.note, sampling.id_column) == ("independent rows", None, None)
    assert decided(X, y, groups=subject).id_column == "patient"
    assert decided(X, y, kept=["patient"]).id_column is None
    assert (decided(X, y, cv=TimeSeriesSplit()).times == np.arange(300)).all()
    assert (decided(X, y, times=DAYS[::-1].strftime("%Y-%m-%d")).times == np.arange(300)[::-1]).all()
    with pytest.raises(ValueError, match=r"times must be numbers or dates.*'soon'"):
        decided(X, y, times=["2020-01-01", "soon"] * 150)


def splits(cv=5, rows=60, **structure):
    return make_splits(cv, np.zeros(rows), np.ones(rows), strata=None, random_state=0, **structure)


def test_folds_in_time_train_on_the_past_and_keep_moments_and_groups_whole(random):
    times = random.permutation(np.arange(60) // 2)
    assert len(folds := splits(groups=None, times=times)) == 5
    assert all(times[train].max() < times[held].min() for train, held in folds)
    for groups in (times // 4, np.arange(60) % 6):
        assert len(folds := splits(groups=groups, times=times)) == 5
        assert all(times[train].max() < times[held].min() for train, held in folds)
        assert not any(np.isin(groups[held], groups[train]).any() for train, held in folds)


def test_shuffled_and_groups_of_one_are_the_plain_folds():
    plain = [held.tolist() for _, held in splits(groups=None)]
    assert [held.tolist() for _, held in splits("shuffled", groups=None)] == plain
    assert [held.tolist() for _, held in splits(groups=np.arange(60))] == plain
    assert len(splits(groups=np.arange(60) % 3)) == 3
    with pytest.raises(ValueError, match="cv must be"):
        splits("time", groups=None)
