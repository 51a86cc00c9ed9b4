import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit, cross_val_predict

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, datasets, evaluate

X, Y, TRUTH = datasets.make_sparse_problem(150, 20, 3, noise=1, entries="normal")
FOLDS = KFold(5, shuffle=True, random_state=0)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_predictions_scores_and_baseline_are_those_of_scikit_learns_loop():
    kept = np.flatnonzero(TRUTH)[:1]
    result = evaluate(SparseRegressor(keep=kept), X, Y)
    expected = cross_val_predict(SparseRegressor(keep=kept), X, Y, cv=FOLDS)
    assert_allclose(result.predictions, expected)
    alone = cross_val_predict(LinearRegression(), X[:, kept], Y, cv=FOLDS)
    for name, measure, sign in [("r2", metrics.r2_score, 1), ("mae", metrics.mean_absolute_error, -1)]:
        row, score, baseline = result.scores.loc[name], measure(Y, expected), measure(Y, alone)
        assert_allclose(
            row[["score", "baseline", "gain"]], [score, baseline, sign * (score - baseline)], 1e-4
        )
        assert row["low"] < score < row["high"]
        assert 0 < row["gain_low"] < row["gain"] < row["gain_high"]
    assert "5 nested folds" in repr(result)


def test_an_interval_is_as_wide_as_the_standard_error_of_rows_or_of_groups_says():
    groups = np.repeat(np.arange(150), 4)
    result = evaluate(SparseRegressor(), X[groups], Y[groups], groups)
    assert (np.ptp(result.folds.reshape(150, 4), axis=1) == 0).all()
    error = np.abs(result.predictions - Y[groups])[::4].std() / np.sqrt(150)
    assert np.ptp(result.scores.loc["mae", ["low", "high"]]) == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_groups_weights_and_offsets_reach_the_inner_fits(random):
    offset, weights, groups = random.normal(size=150), random.uniform(0, 2, 150), np.arange(150) // 5
    weights[:3], counts = 0, random.poisson(np.exp(offset + X[:, 0] / 2))
    model = SparseRegressor(family="poisson")
    result = evaluate(model, X, counts, groups, sample_weight=weights, offset=offset)
    test, train = result.folds == 0, result.folds > 0
    model.fit(X[train], counts[train], weights[train], offset[train], groups[train])
    assert_allclose(result.predictions[test], model.predict(X[test], offset[test]))
    assert np.isnan(result.predictions[:3]).all()
    expected = metrics.d2_tweedie_score(
        counts[3:], result.predictions[3:], sample_weight=weights[3:], power=1
    )
    assert result.scores["score"].iloc[0] == pytest.approx(expected)


def test_classes_get_chances_a_confusion_table_and_a_baseline_of_guessing():
    labels = np.where(Y > 0.5, "yes", "no")
    result = evaluate(
        SparseClassifier(), pd.DataFrame(X).add_prefix("x"), pd.Series(labels, np.arange(150) + 500)
    )
    assert result.scores.loc["auc", "score"] == pytest.approx(
        metrics.roc_auc_score(labels, result.predictions[:, 1])
    )
    assert result.scores.loc["auc", "baseline"] == 0.5
    likeliest = result.classes[result.predictions.argmax(axis=1)]
    assert_array_equal(result.confusion(), metrics.confusion_matrix(labels, likeliest))


def test_a_column_that_only_marks_the_strata_earns_no_concordance(random):
    strata = np.where(X[:, 0] > 0, "late", "early")
    y = np.column_stack([random.exponential(np.exp(4 * (X[:, 0] > 0))), np.ones(150)])
    plain, within = (evaluate(SparseCox(), X, y, strata=each) for each in (None, strata))
    assert plain.scores.loc["concordance", "low"] > 0.6 > within.scores.loc["concordance", "score"]
    assert within.survival[strata == "late"].mean() > 0.8 > 0.2 > within.survival[strata == "early"].mean()


def test_the_past_predicts_the_future_and_never_the_reverse():
    by_splitter = evaluate(SparseRegressor(cv=TimeSeriesSplit(3)), X, Y)
    assert_allclose(by_splitter.folds, np.repeat([-1, 0, 1, 2], [39, 37, 37, 37]))
    dates = pd.date_range("2024-01-01", periods=150)[::-1]
    by_date, changed = (
        evaluate(SparseRegressor(), X, y, times=dates) for y in (Y, Y + 9 * (np.arange(150) < 25))
    )
    assert_array_equal(by_date.predictions, changed.predictions)


def test_folds_that_list_their_rows_serve_inside_and_out():
    numbers = np.arange(150) % 4
    result = evaluate(SparseRegressor(cv=PredefinedSplit(numbers)), X, Y)
    model = SparseRegressor(cv=PredefinedSplit(numbers[numbers > 0])).fit(X[numbers > 0], Y[numbers > 0])
    assert_allclose(result.predictions[numbers == 0], model.predict(X[numbers == 0]))


def test_scores_are_the_same_wherever_x_is_kept(tmp_path):
    np.save(tmp_path / "X.npy", X)
    expected = evaluate(SparseRegressor(), X, Y, cv=2).scores
    for same in (sp.coo_array(X), np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_allclose(evaluate(SparseRegressor(), same, Y, cv=2).scores, expected, atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.zeros(150)}, "Folds need 2 different groups"),
        ({"groups": np.arange(150) % 2}, "with a fold left out, and cannot"),
        ({"groups": np.arange(7)}, "inconsistent numbers"),
        ({"times": ["1 May"] * 150}, "numbers or dates"),
        ({"cv": ShuffleSplit(9, random_state=0)}, "at most once"),
        ({"strata": np.arange(150) % 2}, "takes no strata"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(SparseRegressor(), X, Y, **options)
