"""DataFrames as users have them: text, booleans, categories and holes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import tacitfit
from tacitfit import SparseClassifier, SparseCox, SparseRegressor

pytestmark = pytest.mark.filterwarnings("error")

RANDOM, ROWS = np.random.default_rng(0), 300
FRAME = pd.DataFrame(
    {
        "age": RANDOM.uniform(30, 80, ROWS),
        "city": RANDOM.choice(["Oslo", "Rome", "Lima"], ROWS, p=[0.5, 0.3, 0.2]),
        "smoker": RANDOM.random(ROWS) < 0.3,
        "stage": pd.Categorical(RANDOM.integers(1, 4, ROWS), ordered=True),
    }
).join(pd.DataFrame(RANDOM.normal(size=(ROWS, 20))).add_prefix("m"))
SIGNAL = 0.05 * (FRAME.age - 55) + 2 * (FRAME.city == "Rome") - 2 * (FRAME.stage == 2) + FRAME.m3
Y = SIGNAL + 0.3 * RANDOM.normal(size=ROWS)
IS_CASE = RANDOM.logistic(size=ROWS) < SIGNAL
TARGETS = {
    SparseRegressor: Y,
    SparseClassifier: IS_CASE,
    SparseCox: np.column_stack([RANDOM.exponential(np.exp(-SIGNAL)), np.ones(ROWS)]),
}


def encoded(frame):
    levels = {"city=Rome": frame.city == "Rome", "city=Lima": frame.city == "Lima", "smoker": frame.smoker}
    levels |= {f"stage={stage}": frame.stage == stage for stage in (2, 3)}
    return pd.concat([frame[["age"]], pd.DataFrame(levels), frame.filter(regex=r"^m\d")], axis=1).astype(
        float
    )


def with_holes(frame):
    return frame.assign(m3=frame.m3.mask(frame.index < 20), city=frame.city.mask(frame.index % 30 == 0))


@pytest.mark.parametrize("kind", TARGETS)
def test_a_raw_frame_is_its_indicators_in_groups(kind, tmp_path):
    kind().fit(FRAME, TARGETS[kind]).save(tmp_path / "model.tacit")
    model, terms = tacitfit.load(tmp_path / "model.tacit"), encoded(FRAME)
    by_hand = kind(feature_groups=[name.split("=")[0] for name in terms]).fit(terms, TARGETS[kind])
    assert model.feature_names_in_.tolist() == list(terms)
    assert_allclose(model.coef_, by_hand.coef_, atol=1e-9)
    for X in (FRAME, FRAME.iloc[:, ::-1].assign(other="x"), terms):
        assert_allclose(model.predict(X).astype(float), by_hand.predict(terms))


def test_an_integer_categorical_is_not_one_slope():
    weights = SparseRegressor().fit(FRAME, Y).coef_table().weight
    assert_allclose(weights[["stage=2", "stage=3", "city=Rome", "city=Lima"]], [-2, 0, 2, 0], atol=0.15)


def test_the_table_has_the_odds_ratios_of_statsmodels():
    columns = ["age", "city", "smoker", "stage"]
    table = SparseClassifier(keep=columns).fit(FRAME[columns], IS_CASE).coef_table()
    formula = "case ~ age + C(city, Treatment('Oslo')) + smoker + stage"
    peer = np.exp(smf.logit(formula, FRAME.assign(case=IS_CASE.astype(int))).fit(disp=0).params)
    terms = ["city=Lima", "city=Rome", "smoker", "stage=2", "stage=3", "age"]
    assert_allclose(table.odds_ratio[terms], peer.iloc[1:], rtol=1e-6)
    assert table.reference[terms[:-1]].tolist() == ["Oslo", "Oslo", "False", "1", "1"]
    assert table.kept.all()
    assert table.folds.isna().all()


def test_the_table_names_each_familys_ratio_and_each_class():
    X = FRAME.filter(["age", "m3"]).to_numpy()
    assert "hazard_ratio" in SparseCox().fit(X, TARGETS[SparseCox]).coef_table()
    assert "rate_ratio" in SparseRegressor(family="poisson").fit(X, np.exp(Y / 3).round()).coef_table()
    table = SparseClassifier().fit(X, pd.qcut(Y, 3, labels=list("abc"))).coef_table()
    assert list(table) == ["column", "weight_a", "weight_b", "weight_c", "kept", "folds"]
    assert table.index.tolist() == ["x1", "x0"]
    assert SparseRegressor().fit(FRAME, np.ones(ROWS)).coef_table().empty


@pytest.mark.parametrize("keep", [["smoker", "city"], [3, 2], [False, False, True, True, *[False] * 21]])
def test_keep_counts_the_frames_own_columns(keep):
    frame = FRAME.copy()
    frame.insert(0, "visit", pd.date_range("2020", periods=ROWS))
    with pytest.warns(UserWarning, match="Left out 'visit'"):
        table = SparseRegressor(keep=keep).fit(frame, Y).coef_table()
    assert set(table.index[table.kept]) == {"city=Rome", "city=Lima", "smoker"}


@pytest.mark.parametrize(
    "groups",
    [
        {"m7": "pair", "city": "pair"},
        pd.Series({"m7": 0, "city": 0}),
        ["pair" if name in ("city", "m7") else None for name in FRAME],
        [["m7", "city"], ("m8", "m9")],
        {"pair": ["m7", "city"]},
    ],
    ids=["dict", "series", "list", "lists of names", "dict of lists"],
)
def test_feature_groups_take_raw_columns(groups):
    chosen = set(SparseRegressor(feature_groups=groups).fit(FRAME, Y).coef_table().index)
    assert chosen == {*SparseRegressor().fit(FRAME, Y).coef_table().index, "m7"}
    assert "stage=3" in chosen


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_feature_priority_takes_raw_names_and_is_saved(form, tmp_path):
    model = SparseRegressor(feature_priority=form({"m3": 2, "city": 0})).fit(FRAME, Y)
    listed = [{"m3": 2, "city": 0}.get(name, 1) for name in FRAME]
    assert_array_equal(model.coef_, SparseRegressor(feature_priority=listed).fit(FRAME, Y).coef_)
    assert "city" not in set(model.coef_table().column)
    model.save(tmp_path / "model.tacit")
    assert_array_equal(tacitfit.load(tmp_path / "model.tacit").fit(FRAME, Y).coef_, model.coef_)


def test_no_priority_at_all_leaves_the_kept_columns():
    model = SparseRegressor(keep=["city"], feature_priority=[0] * FRAME.shape[1]).fit(FRAME, Y)
    assert set(model.coef_table().column) == {"city"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["town"]}, "keep names 'town'"),
        ({"feature_priority": {"town": 2}}, "feature_priority names 'town'"),
        ({"feature_priority": {"age": -1}}, "at least 0; got -1"),
        ({"feature_priority": {"age": "high"}}, "at least 0; got 'high'"),
        ({"feature_groups": range(26)}, "each of the 24 columns"),
        ({"positive": True}, "categories in .city., .stage."),
        ({"missing": "drop"}, "missing must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(**options).fit(FRAME, Y)


@pytest.mark.parametrize("columns", [list(FRAME), ["age", "m3"]], ids=["raw", "numbers"])
def test_holes_are_refused_by_name(columns):
    model = SparseRegressor().fit(FRAME[columns], Y)
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match=r"""NaN.*'m3'.*missing="fill\""""):
            method(with_holes(FRAME)[columns], Y)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes().astype(object),
        lambda frame: frame.to_numpy(),
        lambda frame: np.ma.masked_equal(frame.fillna(-9).to_numpy(), -9),
    ],
    ids=["frame", "nullable", "objects", "array", "masked"],
)
def test_holes_are_filled_from_the_training_rows(form, tmp_path):
    frame = with_holes(FRAME)[["age", "m3"]]
    filled = frame.fillna(frame.median())
    SparseRegressor(missing="fill").fit(form(frame), Y).save(tmp_path / "model.tacit")
    predicted = tacitfit.load(tmp_path / "model.tacit").predict(form(frame[:10]))
    assert_allclose(predicted, SparseRegressor().fit(filled, Y).predict(filled[:10]))


