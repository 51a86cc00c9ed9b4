import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tacitfit import SparseRegressor
from tacitfit._flow.folds import make_splits
from tacitfit._selection import sparse_rules
from tacitfit.datasets import make_sparse_problem


@pytest.fixture
def easy():
    return make_sparse_problem(100, 300, 4, noise=0.3, entries="normal")


@pytest.fixture
def noisy():
    return make_sparse_problem(100, 300, 8, noise=2, entries="normal", correlation=0.4)


@pytest.fixture
def dense():
    return make_sparse_problem(100, 150, 150, entries="normal")


def test_the_papers_problem_gives_least_squares_on_the_true_support():
    X, y, truth = make_sparse_problem()
    model, oracle = SparseRegressor().fit(X, y), LinearRegression().fit(X[:, truth != 0], y)
    assert_array_equal(model.support_, truth != 0)
    assert_allclose(model.coef_[truth != 0], oracle.coef_, atol=5e-3)
    assert_array_equal(model.selection_frequency_[truth != 0], 1)
    assert model.path_._passes <= 10


def test_it_beats_the_lasso_on_correlated_columns():
    X, y, truth = make_sparse_problem(150, 400, 6, noise=1, entries="normal", correlation=0.7)
    ours, lasso = (np.sum((model.fit(X, y).coef_ - truth) ** 2) for model in (SparseRegressor(), LassoCV()))
    assert ours < 0.5 * lasso


@pytest.mark.parametrize("problem", ["easy", "noisy", "dense"])
def test_the_path_holds_the_returned_model_and_its_loss(problem, request):
    X, y, _ = request.getfixturevalue(problem)
    model = SparseRegressor().fit(X, y)
    path = model.path_
    assert path.best_index == np.argmin(path.cv_loss)
    assert_allclose(path.at(model.stop_time_), model.coef_)
    assert path.train_loss[path.best_index] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    fixed = {"depth": model.depth_, "init_scale": model.init_scale_, "average": model.average_}
    assert_allclose(SparseRegressor(stop=model.stop_time_, **fixed).fit(X, y).coef_, model.coef_, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_fit_is_repeated_by_its_choices_wherever_it_stopped(seed):
    X, y, _ = make_sparse_problem(100, 150, 150, entries="normal", noise=5, random_state=seed)
    model = SparseRegressor(init_scale=np.inf).fit(X, y)
    again = SparseRegressor(init_scale=np.inf, stop=model.stop_time_, average=model.average_).fit(X, y)
    assert_allclose(again.coef_, model.coef_, atol=1e-6)


def test_each_fold_is_scaled_and_scored_on_its_own_rows(easy):
    X, y, _ = easy
    X, splits = X[:, :10] ** 3, list(KFold(4).split(X))
    model = SparseRegressor(depth=2, init_scale=1e-3, stop=1e7, average=0, cv=splits).fit(X, y)
    fits = [(LinearRegression().fit(X[train], y[train]), held) for train, held in splits]
    losses = [np.mean((fit.predict(X[held]) - y[held]) ** 2) for fit, held in fits]
    assert model.path_.cv_loss[-1] == pytest.approx(np.mean(losses), rel=1e-5)
    assert model.path_.cv_se[-1] == pytest.approx(np.std(losses, ddof=1) / 2, rel=1e-4)


def test_one_standard_error_stops_earlier(noisy):
    best, careful = (SparseRegressor(stop=stop).fit(*noisy[:2]) for stop in ("best", "1se"))
    path = careful.path_
    within = path.cv_loss <= path.cv_loss.min() + path.cv_se[np.argmin(path.cv_loss)]
    assert path.best_index == np.argmax(within) < best.path_.best_index


@pytest.mark.parametrize("most", [1, 2, 3, 10])
def test_max_features(most, dense):
    X, y, truth = make_sparse_problem(300, 500, 4, noise=0.1, random_state=1)
    model = SparseRegressor(max_features=most).fit(X, y)
    assert model.support_.sum() == model.support_[truth != 0].sum() == min(most, 4)
    assert SparseRegressor(max_features=most).fit(*dense[:2]).support_.sum() <= most


def test_max_features_with_a_time_stops_before_the_limit(easy):
    model = SparseRegressor(depth=3, init_scale=1e-6, stop=1e4, max_features=2).fit(*easy[:2])
    assert model.support_.sum() <= 2
    assert "max_features" in model.path_.stop_reason


def test_positive(easy):
    X, y, truth = easy
    model = SparseRegressor(positive=True).fit(X, y)
    assert model.coef_.min() == 0
    assert model.support_[truth > 0].all()


def test_a_dense_truth_gets_a_dense_model_that_says_so(dense):
    model = SparseRegressor().fit(*dense[:2])
    assert model.init_scale_ == np.inf
    assert "nothing was selected" in model.summary()


def test_a_run_that_is_cut_short_warns(easy, monkeypatch):
    monkeypatch.setattr(sparse_rules, "MOST_ACTIVE", 2)
    with pytest.warns(ConvergenceWarning, match="cut short"):
        SparseRegressor().fit(*easy[:2])


def test_groups_enter_together(easy):
    X, y, truth = easy
    labels = [f"g{column % 100}" for column in range(300)]
    model = SparseRegressor(feature_groups=labels).fit(X, y)
    assert_array_equal(model.support_, np.tile(model.support_[:100], 3))
    assert_allclose(model.coef_, truth, atol=0.15)
    assert model.support_.sum() <= 18


def test_a_large_group_does_not_enter_on_noise(easy):
    X, y, truth = easy
    labels = np.arange(300)
    labels[np.flatnonzero(truth == 0)[:60]] = -5
    support = SparseRegressor(feature_groups=labels).fit(X, y).support_
    assert support[truth != 0].all()
    assert_array_equal(support, SparseRegressor().fit(X, y).support_ & (labels != -5))


@pytest.mark.parametrize("keep", [["c0", "c1"], [0, 1], np.arange(300) < 2])
def test_kept_columns_are_never_shrunk(noisy, keep):
    X, y, _ = noisy
    frame = pd.DataFrame(X).add_prefix("c")
    model = SparseRegressor(keep=keep, average=1).fit(frame, y)
    assert model.support_[:2].all()
    assert_allclose(X[:, :2].T @ (y - model.predict(frame)) / 100, 0, atol=0.01)


def test_several_targets_share_a_support(easy):
    X, y, truth = easy
    other = 1000 * (X @ np.abs(truth) + 0.3 * np.random.default_rng(1).normal(size=100)) + 7
    model = SparseRegressor().fit(X, np.column_stack([y, other]))
    assert_array_equal(model.coef_ != 0, [model.support_] * 2)
    assert model.support_.sum() <= 8
    assert_allclose(model.coef_ / [[1], [1000]], [truth, np.abs(truth)], atol=0.15)
    assert_allclose(model.predict(X).mean(axis=0), [y.mean(), other.mean()])


def test_huber_shrugs_off_outliers(easy):
    X, y, truth = easy
    y[:8] += 1e6
    model = SparseRegressor(family="huber").fit(X, y)
    assert np.sum((model.coef_ - truth) ** 2) < 0.05


def test_huber_keeps_a_usable_threshold_without_noise(easy):
    X, _, truth = easy
    y = X @ truth
    model = SparseRegressor(family="huber").fit(X, y)
    assert_allclose(model.coef_, truth, atol=1e-3)
    assert model._facts["threshold"][0] > 1e-6 * np.median(np.abs(y - np.median(y)))


def test_huber_reaches_its_minimum_on_the_true_columns(easy):
    X, _, truth = easy
    y = X @ truth
    y[:8] += 1e6
    model = SparseRegressor(family="huber").fit(X, y)
    assert np.array_equal(model.support_, truth != 0)
    threshold = model._facts["threshold"][0]
    columns = np.column_stack([X[:, truth != 0], np.ones(len(y))])
    # At the minimum each outlier pulls with exactly the threshold, and the other rows as in least squares.
    inliers = columns[8:]
    best = np.linalg.solve(inliers.T @ inliers, inliers.T @ y[8:] + threshold * columns[:8].sum(axis=0))
    assert np.abs(y[8:] - inliers @ best).max() < threshold
    assert_allclose(model.coef_[truth != 0], best[:-1], atol=1e-3)


def test_poisson_finds_its_weights_and_needs_its_offset():
    X, _, truth = make_sparse_problem(300, 500, 3, weights=0.5, entries="normal")
    random = np.random.default_rng(0)
    offset = random.normal(size=300) + 3
    model = SparseRegressor(family="poisson").fit(
        X, random.poisson(np.exp(X @ truth + offset)), offset=offset
    )
    assert_allclose(model.coef_, truth, atol=0.05)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)


