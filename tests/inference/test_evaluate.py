import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit, cross_val_predict

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, datasets, evaluate
from tacitfit._inference.score_intervals import score_table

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


def test_an_interval_is_a_little_wider_than_the_standard_error_of_rows_or_of_groups_says():
    groups = np.repeat(np.arange(150), 4)
    result = evaluate(SparseRegressor(), X[groups], Y[groups], groups)
    assert (np.ptp(result.folds.reshape(150, 4), axis=1) == 0).all()
    error = np.abs(result.predictions - Y[groups])[::4].std() / np.sqrt(150)
    assert 1.05 < np.ptp(result.scores.loc["mae", ["low", "high"]]) / (2 * 1.96 * error) < 1.35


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
    assert (
        within.survival[strata == "late"].mean() > 0.8 > 0.2 > np.nanmean(within.survival[strata == "early"])
    )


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


def test_a_dask_frame_is_scored_as_a_pandas_one():
    frame = pd.DataFrame(X).add_prefix("x")
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame.assign(y=Y), npartitions=3)
    expected = evaluate(SparseRegressor(), frame, Y, cv=2).scores
    assert_allclose(evaluate(SparseRegressor(), lazy.drop(columns="y"), lazy["y"], cv=2).scores, expected)


@pytest.mark.filterwarnings("ignore:.*(-999|no target)")
def test_a_code_in_the_target_is_refused_left_out_or_trusted_as_in_a_fit():
    y = pd.Series(np.where(np.arange(150) == 7, -999, Y), name="price")
    with pytest.raises(ValueError, match="row 7: 'price'"):
        evaluate(SparseRegressor(), X, y)
    filled = evaluate(SparseRegressor(missing="fill"), X, y, cv=2)
    assert (filled.folds[7], filled.scores.loc["rmse", "score"] < 1.5) == (-1, True)
    assert evaluate(SparseRegressor(numeric=["price"]), X, y, cv=2).scores.loc["rmse", "score"] > 50


def test_detected_groups_are_held_out_whole_unless_shuffled_folds_are_asked_for():
    twice = np.tile(np.arange(150), 2)
    with pytest.warns(UserWarning, match="rows repeat others"):
        assert_array_equal(*evaluate(SparseRegressor(), X[twice], Y[twice], cv=2).folds.reshape(2, -1))
    assert np.ptp(
        evaluate(SparseRegressor(), X[twice], Y[twice], cv="shuffled").folds.reshape(2, -1), 0
    ).any()


def test_a_model_with_no_columns_explains_exactly_nothing():
    assert evaluate(SparseRegressor(), X[:149], 1e5 * Y[:149] + 3e5, cv=2).scores.loc["r2", "baseline"] == 0


def test_the_brier_score_under_censoring_is_that_of_the_uncensored_times(random):
    X = random.normal(size=(3000, 2))
    time, censoring = random.exponential(np.exp(-X[:, 0])), random.exponential(1, 3000)
    result = evaluate(SparseCox(), X, np.column_stack([np.minimum(time, censoring), time < censoring]), cv=2)
    survived, brier = time > result.horizon, result.scores.loc["brier"]
    assert brier["score"] == pytest.approx(np.mean((survived - result.survival) ** 2), abs=0.004)
    assert brier["baseline"] == pytest.approx(survived.var(), abs=0.004)
    assert 0 < brier["gain_low"] < brier["baseline"] - brier["score"]


def table_of(name, by_row, fits=(0, 0, 0), units=None, cases=None):
    """The intervals for a measure that is a mean over rows, given the scores of the folds' and full fits."""
    units = np.arange(len(by_row)) if units is None else units

    def scorer(values):
        return lambda rows: {name: np.mean(np.broadcast_to(values, by_row.shape)[rows])}

    return score_table(scorer(by_row), scorer(0), [*map(scorer, fits)], units, cases, 0.95).loc[name]


def test_the_mean_of_a_long_tail_is_covered(random):
    rows = [table_of("mae", random.lognormal(0, 2, 100)) for _ in range(120)]
    assert np.mean([row["low"] < np.exp(2) < row["high"] for row in rows]) > 0.85


def test_a_perfect_share_has_the_interval_of_clopper_and_pearson():
    assert_allclose(table_of("accuracy", np.ones(50))[["low", "high"]], [0.025 ** (1 / 50), 1])
    assert_allclose(table_of("auc", np.ones(50), cases=10)[["low", "high"]], [0.025 ** (1 / 10), 1])


def test_an_interval_reaches_the_full_fit_and_allows_for_unsteady_ones():
    ends = ["low", "high", "gain_low", "gain_high"]
    assert_allclose(table_of("mae", np.ones(9), fits=[2, 2, 1.7])[ends], [0.7, 1, -1, -0.7])
    assert_allclose(table_of("mae", np.ones(9), fits=[1.9, 2, 2.1, 2])[ends[:2]], [0.804, 1.196], 1e-3)


def test_many_rows_are_pooled_and_keep_their_standard_error(random):
    row = table_of("mae", 5 + random.normal(size=10_000))
    assert row["high"] - row["low"] == pytest.approx(1.1 * 2 * 1.96 / 100, rel=0.15)


def test_a_drifting_series_counts_by_stretches_of_time_and_other_dated_rows_one_by_one(random):
    def width(y, **keywords):
        scores = evaluate(SparseRegressor(), X, y, cv=TimeSeriesSplit(2), **keywords).scores
        return np.ptp(scores.loc["mae", ["low", "high"]])

    waves, shuffled = Y + 9 * np.sin(np.arange(150) / 10), {"groups": np.arange(150)}
    assert width(waves, times=np.arange(150)) > 2 * width(waves, **shuffled)
    assert width(Y, times=np.arange(150)) < 1.5 * width(Y, **shuffled)