def test_a_hole_in_a_category_is_a_level():
    assert "city=(missing)" in SparseRegressor(missing="fill").fit(with_holes(FRAME), Y).coef_table().index


def test_an_unseen_level_gets_the_average_effect_and_a_warning():
    model = SparseRegressor().fit(FRAME, Y)
    with pytest.warns(UserWarning, match="average effect.*'city=Bonn'"):
        predicted = model.predict(FRAME.assign(city="Bonn"))
    assert_allclose(predicted.mean(), model.predict(FRAME).mean())
    assert_allclose(np.ptp(predicted - model.predict(FRAME.assign(city="Oslo"))), 0, atol=1e-12)


def test_a_refit_forgets_the_last_table():
    model = SparseRegressor().fit(FRAME, Y).fit(FRAME[["m3"]].to_numpy(), Y)
    assert model.coef_table().index.tolist() == ["x0"]


def test_a_code_for_missing_is_named_even_in_a_wide_frame():
    wide = FRAME.join(pd.DataFrame(np.random.default_rng(1).poisson(20, (ROWS, 80))).add_prefix("gene"))
    with pytest.raises(ValueError, match="row 0: 'last' is -999"):
        SparseRegressor().fit(wide.assign(last=FRAME.age.mask(FRAME.index < 15, -999)), Y)


