from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, discover, effects
from tacitfit._estimators.sparse.prepared import Prepared

ROTTERDAM = Path(__file__).parents[3] / "shared" / "data" / "raw" / "rotterdam.csv.gz"
TESTED = ["dose", "arm"]


def study():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"dose": random.normal(size=300), "age": random.normal(size=300)})
    X["dose"] += X["age"]
    X["arm"] = pd.Categorical(random.choice(list("abc"), 300), ordered=True)
    predictor = X["dose"] / 2 - X["age"] / 3 + (X["arm"] == "c")
    time = np.ceil(10 * random.exponential(np.exp(-predictor)) ** (1 + (X["arm"] == "c")))
    outcomes = {
        "number": predictor + random.normal(size=300),
        "case": random.logistic(size=300) < predictor,
        "count": random.poisson(np.exp(predictor)),
        "start": np.floor(time * random.random(300) / 2),
        "time": time,
        "event": random.random(300) < 0.8,
    }
    return X, pd.DataFrame(outcomes)


X, Y = study()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def errors_of(table):
    return (table["high"] - table["low"]) / (2 * 1.96)


@pytest.mark.parametrize(
    ("estimator", "y", "keywords", "in_r", "errors_in_r", "zph"),
    [
        (SparseRegressor(), "number", {}, [0.50887, -0.04637, 0.90079], [0.059, 0.153, 0.147], None),
        (SparseClassifier(), "case", {}, [0.63272, -0.07606, 0.4498], [0.133, 0.312, 0.301], None),
        (
            SparseRegressor(family="poisson"),
            "count",
            {},
            [0.48097, -0.1186, 0.89054],
            [0.041, 0.146, 0.117],
            None,
        ),
        (
            SparseCox(),
            ["time", "event"],
            {},
            [0.42469, 0.05301, 0.93743],
            [0.068, 0.168, 0.169],
            [0.90299, 9.351e-6],
        ),
        (
            SparseCox(ties="efron"),
            ["start", "time", "event"],
            {"strata": np.arange(300) % 3},
            [0.37745, 0.05183, 0.90045],
            [0.072, 0.172, 0.181],
            [0.54074, 3.8475e-4],
        ),
    ],
)
def test_few_covariates_give_what_glm_coxph_and_cox_zph_do(estimator, y, keywords, in_r, errors_in_r, zph):
    """The figures are from R's survival 3.8, whose errors are not robust ones."""
    table = effects(estimator, X, Y[y], TESTED, **keywords)
    assert table.index.tolist() == ["dose", "arm=b", "arm=c"]
    assert_allclose(table["effect"], in_r, atol=5e-4)
    assert_allclose(errors_of(table), errors_in_r, rtol=0.2)
    if y != "number":
        assert_allclose(table.filter(like="ratio"), np.exp(table[["effect", "low", "high"]]))
    if zph:
        assert_allclose(table["proportional_p"][:2], zph, rtol=0.01)


def test_the_error_is_hc3_and_the_p_value_agrees_with_the_interval():
    design = np.column_stack([X[["dose", "age"]], np.ones(300)])
    solver = np.linalg.pinv(design)
    left_out = (Y["number"] - design @ solver @ Y["number"]) / (1 - np.diag(design @ solver))
    row = effects(SparseRegressor(keep="dose"), X[["dose", "age"]], Y["number"]).iloc[0]
    assert errors_of(row) == pytest.approx(np.linalg.norm(solver[0] * left_out), rel=0.02)
    row = effects(SparseRegressor(), X, Y["number"], "arm=b").iloc[0]
    assert effects(SparseRegressor(), X, Y["number"], "arm=b", 1 - row["p_value"])["high"].iloc[
        0
    ] == pytest.approx(0, abs=1e-9)


def test_confounders_that_barely_move_the_outcome_are_adjusted_for(random):
    rows = []
    for _ in range(30):
        covariates = random.normal(size=(150, 100))
        confounding = covariates[:, :4].sum(axis=1)
        treatment = confounding + random.normal(size=150) / 2
        y = treatment + confounding / 4 + random.normal(size=150)
        rows.append(effects(SparseRegressor(keep=0), np.column_stack([treatment, covariates]), y))
    table = pd.concat(rows)
    assert table["effect"].mean() == pytest.approx(1, abs=0.08)  # unadjusted, it is 1.24
    assert np.mean((table["low"] < 1) & (table["high"] > 1)) > 0.85


