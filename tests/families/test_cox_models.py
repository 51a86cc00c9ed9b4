"""Cox models with strata, late entry and ties, against statsmodels and R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.duration.hazard_regression import PHReg

import tacitfit
from tacitfit import SparseCox

pytestmark = pytest.mark.filterwarnings("error")


def cohort(rows=240, columns=3):
    """Stops are whole numbers, so they tie, and starts are not, since the peers differ on such a tie."""
    random = np.random.default_rng(0)
    X, site = random.normal(size=(rows, columns)), random.integers(3, size=rows)
    start = random.integers(0, 5, rows) + 0.5
    wait = random.exponential(3 * (1 + site) * np.exp(X[:, 1] - 0.7 * X[:, 0]))
    stop = np.ceil(start + np.minimum(wait, 12))
    y = np.column_stack([start, stop, (wait < 12) & (random.random(rows) < 0.8)])
    return X, y, np.array(["north", "south", "west"])[site]


X, Y, SITE = cohort()
EVERY = [0, 1, 2]


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("strata", [None, SITE], ids=["pooled", "strata"])
def test_kept_weights_are_those_of_statsmodels(ties, late, strata):
    offset = 0.3 * X[:, 2] ** 2
    model = SparseCox(keep=EVERY, ties=ties).fit(X, Y if late else Y[:, 1:], offset=offset, strata=strata)
    peer = PHReg(Y[:, 1], X, Y[:, 2], Y[:, 0] if late else None, strata, offset, ties)
    assert_allclose(model.coef_, peer.fit().params, atol=1e-6)


# R's survival 3.8.12, with
# fit <- coxph(Surv(start, stop, event) ~ a + b + c + strata(site), weights = w, ties = ties),
# then summary(survfit(fit, first_two_rows), times = c(3, 8)) and concordance(fit).
FROM_R = {
    "breslow": (
        [0.6074516, -0.72990461, 0.00013957],
        [0.70401709, 0.34198743, 0.8637722, 0.48707948],
        0.73654535,
    ),
    "efron": (
        [0.68653038, -0.7799906, 0.00445693],
        [0.67577554, 0.3070864, 0.8560091, 0.46370972],
        0.73675812,
    ),
}


@pytest.mark.parametrize("ties", FROM_R)
def test_weights_curves_and_concordance_are_those_of_r(ties):
    y, weights = np.floor(Y), 0.5 + np.arange(len(Y)) % 4  # now starts tie with stops too
    model = SparseCox(keep=EVERY, ties=ties).fit(X, y, sample_weight=weights, strata=SITE)
    coef, curves, concordance = FROM_R[ties]
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.predict_survival(X[:2], [3, 8], strata=SITE[:2]).ravel(), curves, atol=1e-6)
    assert model.score(X, y, weights, strata=SITE) == pytest.approx(concordance, abs=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_cutting_a_subjects_time_in_two_changes_nothing(ties):
    cut, subject = (Y[:, 0] + Y[:, 1]) / 2, np.tile(np.arange(len(Y)), 2)
    pieces = np.vstack([np.column_stack([Y[:, 0], cut, 0 * cut]), np.column_stack([cut, Y[:, 1:]])])
    whole = SparseCox(keep=EVERY, ties=ties).fit(X, Y, strata=SITE)
    model = SparseCox(keep=EVERY, ties=ties).fit(X[subject], pieces, groups=subject, strata=SITE[subject])
    assert_allclose(model.predict_survival(X, strata=SITE), whole.predict_survival(X, strata=SITE), atol=1e-6)
    assert model.score(X[subject], pieces, strata=SITE[subject]) == pytest.approx(
        whole.score(X, Y, strata=SITE)
    )


def test_a_column_that_only_follows_the_strata_is_not_chosen():
    X, y, site = cohort(600, 200)
    X[:, 2] = np.unique(site, return_inverse=True)[1] + 0.1 * X[:, 2]
    assert SparseCox().fit(X, y).support_[2]
    model = SparseCox(ties="efron").fit(X, y, strata=site)
    assert np.flatnonzero(np.abs(model.coef_) > 0.15).tolist() == [0, 1]
    assert_allclose(model.coef_[:2], [0.7, -1], atol=0.2)


def test_a_stratum_with_no_events_adds_nothing_and_is_named():
    y, others = Y * np.where(SITE == "south", [[1], [1], [0]], 1).T, SITE != "south"
    with pytest.warns(UserWarning, match="no events.*'south'"):
        model = SparseCox(keep=EVERY).fit(X, y, strata=SITE)
    without = SparseCox(keep=EVERY).fit(X[others], y[others], strata=SITE[others])
    assert_allclose(model.coef_, without.coef_, atol=1e-6)
    assert_array_equal(model.predict_survival(X[:3], [2, 5], strata="south"), 1)


@pytest.mark.parametrize(
    "strata",
    [
        pd.Series(SITE, dtype="category"),
        np.unique(SITE, return_inverse=True)[1],
        pd.DataFrame({"north": SITE == "north", "side": np.where(SITE == "west", "w", "e")}),
    ],
    ids=["categorical", "numbers", "two columns"],
)
def test_any_labels_serve_as_strata_and_are_saved(strata, tmp_path):
    SparseCox(ties="efron").fit(X, Y, strata=strata).save(tmp_path / "cox.tacit")
    expected = SparseCox(ties="efron").fit(X, Y, strata=SITE).predict_survival(X[:9], strata=SITE[:9])
    assert_allclose(
        tacitfit.load(tmp_path / "cox.tacit").predict_survival(X[:9], strata=strata[:9]), expected
    )


def test_a_stratum_whose_rows_have_no_weight_has_no_baseline():
    model = SparseCox().fit(X, Y, sample_weight=SITE != "south", strata=SITE)
    assert model.strata_.tolist() == ["north", "west"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict_survival(X[:2], strata=["north", "east"]), "'east'.*no baseline"),
        (lambda model: model.predict_survival(X), "pass strata=.*'north'"),
        (lambda model: model.score(X, Y), "pass strata="),
        (lambda model: model.fit(X, Y).predict_survival(X, strata=SITE), "fitted without strata"),
        (lambda model: model.fit(X, Y[:, [1, 0, 2]]), "stop in y must be after its start, but row 0"),
        (lambda model: model.fit(X, Y[:, [0, 0, 2]]), "stop in y must be after its start"),
        (lambda model: model.fit(X, Y, strata=SITE[1:]), "240 and 239 rows"),
        (lambda model: model.fit(X, Y, strata=[None, *SITE[1:]]), "row 0 has no label"),
        (lambda model: model.fit(X, Y, strata=X[:, 0]), "alone in its stratum"),
        (lambda model: model.set_params(ties="exact").fit(X, Y), "ties must be"),
    ],
)
def test_mistakes_are_named(call, message):
    model = SparseCox().fit(X, Y, strata=SITE)
    with pytest.raises(ValueError, match=message):
        call(model)


def test_survival_past_the_follow_up_of_a_stratum_is_nan():
    y = np.where((SITE == "west")[:, None], Y * [10, 10, 1], Y)
    model = SparseCox().fit(X, y, strata=SITE)
    with pytest.warns(UserWarning, match="100 is past the last follow-up of a stratum, at 17"):
        chances = model.predict_survival(X[:2], [17, 100], strata=["west", "north"])
    assert np.isnan(chances).tolist() == [[False, False], [False, True]]
    with pytest.warns(UserWarning, match="past the last follow-up, at 17"):
        SparseCox().fit(X, Y[:, 1:]).predict_survival(X[:1], [5, 100])
