"""Each flag of `fit` must give the model that the same choice gives in Python."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import TimeSeriesSplit

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, load

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(150, 8)), columns=["a", "b", "g1", "g2", "e", "f", "h", "i"])
SIGNAL = (X["a"] - X["b"]).to_numpy()
NOISY = SIGNAL + 0.5 * RANDOM.normal(size=150)
EXTRA = RANDOM.uniform(0.5, 1.5, 150)
COUNTS = RANDOM.poisson(np.exp(0.7 * SIGNAL + EXTRA))
TIMES, EVENTS = RANDOM.exponential(np.exp(-SIGNAL)), RANDOM.random(150) < 0.7
YES_NO = np.where(NOISY > 0.8, "yes", "no")
THREE = np.array(["low", "mid", "top"])[np.digitize(NOISY, [-0.7, 0.7])]
SITES = np.arange(150) // 15


def fit(shell, flags="", **columns):
    X.assign(**columns).to_csv("t.csv", index=False)
    return shell.json(f"fit t.csv --target y --out m.tacit {flags}")


@pytest.mark.parametrize(
    ("flags", "y", "family", "model"),
    [
        ("", NOISY, "gaussian", SparseRegressor()),
        ("--family huber", NOISY, "huber", SparseRegressor(family="huber")),
        ("", COUNTS, "poisson", SparseRegressor(family="poisson")),
        ("--family gaussian", COUNTS, "gaussian", SparseRegressor()),
        ("", YES_NO, "binomial", SparseClassifier()),
        ("--balanced", YES_NO, "binomial", SparseClassifier(class_weight="balanced")),
        ("", THREE, "multinomial", SparseClassifier()),
        ("--positive", NOISY, "gaussian", SparseRegressor(positive=True)),
        ("--max-features 1", NOISY, "gaussian", SparseRegressor(max_features=1)),
        ("--keep H,i", NOISY, "gaussian", SparseRegressor(keep=["h", "i"])),
        ("--feature-group a g*", NOISY, "gaussian", SparseRegressor(feature_groups=[0, 1, 0, 0, 2, 3, 4, 5])),
        (
            "--stop 1se --folds 3 --seed 4",
            NOISY,
            "gaussian",
            SparseRegressor(stop="1se", cv=3, random_state=4),
        ),
        ("--depth 2 --init-scale 1e-4", NOISY, "gaussian", SparseRegressor(depth=2, init_scale=1e-4)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flags_match_arguments(shell, flags, y, family, model):
    result = fit(shell, flags, y=y)
    assert result["family"] == family
    assert any(f"Guessed the family {family}" in note for note in result["notes"]) != ("--family" in flags)
    assert_allclose(load("m.tacit").coef_, model.fit(X, y).coef_, atol=1e-7)
    predicted = shell.frame("predict m.tacit t.csv")
    if hasattr(model, "classes_"):
        assert predicted["prediction"].tolist() == model.predict(X).tolist()
        assert_allclose(
            predicted[[f"probability_{c}" for c in model.classes_]], model.predict_proba(X), atol=1e-6
        )
    else:
        assert_allclose(predicted["prediction"], model.predict(X), rtol=1e-6, atol=1e-6)


def test_class_codes_keep_their_leading_zeros(shell):
    fit(shell, y=np.where(NOISY > 0, "007", "010"))
    assert set(shell.frame("predict m.tacit t.csv", dtype=str)["prediction"]) == {"007", "010"}


def test_weights_and_offsets(shell):
    fit(shell, "--offset o --weight w", y=COUNTS, o=EXTRA, w=SITES)
    model = SparseRegressor(family="poisson").fit(X, COUNTS, sample_weight=SITES, offset=EXTRA)
    assert_allclose(
        shell.frame("predict m.tacit t.csv")["prediction"], model.predict(X, offset=EXTRA), rtol=1e-6
    )
    X.to_csv("bare.csv", index=False)
    assert "has no column 'o'" in shell.error("predict m.tacit bare.csv")


def test_survival(shell):
    assert fit(shell, "--event died", y=TIMES, died=np.where(EVENTS, "Yes", "No"))["family"] == "cox"
    model = SparseCox().fit(X, np.column_stack([TIMES, EVENTS]))
    predicted = shell.frame("predict m.tacit t.csv --times 0.5 2")
    assert_allclose(predicted["log_risk"], model.predict(X), atol=1e-6)
    assert_allclose(predicted[["survival_0.5", "survival_2"]], model.predict_survival(X, [0.5, 2]), atol=1e-6)


def test_several_targets(shell):
    fit(shell, "--target z", y=NOISY, z=EXTRA - SIGNAL)
    model = SparseRegressor().fit(X, np.column_stack([NOISY, EXTRA - SIGNAL]))
    assert_allclose(
        shell.frame("predict m.tacit t.csv")[["prediction_y", "prediction_z"]], model.predict(X), atol=1e-6
    )


def test_folds_by_group(shell):
    fit(shell, "--fold-group site", y=NOISY, site=SITES)
    expected = SparseRegressor().fit(X, NOISY, groups=SITES)
    assert_allclose(load("m.tacit").path_.cv_loss, expected.path_.cv_loss)


def test_folds_in_time_follow_the_dates_and_not_the_order_of_rows(shell):
    fit(shell, "--fold-time day", y=NOISY, day=pd.date_range("2024-01-01", periods=150)[::-1])
    expected = SparseRegressor(cv=TimeSeriesSplit(5)).fit(X[::-1], NOISY[::-1])
    assert_allclose(load("m.tacit").path_.cv_loss, expected.path_.cv_loss, rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "columns", "message"),
    [
        ("--family poisson", {"y": -COUNTS}, "negative"),
        ("", {"y": "same"}, "one class"),
        ("--event died", {"y": TIMES, "died": 0}, "no events"),
        ("--event died", {"y": TIMES, "died": 1 + EVENTS}, "--event takes 1"),
        ("--family cox", {"y": TIMES}, "--event"),
        ("--family binomial", {"y": THREE}, "needs two classes"),
        ("", {"y": ["oops", *NOISY[1:]]}, "line 2: 'y' is 'oops'"),
        ("", {"y": NOISY, "a": ["oops", *X["a"][1:]]}, "line 2: 'a' is 'oops'"),
        ("--weight w", {"y": NOISY, "w": [1, -1] * 75}, "line 3: 'w' is '-1'"),
        ("--offset y", {"y": NOISY}, "both the target and --offset"),
        ("--fold-group site", {"y": NOISY, "site": "one"}, "Too few groups"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_column_is_named(shell, flags, columns, message):
    X.assign(**columns).to_csv("t.csv", index=False)
    assert message in shell.error(f"fit t.csv --target y {flags}")
