"""Multiple imputation, and Rubin's rules."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import t

from tacitfit import MatrixCompleter, pool


@pytest.fixture(scope="module")
def survey():
    """The whole table, and the same with holes that are likelier where `wage` is high."""
    random = np.random.default_rng(0)
    school, is_member = random.normal(size=1500), random.random(1500) < 0.2
    whole = pd.DataFrame(
        {
            "wage": school + is_member + random.normal(size=1500),
            "school": school,
            "savings": np.exp(school + random.normal(size=1500)),
            "union": np.where(is_member, "yes", "no"),
            "children": pd.array(random.poisson(1, 1500).clip(0, 4), "Int64"),
        }
    )
    is_hidden = random.random(whole.shape) < np.where(whole[["wage"]] > 0, 0.5, 0.2) * [0, 1, 1, 1, 1]
    return whole, whole.mask(is_hidden)


def slopes(table):
    X = np.column_stack([np.ones(len(table)), table["school"], table["union"] == "yes"])
    weights, (squares,) = np.linalg.lstsq(X, table["wage"])[:2]
    return weights[1:], np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(X) - 3))[1:]


def test_pooled_draws_recover_the_slopes_that_one_fill_distorts(survey):
    whole, given = survey
    model, (truth, errors) = MatrixCompleter().fit(given), slopes(whole)
    pooled = pool(*zip(*map(slopes, model.sample(given, 15)), strict=True))
    assert ((pooled["low"] < truth) & (truth < pooled["high"])).all()
    assert (pooled["standard_error"] / errors).between(1.05, 1.8).all()
    assert slopes(model.transform(given))[0][0] > pooled["high"][0]


def test_draws_are_valid_and_keep_each_columns_distribution(survey):
    whole, given = survey
    model = MatrixCompleter().fit(given)
    first, second = model.sample(given, 2)
    pd.testing.assert_frame_equal(first.mask(given.isna()), given)
    pd.testing.assert_frame_equal(model.sample(given, 1)[0], first)
    assert not first.equals(second)
    assert not first.equals(model.sample(given, 1, random_state=1)[0])
    assert first["savings"].min() > 0
    assert set(first["children"]) == set(range(5))
    members = [(each["union"] == "yes")[given["union"].isna()].mean() for each in (first, second)]
    assert 0.17 < np.mean(members) < 0.3  # one fill makes next to none
    assert first["school"].std() == pytest.approx(whole["school"].std(), rel=0.05)


def test_draws_carry_the_uncertainty_of_the_model():
    """With 20 values of 400 known, a column's mean is as uncertain as 20 values leave it."""
    table = np.random.default_rng(0).normal(size=(400, 2))
    table[20:, 0] = np.nan
    table = np.random.default_rng(0).permutation(table)
    means = [each[:, 0].mean() for each in MatrixCompleter().fit(table).sample(table, 60)]
    assert np.std(means) == pytest.approx(np.nanstd(table[:, 0]) / np.sqrt(20), rel=0.35)


@pytest.mark.parametrize("rows", [slice(None), slice(10)], ids=["fitted", "few"])
def test_a_wide_table_is_drawn_with_the_size_of_its_errors(rows):
    random = np.random.default_rng(0)
    truth = random.normal(size=(100, 3)) @ random.normal(size=(3, 80)) + 0.5 * random.normal(size=(100, 80))
    table = np.where(random.random(truth.shape) < 0.3, np.nan, truth)
    draws, holes = np.array(MatrixCompleter().fit(table).sample(table[rows], 20)), np.isnan(table[rows])
    errors = (draws.mean(axis=0) - truth[rows])[holes]
    assert errors.std() < 0.62
    assert np.sqrt(draws.var(axis=0, ddof=1)[holes].mean()) == pytest.approx(errors.std(), rel=0.2)


def test_rows_in_time_order_are_drawn_as_whole_paths():
    truth = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(900, 3)), axis=0)
    table = np.where((np.arange(900)[:, None] + [0, 20, 40]) % 60 < 12, np.nan, truth)
    draws = np.array(MatrixCompleter(ordered=True).fit(table).sample(table, 5))
    within = np.isnan(table[1:]) & np.isnan(table[:-1])
    assert np.diff(draws, axis=1)[:, within].std() == pytest.approx(np.diff(truth, axis=0).std(), rel=0.2)
    assert_array_equal(draws[0][~np.isnan(table)], truth[~np.isnan(table)])


def test_rubins_rules_by_hand():
    result = pool([1.0, 2.0, 3.0], [1.0, 1.0, 1.0]).iloc[0]
    total, freedom = 1 + 4 / 3, 2 * (1 + 3 / 4) ** 2
    assert_allclose(result[["estimate", "standard_error", "df"]], [2, total**0.5, freedom])
    assert_allclose(result[["low", "high"]], t.interval(0.95, freedom, 2, total**0.5))
    assert result["p_value"] == pytest.approx(2 * t.sf(2 / total**0.5, freedom))
    small = pool([1.0, 2.0, 3.0], [1.0, 1.0, 1.0], df=10)["df"][0]
    assert small == pytest.approx(1 / (1 / freedom + 1 / (11 / 13 * 10 * 3 / 7)))


def test_tables_that_agree_give_the_plain_interval_by_name():
    result = pool([pd.Series({"a": 1.0, "b": 5.0})] * 2, [pd.Series({"b": 2.0, "a": 1.0})] * 2)
    assert_allclose(
        result.loc["b", ["low", "high", "missing_information"]], [5 - 3.92, 5 + 3.92, 0], atol=1e-3
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: pool([1.0], [1.0]), "at least 2"),
        (lambda: pool([1, 2], [1, 1, 1]), "different shapes"),
        (lambda: pool([1, np.nan], [1, 1]), "missing"),
        (lambda: pool([1, 2], [1, -1]), "negative"),
        (lambda: MatrixCompleter(psd=True).fit(np.eye(3)).sample(np.eye(3)), "psd"),
        (lambda: MatrixCompleter().fit(np.eye(3)).sample(np.eye(3), 0), "n must"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