def test_copies_of_rows_in_groups_do_not_narrow_the_interval():
    copies = np.repeat(np.arange(300), 4)
    for estimator, y in [(SparseClassifier(), Y["case"]), (SparseCox(), Y[["time", "event"]])]:
        once, grouped = (
            effects(estimator, X, y, "dose"),
            effects(estimator, X.iloc[copies], y.iloc[copies], "dose", groups=copies),
        )
        assert_allclose(grouped[["effect", "low", "high"]], once[["effect", "low", "high"]], atol=0.015)


def test_a_treatment_of_few_groups_has_their_degrees_of_freedom(random):
    groups = np.arange(200) // 25
    y = random.normal(size=8)[groups] + random.normal(size=200) / 10
    row = effects(SparseRegressor(keep=0), groups[:, None] % 2, y, groups=groups).iloc[0]
    means = y.reshape(4, 2, 25).mean(axis=2)
    assert_allclose(
        row[["low", "high"]], stats.ttest_ind(means[:, 1], means[:, 0]).confidence_interval(), rtol=0.2
    )


@pytest.mark.parametrize("name", ["age", "arm"])
def test_rows_with_a_missing_confounder_are_left_out_and_not_filled(name):
    is_known = np.arange(300) % 3 > 0
    with pytest.warns(UserWarning, match="only 200 of 300 rows"):
        table = effects(
            SparseRegressor(missing="fill"), X.assign(**{name: X[name][is_known]}), Y["number"], "dose"
        )
    assert_allclose(table, effects(SparseRegressor(), X[is_known], Y["number"][is_known], "dose"), 1e-3)


def test_noise_that_crowds_the_refit_is_left_out_of_it(random, monkeypatch):
    covariates = random.normal(size=(100, 60))
    monkeypatch.setattr(Prepared, "pilot", lambda _: crowded)
    crowded = SimpleNamespace(
        coef=np.ones((1, 60)), frequency=np.where(np.arange(60) < 3, 1, 0.6), predictor=np.zeros((100, 1))
    )
    y = covariates[:, :3].sum(axis=1) + random.normal(size=100)
    assert_allclose(
        effects(SparseRegressor(keep=0), covariates, y),
        effects(SparseRegressor(keep=0), covariates[:, :3], y),
    )


def test_several_classes_and_targets_have_a_row_each():
    labels, numbers = pd.cut(Y["number"], [-9, 0, 1, 9], labels=list("lmz")).astype(str), X[["dose", "age"]]
    table = effects(SparseClassifier(), numbers, labels, "dose")
    coef = LogisticRegression(C=1e6, tol=1e-8).fit(numbers, labels).coef_[:, 0]
    assert table.index.tolist() == [("dose", "m"), ("dose", "z")]
    assert_allclose(table["effect"], coef[1:] - coef[0], atol=0.005)
    both = effects(SparseRegressor(), X, Y[["number", "count"]], "dose")
    assert_allclose(
        both.loc["dose", "count"][:3], effects(SparseRegressor(), X, Y["count"], "dose").iloc[0, :3], 1e-3
    )


def test_a_sparse_matrix_weights_and_offsets_are_taken():
    numbers, weights = X[["dose", "age"]].to_numpy(), 1.0 + np.arange(300) % 3
    table = effects(
        SparseRegressor(),
        sp.csr_array(numbers),
        Y["number"],
        [True, False],
        sample_weight=weights,
        offset=X["dose"],
    )
    root = np.sqrt(weights)
    slope = np.linalg.lstsq(np.column_stack([numbers, np.ones(300)]) * root[:, None], Y["number"] * root)[0][
        0
    ]
    assert table.loc["x0", "effect"] == pytest.approx(slope - 1)


