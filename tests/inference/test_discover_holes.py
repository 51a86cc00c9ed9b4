"""Findings where cells are missing: what a fill loses must not make a neighbour look real."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import tacitfit
from tacitfit import SparseClassifier, SparseRegressor, discover


@pytest.fixture
def random():
    return np.random.default_rng(0)


def neighbours(random, rows=1500):
    X = random.normal(size=(rows, 8))
    X[:, 1:4] = 0.7 * (X[:, :1] + X[:, 1:4])
    return X


def sets(estimator, X, y):
    return discover(estimator.set_params(missing="fill"), X, y, 0.02)["columns"].tolist()


@pytest.mark.parametrize("pattern", ["anywhere", "most of the real column", "the highest"])
def test_only_the_real_column_is_found_with_the_effect_of_its_observed_rows(random, pattern):
    X = neighbours(random)
    y = 2 * X[:, 0] + random.normal(size=len(X))
    shares = {"anywhere": 0.15, "most of the real column": 0.6 * (np.arange(8) == 0), "the highest": X > 1}
    X[random.random(X.shape) < shares[pattern]] = np.nan
    found = discover(SparseRegressor(missing="fill"), X, y, 0.02)
    assert found["columns"].tolist() == [[0]]
    expected = sm.OLS(y, sm.add_constant(X[:, 0]), missing="drop").fit().params[1]
    assert found["effect"][0] == pytest.approx(expected, abs=0.1)


def test_a_neighbour_with_an_effect_of_its_own_is_found_beside_a_kept_column(random):
    X = neighbours(random)
    y = random.random(len(X)) < expit(3 * X[:, 0] + X[:, 2])
    X = pd.DataFrame(np.where(random.random(X.shape) < 0.25, np.nan, X)).add_prefix("m")
    assert sets(SparseClassifier(keep=["m0"]), X, y) == [["m2"]]


def test_a_complete_near_copy_does_not_replace_a_real_column_with_holes(random):
    X = random.normal(size=(400, 5))
    X[:, 1] = X[:, 0] + 0.25 * X[:, 1]
    y = 2 * X[:, 0] + random.normal(size=400)
    X[:160, 0] = np.nan
    assert sets(SparseRegressor(), X, y) == [[0]]


def test_many_columns_with_holes_keep_their_rows_if_they_are_unrelated(random):
    X = random.normal(size=(400, 20))
    y = X[:, :15].sum(axis=1) + random.normal(size=400)
    X[random.random(X.shape) < 0.2] = np.nan  # only 14 rows have all the real columns
    assert sorted(sets(SparseRegressor(), X, y)) == [[column] for column in range(15)]


def test_the_holes_of_a_category_hide_its_effect_too(random):
    level = random.integers(3, size=800)
    X = pd.DataFrame({"kind": np.array([*"abc"], object)[level], "size": level + random.normal(size=800)})
    X.loc[random.random(800) < 0.3, "kind"] = None
    assert sets(SparseRegressor(), X, 3 * level + random.normal(size=800)) == [["kind"]]


def test_missing_calls_do_not_make_a_linked_variant_real(random, tmp_path):
    bed_reader = pytest.importorskip("bed_reader")
    calls = random.binomial(2, 0.3, (1500, 6)).astype(float)
    calls[:, 1] = np.where(random.random(1500) < 0.9, calls[:, 0], calls[:, 1])
    y = 2 * calls[:, 0] + random.normal(size=1500)
    calls[random.random(1500) < 0.1, 0] = np.nan
    bed_reader.to_bed(tmp_path / "s.bed", calls, {"sid": [*"abcdef"]}, num_threads=1)
    assert sets(SparseRegressor(), tacitfit.read_plink(tmp_path / "s.bed"), y) == [["a"]]