@pytest.mark.parametrize("name", ["No", "Unnamed: 0"])
def test_a_row_counter_is_left_out(name):
    order = np.argsort(IS_CASE.to_numpy(), kind="stable")
    with pytest.warns(UserWarning, match=f"Left out {name!r}"):
        model = SparseClassifier().fit(FRAME.iloc[order].assign(**{name: range(ROWS)}), IS_CASE.iloc[order])
    assert not model.support_[-1]


@pytest.mark.parametrize("form", [int, "P{}".format])
def test_a_repeated_id_makes_the_groups_that_it_would_if_it_were_given(form):
    frame = FRAME.assign(patient=[form(row // 3) for row in range(ROWS)])
    with pytest.warns(UserWarning, match="'patient' repeat.*100 groups"):
        found = SparseRegressor().fit(frame, Y)
    given = SparseRegressor().fit(frame, Y, groups=np.arange(ROWS) // 3)
    assert_array_equal(found.coef_, given.coef_)


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        (SparseRegressor, 3 * Y + 0.1 * FRAME.m0),
        (SparseClassifier, np.where(IS_CASE, np.where(FRAME.smoker, "drug", "surgery"), "none")),
    ],
)
def test_a_leak_is_named(kind, leak):
    with pytest.warns(UserWarning, match="'after' alone predicts 'y'"):
        kind().fit(FRAME.assign(after=leak), TARGETS[kind])


def test_groups_cannot_overlap():
    with pytest.raises(ValueError, match="names 'city' twice"):
        SparseRegressor(feature_groups=[["m7", "city"], ["city", "m8"]]).fit(FRAME, Y)


def test_a_target_indexed_in_another_order_is_refused():
    with pytest.raises(ValueError, match=r"pass y\.loc\[X\.index\]"):
        SparseRegressor().fit(FRAME, Y[::-1])
    SparseRegressor().fit(FRAME, Y.set_axis(Y.index + 1))


def test_strata_are_not_a_columns_name():
    with pytest.raises(ValueError, match="not a name"):
        SparseCox().fit(FRAME, TARGETS[SparseCox], strata="city")
