"""Input that would give a misleading answer gets the right one, an error or a warning."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, descent, join_columns, sparse_path, theory
from tacitfit.datasets import make_sparse_problem

pytestmark = pytest.mark.filterwarnings("error")

X, Y, _ = make_sparse_problem(120, 10, 2, entries="normal")
TARGETS = {
    SparseRegressor: Y,
    SparseClassifier: (X[:, 5] < Y).astype(int),
    SparseCox: np.column_stack([np.exp(X[:, 5] - Y), X[:, 6] < 1]),
}
FIRST_CELL = {
    "masked": lambda values: np.ma.masked_array(values, np.arange(values.size).reshape(values.shape) == 0),
    "NA": lambda values: np.array([pd.NA, *values.ravel()[1:]], object).reshape(values.shape),
    "NA in pandas": lambda values: pd.DataFrame(FIRST_CELL["NA"](values)).squeeze(),
}


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("hide", FIRST_CELL.values(), ids=FIRST_CELL)
@pytest.mark.parametrize("name", ["X", "y", "sample_weight", "offset"])
def test_a_masked_or_na_cell_is_refused_as_nan_is(kind, hide, name):
    given = {"X": X, "y": TARGETS[kind], "sample_weight": np.ones(120), "offset": np.zeros(120)}
    model = kind().fit(**given)
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match=f"{name} contains NaN"):
            method(**given | {name: hide(given[name])})


@pytest.mark.parametrize("hide", FIRST_CELL.values(), ids=FIRST_CELL)
def test_a_masked_or_na_label_is_refused(hide):
    labels = np.array(list("abcdef") * 20)
    with pytest.raises(ValueError, match="groups contains NaN"):
        SparseRegressor().fit(X, Y, groups=hide(labels))
    with pytest.raises(ValueError, match="contains NaN"):
        SparseClassifier().fit(X, hide(labels))


def test_a_mask_that_hides_nothing_changes_nothing():
    model = SparseRegressor().fit(np.ma.masked_invalid(X), np.ma.masked_invalid(Y))
    assert_array_equal(model.coef_, SparseRegressor().fit(X, Y).coef_)


@pytest.mark.parametrize("kind", TARGETS)
def test_tensors_that_numpy_cannot_read_go_through_torch(kind):
    torch = pytest.importorskip("torch")

    def tracked(values):  # np.asarray refuses it, as it does a CUDA tensor
        return torch.tensor(values, dtype=torch.float64, requires_grad=True)

    y, groups, weights = TARGETS[kind], np.arange(120) // 2, 1 + np.arange(120) % 2
    model = kind().fit(X, tracked(y), groups=tracked(groups))
    expected = kind().fit(X, y, groups=groups).score(X, y, weights)
    assert model.score(X, tracked(y), tracked(weights)) == expected


@pytest.mark.parametrize(("slope", "share", "jump"), [(50, 0.1, 500), (50, 0.25, -500), (1e5, 0.1, 1e6)])
def test_huber_resists_outliers_on_one_side(slope, share, jump):
    errors = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = random.normal(size=(500, 5))
        y = slope * X[:, 0] + random.normal(size=500) + jump * (random.random(500) < share)
        models = SparseRegressor(family="huber"), HuberRegressor(alpha=0, max_iter=1000)
        errors.append(
            [np.sqrt(np.mean((each.fit(X, y).predict(X) - slope * X[:, 0]) ** 2)) for each in models]
        )
    ours, peer = np.mean(errors, axis=0)
    assert ours < 1.2 * peer


def test_hubers_threshold_follows_the_noise_on_clean_wide_data():
    X, y, _ = make_sparse_problem(150, 500, 5, noise=1, entries="normal")
    assert SparseRegressor(family="huber").fit(X, y)._facts["threshold"][0] == pytest.approx(1.345, rel=0.25)


def test_folds_are_no_evidence_for_kept_columns_or_a_dense_model():
    kept = SparseRegressor(keep=[0]).fit(X, Y)
    assert np.isnan(kept.selection_frequency_).tolist() == [True] + [False] * 9
    assert [row["folds"] for row in kept.summary()._rows[:2]] == ["kept", "5/5"]
    dense = SparseRegressor(init_scale=np.inf).fit(X, Y)
    assert np.isnan(dense.selection_frequency_).all()
    assert list(dense.summary()._rows[0]) == ["column", "weight"]


RARE = np.arange(120) < 12
SEPARATED = {
    "complete": (SparseClassifier, RARE),
    "only cases": (SparseClassifier, RARE | (Y > 0)),
    "a class is absent": (SparseClassifier, np.where(RARE, np.arange(120) % 2, np.arange(120) % 3)),
    "no counts": (lambda keep: SparseRegressor(family="poisson", keep=keep), ~RARE * np.exp(Y / 2).round()),
    "no events": (SparseCox, np.column_stack([np.exp(-Y), ~RARE])),
}


@pytest.mark.parametrize(("kind", "y"), SEPARATED.values(), ids=SEPARATED)
@pytest.mark.parametrize("column", [RARE, ~RARE], ids=["level", "reference"])
def test_a_kept_column_that_separates_is_named(kind, y, column):
    with pytest.warns(UserWarning, match="no limit on the weight of 'x10'"):
        model = kind(keep=[0, 10]).fit(sp.csc_array(np.column_stack([X, column])), y)
    assert "no limit" in model.summary()


def test_strong_or_repeated_kept_columns_do_not_count_as_separating():
    y = RARE ^ np.isin(np.arange(120), [0, 119])
    model = SparseClassifier(keep=range(4)).fit(np.column_stack([RARE, RARE, np.ones(120), X]), y)
    assert model.coef_[0, :2].sum() > 6


def test_other_columns_that_separate_do_not_blame_a_kept_one():
    assert SparseClassifier(keep=[1]).fit(X + 20 * np.outer(RARE, np.eye(10)[0]), RARE).support_[0]


def test_select_from_model_keeps_every_chosen_column():
    X, y, truth = make_sparse_problem(200, 100, 4, weights=[10, 0.5, 0.5, 0.5])
    selector = SelectFromModel(SparseRegressor()).fit(X, y)
    assert_array_equal(selector.get_support(), selector.estimator_.support_)
    assert selector.get_support()[truth != 0].all()


@pytest.mark.parametrize("kind", TARGETS)
def test_routing_takes_row_data_to_the_inner_folds_and_the_score(kind):
    y, groups, scored = TARGETS[kind], np.arange(120) // 4, {"offset": X[:, 9]}
    if kind is SparseCox:
        scored["strata"] = X[:, 8] > 0
    expected = []
    for train, test in GroupKFold(3).split(X, groups=groups):
        model = kind().fit(
            X[train], y[train], groups=groups[train], **{k: v[train] for k, v in scored.items()}
        )
        expected.append(model.score(X[test], y[test], **{k: v[test] for k, v in scored.items()}))
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(kind(), X, y, cv=GroupKFold(3), params=scored | {"groups": groups})
    assert_allclose(scores, expected)


def test_without_routing_the_error_names_the_right_call():
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        cross_val_score(SparseRegressor(), X, Y, params={"offset": X[:, 9]}, error_score="raise")


@pytest.mark.parametrize(
    "call",
    [
        sparse_path,
        descent.sparse_descent,
        lambda X, y: theory.noise_level(X, y, np.ones(10)),
        lambda X, y: SparseRegressor().fit(join_columns(X, Y), y),
    ],
)
def test_no_function_reads_under_a_mask(call):
    for masked in ((FIRST_CELL["masked"](X), Y), (X, FIRST_CELL["masked"](Y))):
        with pytest.raises(ValueError, match="NaN"):
            call(*masked)


def test_a_code_for_missing_in_an_array_is_named():
    coded = X.copy()
    coded[:6, 4] = -999
    with pytest.raises(ValueError, match="row 0: 'x4' is -999"):
        SparseRegressor().fit(coded, Y)


def test_routing_takes_an_offset_through_a_pipeline():
    model, offset = SparseRegressor(), 10 * X[:, -1]
    with sklearn.config_context(enable_metadata_routing=True):
        piped, plain = (
            cross_val_score(each, X, Y + offset, cv=2, params={"offset": offset}, error_score="raise")
            for each in (make_pipeline(FunctionTransformer(), model), model)
        )
    assert piped.tolist() == plain.tolist() and piped.min() > 0.9
