"""What `curves=` and `interactions=` find, against known truths."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.base import clone

from tacitfit import SparseClassifier, SparseCox, SparseRegressor


@pytest.fixture(scope="module")
def fitted(make_table):
    X, effects, random = make_table()
    y = effects.sum(axis=1) + 0.3 * random.normal(size=len(X))
    return SparseRegressor(curves=True).fit(X, y), X, effects, y


def error(found, truth):
    """Return the variance of the difference over that of the truth."""
    return np.var(np.ravel(found) - np.ravel(truth)) / np.var(np.ravel(truth))


def test_each_term_is_its_true_effect_and_has_a_word_for_its_shape(fitted):
    model, X, effects, _ = fitted
    terms, table = model.contributions(X), model.coef_table()
    assert all(error(terms[name], effects[name]) < 0.01 for name in effects)
    shapes = {"wave": "wavy", "bowl": "valley", "slope": "line", "step": "rising", "city": "levels"}
    assert table.loc[list(shapes), "shape"].to_dict() == shapes
    np.testing.assert_allclose(table["importance"], terms[table.index].std(ddof=0), rtol=1e-3)
    assert table["importance"].drop(list(shapes)).sum() < 0.03
    assert table.loc["slope", "weight"] == pytest.approx(0.5, abs=0.03)
    assert model.coef_[list(model.feature_names_in_).index("city=Rome")] == pytest.approx(1, abs=0.07)
    assert all(word in model.summary() for word in ("importance", "valley", "line"))


def test_past_the_training_range_a_curve_is_flat_and_a_line_goes_on(fitted):
    model, X, *_ = fitted
    far = X.iloc[:3].assign(wave=[X["wave"].max(), 5, 1e12], slope=[0.0, 10, 20])
    with pytest.warns(UserWarning, match="far outside"):
        terms = model.contributions(far)
    assert terms["wave"].nunique() == 1
    np.testing.assert_allclose(np.diff(terms["slope"]), 10 * model.coef_table().loc["slope", "weight"])


def test_lines_beside_a_curve_are_seldom_bent():
    shapes = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X = random.normal(size=(400, 6))
        y = X[:, 0] ** 2 + X[:, 1:].sum(axis=1) + random.normal(size=400)
        shapes += list(SparseRegressor(curves=True).fit(X, y).coef_table()["shape"].drop("x0"))
    assert len(shapes) == 40 and shapes.count("line") >= 36


def test_a_linear_truth_gives_the_linear_model():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 30))
    y = X[:, :4] @ [2, -1, 1, 0.5] + 5 + random.normal(size=300)
    model, linear = SparseRegressor(curves=True, interactions=5).fit(X, y), SparseRegressor().fit(X, y)
    np.testing.assert_allclose(model.predict(X), linear.predict(X))
    assert set(model.coef_table()["shape"]) == {"line"}


def test_lines_stay_straight_beside_a_curve_that_they_are_correlated_with():
    shapes = []
    for random in map(np.random.default_rng, range(6)):
        X = random.normal(size=(2000, 8)) + random.normal(size=(2000, 1))
        y = X[:, 0] ** 2 + X[:, 1:].sum(axis=1) + random.normal(size=2000)
        shapes += list(SparseRegressor(curves=True).fit(X, y).coef_table()["shape"].drop("x0"))
    assert shapes.count("line") / len(shapes) >= 6 / 7  # if a bend cannot leave again, nearly none is


def test_a_long_table_needs_no_linear_fit_to_match_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = X @ [2, -1] + random.normal(size=3000)
    model = SparseRegressor(curves=True).fit(X, y)
    assert list(model.ensemble_["member"]) == ["curves"] and set(model.coef_table()["shape"]) == {"line"}
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(X - X.mean(axis=0), y)[0], atol=0.02)


def test_a_faint_curve_is_found_behind_a_line_ten_thousand_times_as_strong():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (800, 3))
    y = 1e4 * X[:, 0] + np.cos(2 * X[:, 1]) + 0.3 * random.normal(size=800)
    assert error(SparseRegressor(curves=True).fit(X, y).contributions(X)["x1"], np.cos(2 * X[:, 1])) < 0.03


def test_a_curve_with_no_slope_at_all_is_found():
    X = np.tile(np.linspace(-1, 1, 21), 10)[:, None]
    model = SparseRegressor(curves=True, cv="shuffled").fit(X, X[:, 0] ** 2)
    np.testing.assert_allclose(model.predict(X), X[:, 0] ** 2, atol=1e-3)


def test_wide_data_are_screened_until_the_weak_curves_show_too():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 1000))
    truth = 8 * np.abs(X[:, 0]) + 4 * np.sin(2 * X[:, 1]) + X[:, 2] + np.cos(2 * X[:, 3])
    model = SparseRegressor(curves=True).fit(X[:500], truth[:500] + random.normal(size=500))
    assert list(model.coef_table().index[:4]) == ["x0", "x1", "x2", "x3"]
    assert len(model.coef_table()) < 10
    assert np.median((model.predict(X[500:]) - truth[500:]) ** 2) < 0.1


def test_pure_noise_gives_a_constant_and_empty_tables():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 150)), random.normal(size=100)
    model = SparseRegressor(curves=True, interactions=3).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean())
    assert model.coef_table().empty and model.contributions(X).shape == (100, 0)
    assert "No column was selected" in model.summary()


def test_pairs_are_found_even_with_no_effect_of_their_own_and_false_ones_are_trimmed(make_table):
    X, effects, random = make_table(1500)
    pairs = {
        "noise & static": X["noise"] * np.sin(2 * X["static"]),
        "slope & city": np.abs(X["slope"]).sub(1) * np.where(X["city"] == "Oslo", 1, -1),
    }
    y = effects.sum(axis=1) + sum(pairs.values()) + 0.3 * random.normal(size=len(X))
    model = SparseRegressor(curves=True, interactions=15).fit(X, y)
    table, terms = model.coef_table(), model.contributions(X)
    assert set(table.index[table["shape"] == "pair"]) == set(pairs)
    assert all(error(terms[name], truth) < 0.05 for name, truth in pairs.items())
    one = SparseRegressor(curves=True, interactions=1).fit(X, y).coef_table()
    assert list(one.index[one["shape"] == "pair"]) == ["noise & static"]


def test_named_columns_and_pairs_alone_bend_and_a_kept_column_is_an_unshrunk_line(make_table):
    X, effects, random = make_table()
    y = effects.sum(axis=1) + X["noise"] * X["static"] + 0.3 * random.normal(size=len(X))
    model = SparseRegressor(
        curves=["wave", 1, "step"], interactions=[("static", "noise")], keep=["step", "city"]
    )
    table, terms = model.fit(X, y).coef_table(), model.contributions(X)
    assert set(table.index[~table["shape"].isin(["line", "levels"])]) == {"wave", "bowl", "static & noise"}
    assert set(table.index[table["kept"]]) == {"step", "city"}
    assert abs(np.corrcoef(y - model.predict(X), X["step"])[0, 1]) < 0.01
    assert error(terms["static & noise"], X["noise"] * X["static"]) < 0.01


FAMILIES = {
    "huber": (SparseRegressor(family="huber"), lambda f, random: f + random.standard_cauchy(len(f)) / 3),
    "poisson": (SparseRegressor(family="poisson"), lambda f, random: random.poisson(np.exp(f + 2))),
    "gamma": (SparseRegressor(family="gamma"), lambda f, random: random.gamma(3, np.exp(f) / 3)),
    "binomial": (SparseClassifier(), lambda f, random: random.random(len(f)) < expit(f - 1)),
    "cox": (
        SparseCox(),
        lambda f, random: np.c_[random.exponential(np.exp(-f)), random.random(len(f)) < 0.8],
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_recovers_its_linear_predictor_beside_an_offset(family, make_table):
    X, effects, random = make_table(2000)
    (estimator, draw), truth, offset = FAMILIES[family], effects.sum(axis=1).to_numpy(), X["noise"] / 2
    model = clone(estimator).set_params(curves=True, interactions=2)
    model.fit(X, draw(truth + offset.to_numpy(), random), offset=offset)
    total = model.contributions(X).sum(axis=1) + model.intercept_
    assert error(total, truth) < (0.08 if family == "binomial" else 0.03)
    predicted = (model.decision_function if family == "binomial" else model.predict)(X, offset=offset)
    np.testing.assert_allclose(
        np.log(predicted) if family in ("poisson", "gamma") else predicted, total + offset
    )


def test_several_classes_or_targets_have_a_term_each(make_table):
    X, effects, random = make_table(1500)
    logits = 2 * np.column_stack([effects["wave"], effects["bowl"] - 1, effects["step"]])
    labels = np.array(["a", "b", "c"])[np.argmax(logits + random.gumbel(size=logits.shape), axis=1)]
    classes = SparseClassifier(curves=True).fit(X, labels)
    assert np.abs(classes.predict_proba(X) - softmax(logits, axis=1)).mean() < 0.04
    terms = classes.contributions(X)
    np.testing.assert_allclose(
        terms["b"].sum(axis=1) + classes.intercept_[1], classes.decision_function(X)[:, 1]
    )
    units = np.array([1, 1000, 0.01])
    targets = SparseRegressor(curves=True).fit(X, (logits + random.normal(size=logits.shape)) * units)
    assert error(targets.predict(X) / units, logits) < 0.04


def test_rows_of_no_weight_are_as_if_absent_and_heavy_ones_prevail(make_table):
    X, effects, random = make_table(600)
    y, weights = effects.sum(axis=1) + 0.3 * random.normal(size=600), (np.arange(600) < 500).astype(float)
    spoiled, model = X.assign(wave=np.where(weights, X["wave"], 50.0)), SparseRegressor(curves=True)
    alone = clone(model).fit(X[:500], y[:500]).predict(X[:500])
    np.testing.assert_allclose(model.fit(spoiled, y * weights, weights).predict(X[:500]), alone, atol=1e-6)
    model.fit(X, np.where(weights, -y, y), sample_weight=np.where(weights, 1e-4, 1.0))
    assert error(model.predict(X), y) < 0.3


def test_a_missing_cell_has_a_value_of_its_own(make_table):
    X, effects, random = make_table()
    holes = random.random((len(X), 2)) < 0.15
    X[["wave", "slope"]] = X[["wave", "slope"]].mask(holes)
    effects[["wave", "slope"]] = effects[["wave", "slope"]].mask(holes, 3.0)
    y = effects.sum(axis=1) + 0.3 * random.normal(size=len(X))
    for table, names in ((X, ["wave", "slope"]), (pd.get_dummies(X).to_numpy(float), ["x0", "x2"])):
        model = SparseRegressor(curves=True, missing="fill").fit(table, y)
        assert (
            error(
                model.contributions(table)[names] - 0,
                effects[["wave", "slope"]] - effects[["wave", "slope"]].mean(),
            )
            < 0.01
        )
        shape, missing = model.coef_table().loc[names[1], ["shape", "missing"]]
        assert shape == "line" and missing == pytest.approx(3 - effects["slope"].mean(), abs=0.1)
    with pytest.raises(ValueError, match="NaN or empty cells in 'wave'"):
        SparseRegressor(curves=True).fit(X, y)


def test_an_unseen_level_and_a_first_missing_cell_get_usual_values(make_table):
    X, effects, _ = make_table(400)
    model = SparseRegressor(curves=True, missing="fill").fit(X, effects.sum(axis=1))
    with pytest.warns(UserWarning, match="city=Kyiv"):
        terms = model.contributions(X[:2].assign(city="Kyiv", bowl=[np.nan, X["bowl"].median()]))
    assert not terms["city"].any() and terms["bowl"].nunique() == 1


def test_a_date_gives_a_trend_and_cycles_in_local_time_that_go_on_into_the_future():
    random = np.random.default_rng(0)
    when = pd.Series(
        pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(random.uniform(0, 1200, 2400)), "D")
    )
    truths = {
        "when": (when - when[0]).dt.days / 400,
        "when (hour)": np.cos(2 * np.pi * (when.dt.hour + when.dt.minute / 60) / 24),
        "when (weekday)": 2.0 * (when.dt.day_of_week == 5),
        "when (season)": np.sin(2 * np.pi * when.dt.day_of_year / 365),
    }
    truth, X = sum(truths.values()), pd.DataFrame({"when": when.dt.tz_localize("Asia/Tokyo")})
    model = SparseRegressor(curves=True).fit(X[:2000], truth[:2000] + 0.3 * random.normal(size=2000))
    terms = model.contributions(X)
    assert all(error(terms[name], each) < 0.03 for name, each in truths.items())
    elsewhere = X["when"].dt.tz_convert("America/Lima")
    for same in (elsewhere, elsewhere.astype(str)):
        np.testing.assert_allclose(model.predict(same.to_frame()), model.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="no time zone, but the model was fitted on dates in Asia/Tokyo"):
        model.predict(when.to_frame("when"))
    assert np.abs(model.predict(X[2000:]) - truth[2000:]).mean() < 0.1


def test_dates_have_no_cycle_that_they_do_not_cover():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300)})
    y = np.sin(np.arange(300) / 30) + X["day"].dt.day_of_week
    terms = SparseRegressor(curves=True, cv="shuffled").fit(X, y).coef_table()
    assert set(terms.index) == {"day", "day (weekday)"}


def test_every_form_of_a_matrix_gives_the_same_curves(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4)).astype(np.float32) * (random.random((300, 4)) < 0.6)
    y = np.abs(X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=300)
    np.save(tmp_path / "X.npy", X)
    expected = SparseRegressor(curves=True).fit(X.astype(float), y).predict(X)
    for form in (
        X,
        sp.csr_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.astype(float) * 1e9 + 1e12,
    ):
        np.testing.assert_allclose(
            SparseRegressor(curves=True).fit(form, y).predict(form), expected, atol=1e-4
        )


def test_a_linear_model_has_contributions_too(make_table):
    X, effects, _ = make_table(300)
    model = SparseRegressor().fit(X, effects.sum(axis=1))
    new = X[:5].assign(city=["Kyiv", "Rome", "Oslo", "Lima", "Rome"]).set_axis(list("abcde"))
    with pytest.warns(UserWarning, match="Kyiv"):
        terms, predicted = model.contributions(new), model.predict(new)
    np.testing.assert_allclose(terms.sum(axis=1) + model.intercept_, predicted)
    np.testing.assert_allclose(terms["slope"], new["slope"] * model.coef_[2])
    assert list(terms.index) == list("abcde")


def test_a_linear_fit_suggests_curves_only_where_they_help(make_table):
    X, effects, random = make_table()
    noise = random.normal(size=len(X))
    assert "bend with 'bowl', so curves=True" in SparseRegressor().fit(X, effects["bowl"] + noise).summary()
    assert "curves=True" in SparseClassifier().fit(X, effects["wave"] + noise > 0).summary()
    for y in (effects["slope"] + noise * np.exp(X["wave"]), effects["slope"] + 0.2 * effects["bowl"] + noise):
        assert "curves" not in SparseRegressor().fit(X, y).summary()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"curves": 3}, "curves must be True, False or a list"),
        ({"interactions": -1}, "interactions must be a number of pairs"),
        ({"interactions": True}, "interactions must be a number of pairs"),
        ({"interactions": ["wave", "bowl"]}, "list of pairs"),
        ({"interactions": [("wave", "wave")]}, "two different columns"),
        ({"interactions": [("wave", "street")]}, "'street', which has 100 levels"),
        ({"curves": ["waves"]}, "curves names 'waves', which is not one of"),
        ({"curves": ["city"]}, "'city', which is a category"),
        ({"curves": [True, False]}, "mask of length 2"),
        ({"curves": True, "device": "dask"}, "device: .* cluster"),
        ({"curves": True, "positive": True}, "cannot be used with positive"),
        ({"interactions": 2, "max_features": 3}, "cannot be used with max_features"),
        ({"curves": True, "feature_groups": np.arange(8)}, "cannot be used with feature_groups"),
        ({"curves": True, "fit_intercept": False}, "cannot be used with fit_intercept"),
        ({"curves": True, "depth": 3, "init_scale": 1e-6, "stop": 5.0}, "cannot be used with depth"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(arguments, message, make_table):
    X, effects, _ = make_table(300)
    X["street"] = [f"s{row % 100}" for row in range(300)]
    with pytest.raises(ValueError, match=message):
        SparseRegressor(cv="shuffled", **arguments).fit(X, effects["wave"])


def test_a_column_of_no_priority_is_never_used(fitted):
    _, X, _, y = fitted
    assert (
        "wave" not in SparseRegressor(curves=True, feature_priority={"wave": 0}).fit(X, y).coef_table().index
    )
    none = SparseRegressor(curves=True, interactions=2, family="huber", feature_priority=np.zeros(7)).fit(
        X, y
    )
    assert np.ptp(none.predict(X)) == 0