@pytest.mark.parametrize("cv", [3, GroupKFold(4), TimeSeriesSplit(3), ShuffleSplit(1, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_own_folds(easy, cv):
    X, y, truth = easy
    assert SparseRegressor(cv=cv).fit(X, y, groups=np.arange(100) // 5).support_[truth != 0].all()


def test_a_group_of_rows_is_never_split():
    groups = np.array(list("abcdefgh") * 5)
    splits = make_splits(4, np.zeros(40), np.ones(40), strata=None, groups=groups, random_state=0)
    assert [set(groups[train]) & set(groups[held]) for train, held in splits] == [set()] * 4


def test_columns_are_found_by_name(easy):
    X, y, truth = easy
    frame = pd.DataFrame(X).add_prefix("gene ")
    model = SparseRegressor().fit(frame, y)
    assert {row["column"] for row in model.summary()._rows[:4]} == set(frame.columns[truth != 0])
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))


def test_it_works_inside_scikit_learn(easy):
    X, y, truth = easy
    pipeline = make_pipeline(StandardScaler(), SparseRegressor())
    search = GridSearchCV(pipeline, {"sparseregressor__max_features": [1, 10]}, cv=3).fit(X, y)
    assert search.best_params_ == {"sparseregressor__max_features": 10}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    assert_array_equal(SelectFromModel(SparseRegressor(stop="1se")).fit(X, y).get_support(), truth != 0)


def test_progress_goes_to_stderr(easy, capsys):
    SparseRegressor(verbose=True).fit(*easy[:2])
    printed = capsys.readouterr()
    assert (printed.out, "Fitting" in printed.err) == ("", True)


def test_spectra_do_not_stop_at_a_pause(shared_data):
    with np.load(shared_data / "cookie.npz") as data:
        X, y = data["X"], data["y"]
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        assert (
            SparseRegressor(depth=3, init_scale=1e-15).fit(X[train], y[train]).score(X[test], y[test]) > 0.9
        )


@pytest.mark.parametrize("seed", [3, 21])
def test_a_round_that_is_redone_on_more_columns_does_not_diverge(seed):
    random = np.random.default_rng(seed)
    X = np.repeat(1.0 * (random.random((200, 600)) < 0.03)[:, :300], 2, axis=1)
    y = np.exp(X[:, :40] @ random.normal(size=40) + random.normal(size=200))
    fitted = SparseRegressor(family="huber", random_state=0).fit(X, y).predict(X)
    assert np.abs(y - fitted).mean() <= np.abs(y - y.mean()).mean()