@pytest.mark.parametrize(
    ("column", "y", "cause"),
    [
        (X["age"] * 2, "number", "other columns determine it"),
        (Y["case"] & (X["age"] > 1), "case", "separated"),
        (np.arange(300) == 0, "number", "too few rows or groups"),
    ],
)
def test_an_effect_that_the_data_cannot_show_is_refused_or_nan_with_its_cause(column, y, cause):
    estimator, frame = SparseRegressor() if y == "number" else SparseClassifier(), X.assign(odd=1.0 * column)
    with pytest.raises(ValueError, match=f"'odd' cannot be estimated: .*{cause}"):
        effects(estimator, frame, Y[y], "odd")
    with pytest.warns(UserWarning, match=cause):
        assert effects(estimator, frame, Y[y], ["odd", "dose"])["effect"].isna().tolist() == [True, False]


def test_a_column_of_many_levels_is_adjusted_for_but_gets_no_effects():
    frame = X.assign(site=pd.Categorical(np.arange(300) // 5))
    with pytest.warns(UserWarning, match="over 50 levels"):
        table = effects(SparseRegressor(keep=["dose", "site"]), frame, Y["number"])
    assert table.dropna().index.tolist() == ["dose"]


def test_more_covariates_than_the_rows_can_bear_are_refused(random):
    with pytest.raises(ValueError, match="too few complete rows, or events, to adjust for 20 terms"):
        effects(SparseRegressor(keep=range(20)), random.normal(size=(30, 20)), random.normal(size=30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a column"),
        ({"columns": "dos"}, "'dos'"),
        ({"columns": "dose", "coverage": 95}, "coverage"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        effects(SparseRegressor(), X, Y["number"], **arguments)


@pytest.mark.skipif(not ROTTERDAM.exists(), reason="the shared data are not here")
def test_rotterdam_has_the_hazard_ratios_of_coxph():
    frame = pd.read_csv(ROTTERDAM).drop(columns=["pid", "rtime", "recur"])
    y = frame[["dtime", "death"]]
    table = effects(SparseCox(keep=["hormon", "chemo"]), frame.drop(columns=y.columns), y)
    assert_allclose(table["ratio"], [1.009, 1.046], atol=0.001)


def test_a_curved_confounder_is_adjusted_for_with_curves(random):
    confounder = random.uniform(-2, 2, 1000)
    frame = pd.DataFrame({"z": confounder, "dose": confounder**2 + random.normal(size=1000)})
    y = frame["dose"] + 2 * confounder**2 + random.normal(size=1000)
    assert effects(SparseRegressor(), frame, y, "dose")["low"].iloc[0] > 2
    assert effects(SparseRegressor(curves=True), frame, y, "dose")["effect"].iloc[0] == pytest.approx(
        1, abs=0.1
    )


def test_findings_get_the_test_of_proportional_hazards_too():
    findings = discover(SparseCox(keep="age"), X, Y[["time", "event"]]).set_index("lead")
    assert_allclose(findings.loc[TESTED, "proportional_p"], [0.90299, 9.351e-6], rtol=0.01)


def test_the_effect_of_one_random_walk_on_another_has_the_error_of_their_steps(random):
    walks = random.normal(size=(400, 3)).cumsum(axis=0)
    table = effects(SparseRegressor(keep=0), walks[:, :2], walks @ [0.5, 1, 1], times=np.arange(400))
    assert table["low"].iloc[0] < 0.5 < table["high"].iloc[0]
    assert errors_of(table).iloc[0] == pytest.approx(1 / np.sqrt(400), rel=0.25)


def test_a_short_panel_counts_by_its_series(random):
    firms, years = np.divmod(np.arange(300), 3)
    frame = pd.DataFrame({"size": random.normal(size=100)[firms]}, pd.MultiIndex.from_arrays([firms, years]))
    y = random.normal(size=100)[firms] + random.normal(size=300) / 3
    by_time, by_firm = (
        effects(SparseRegressor(), frame, y, "size", **how) for how in ({"times": years}, {"groups": firms})
    )
    assert_allclose(by_time, by_firm)


def test_few_cases_a_term_do_not_inflate_an_odds_ratio(random):
    estimates = []
    for _ in range(60):
        covariates = random.normal(size=(200, 25))
        y = random.logistic(size=200) < covariates[:, 0]
        estimates.append(effects(SparseClassifier(keep=range(25)), covariates, y, 0)["effect"].iloc[0])
    assert np.mean(estimates) == pytest.approx(1, abs=0.08)  # maximum likelihood has 1.2
