import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from tacitfit import SparseClassifier, SparseCox
from tacitfit._flow.folds import make_splits
from tacitfit.datasets import make_sparse_problem


@pytest.mark.parametrize(("family", "kind"), [("binomial", SparseClassifier), ("cox", SparseCox)])
def test_the_true_weights_are_found(family, kind):
    X, y, truth = make_sparse_problem(600, 800, 4, entries="normal", family=family)
    assert np.sum((kind().fit(X, y).coef_ - truth) ** 2) < 0.2


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 5], [False, True], ["c", "a", "b"]])
def test_any_labels(labels):
    X = np.random.default_rng(0).normal(size=(150, 40))
    y = pd.Series(labels)[np.argmax(X[:, : len(labels)], axis=1)]
    model = SparseClassifier().fit(X, y)
    assert model.classes_.tolist() == sorted(labels)
    assert model.score(X, y) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.path_.train_loss[model.path_.best_index] == pytest.approx(
        log_loss(y, model.predict_proba(X))
    )


def test_separable_classes_end_with_finite_weights_and_some_doubt():
    X = np.random.default_rng(0).normal(size=(40, 30))
    X[:20, 0] += 10
    model = SparseClassifier().fit(X, np.arange(40) < 20)
    assert model.score(X, np.arange(40) < 20) == 1
    assert 1e-4 < np.median(model.predict_proba(X).min(axis=1)) < 0.05


@pytest.mark.parametrize("common", [1, 2])
def test_a_class_rarer_than_the_folds_is_fitted_and_named(common):
    X = np.random.default_rng(0).normal(size=(60, 10))
    y = np.where((X[:, 0] > 0) & (common > 1), "b", "a").astype(object)
    y[:common] = "rare"
    y[5] = "rare" if common == 1 else y[5]
    with pytest.warns(UserWarning, match="rare classes: rare"):
        model = SparseClassifier().fit(X, y)
    assert 0 < model.predict_proba(X)[:, -1].mean() < 0.1
    assert "rare classes" in model.summary()


def test_a_class_with_one_row_is_fitted():
    X = np.random.default_rng(0).normal(size=(60, 10))
    y = np.append((X[:-1, 0] > 0).astype(int), 2)
    with pytest.warns(UserWarning, match="rare classes: 2"):
        assert SparseClassifier().fit(X, y).score(X, y) > 0.9


def test_folds_share_out_the_classes():
    y = np.repeat([0, 1], [90, 10])
    splits = make_splits(5, y, np.ones(100), strata=y, groups=None, random_state=0)
    assert [y[held].sum() for _, held in splits] == [2] * 5


def test_class_weights_are_row_weights():
    X, y, _ = make_sparse_problem(200, 50, 3, entries="normal", family="binomial")
    by_class = SparseClassifier(class_weight={0: 1, 1: 4}).fit(X, y)
    assert_array_equal(by_class.coef_, SparseClassifier().fit(X, y, sample_weight=1 + 3 * y).coef_)
    balanced = SparseClassifier(class_weight="balanced").fit(np.ones((200, 1)), np.arange(200) < 20)
    assert_allclose(balanced.predict_proba([[1]]), 0.5)


def test_one_class_is_named():
    with pytest.raises(ValueError, match="one class"):
        SparseClassifier().fit(np.eye(10), ["a"] * 10)


def test_cox_takes_a_structured_array_or_a_frame():
    X, y, _ = make_sparse_problem(100, 20, 2, entries="normal", family="cox")
    expected = SparseCox().fit(X, y)
    structured = np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names=["dead", "days"])
    for form in (structured, pd.DataFrame({"days": y[:, 0], "dead": y[:, 1] > 0})):
        assert SparseCox().fit(X, form).score(X, form) == expected.score(X, y) > 0.7


def test_survival_curves_ignore_a_shift_of_the_columns():
    X, y, _ = make_sparse_problem(100, 20, 2, entries="normal", family="cox")
    curves = SparseCox().fit(X + 1e4, y).predict_survival(X + 1e4)
    assert_allclose(curves, SparseCox().fit(X, y).predict_survival(X), atol=1e-6)
    assert np.all(np.diff(curves) <= 0)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[1, 0]] * 10, "no events"),
        ([[1, 2]] * 10, "must be the event"),
        ([[-1, 1]] * 10, "negative"),
        ([1] * 10, "two columns"),
    ],
)
def test_a_bad_survival_target_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        SparseCox().fit(np.eye(10), y)
