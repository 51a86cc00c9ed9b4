"""Cox's loss and concordance against their definitions, written out pair by pair."""

import numpy as np
import pytest

from tacitfit._families import family_named

COX = family_named("cox")
MODELS = pytest.mark.parametrize(
    ("ties", "late", "strata"),
    [(ties, late, strata) for ties in ("breslow", "efron") for late in (False, True) for strata in (1, 4)],
)


def cohort(late, strata, rows=60):
    """Whole-number times, so that stops tie with each other and with starts. Some rows have no weight."""
    random = np.random.default_rng(strata + late)
    start = random.integers(0, 6, rows) if late else np.full(rows, -1)
    y = np.column_stack([start, start + random.integers(1, 7, rows), random.random(rows) < 0.6]).astype(float)
    weights = random.uniform(0.2, 3, rows) * (random.random(rows) < 0.8)
    return y, random.integers(strata, size=rows), weights, random.normal(size=rows)


def at_risk(y, stratum, row):
    return (stratum == stratum[row]) & (y[:, 0] < y[row, 1]) & (y[row, 1] <= y[:, 1])


def defined(y, stratum, weights, log_risk, ties):
    """The loss up to a constant, minus its gradient, and its Hessian."""
    share, is_event = weights / weights.sum(), (y[:, 2] > 0) & (weights > 0)
    loss, residual, hessian = -(share * is_event) @ log_risk, share * is_event, np.zeros((len(y), len(y)))
    for row in np.flatnonzero(is_event):
        tied = is_event & (stratum == stratum[row]) & (y[:, 1] == y[row, 1])
        gone = tied[:row].sum() / tied.sum() if ties == "efron" else 0
        risk = share * np.exp(log_risk) * (at_risk(y, stratum, row) - gone * tied)
        chance, weight = risk / risk.sum(), share[tied].mean()
        loss, residual = loss + weight * np.log(risk.sum()), residual - weight * chance
        hessian += weight * (np.diag(chance) - np.outer(chance, chance))
    return loss, residual, hessian


def fold_loss(y, stratum, weights, ties, late):
    response = COX.response(y if late else y[:, 1:], np.ones(len(y)), strata=stratum, ties=ties)
    return response.loss().with_share(weights / weights.sum())


@MODELS
def test_loss_gradient_and_hessian_are_exact_whatever_the_held_out_rows_hold(ties, late, strata):
    y, stratum, weights, log_risk = cohort(late, strata)
    loss = fold_loss(y, stratum, weights, ties, late)
    at = loss.at(np.where(weights > 0, log_risk + 1000 * stratum, 1e200))
    value, residual, hessian = defined(y, stratum, weights, log_risk, ties)
    null = defined(y, stratum, weights, 0 * log_risk, ties)[0]
    assert at.row_loss.sum() - loss.at(0.0).row_loss.sum() == pytest.approx(value - null, abs=1e-11)
    assert at.residual[0] == pytest.approx(residual, abs=1e-12)
    assert np.vstack([loss.hessian_product(at, unit) for unit in np.eye(len(y))]) == pytest.approx(hessian)
    assert (at.curvature[0] >= np.diag(hessian) - 1e-12).all()


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_a_large_risk_that_enters_late_leaves_the_small_ones_exact(ties):
    y, stratum, weights, log_risk = cohort(late=True, strata=1)
    for trend in (8, -8):  # risks that span 17 orders of magnitude
        steep = log_risk + trend * y[:, 0]
        residual = fold_loss(y, stratum, weights, ties, late=True).at(steep).residual[0]
        assert residual == pytest.approx(defined(y, stratum, weights, steep, ties)[1], abs=1e-11)


@MODELS
def test_a_perfect_order_has_no_loss(ties, late, strata):
    y, stratum, weights, _ = cohort(late, strata)
    y[:, 1:] = np.column_stack([y[:, 0] + 1 if late else np.minimum(y[:, 1], 3), np.ones(len(y))])
    log_risk = np.zeros(len(y)) if late else -40 * y[:, 1]
    assert fold_loss(y, stratum, weights, ties, late).at(log_risk).row_loss == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("strata", [1, 4])
def test_concordance_compares_an_event_only_with_its_own_risk_set(late, strata):
    y, stratum, weights, risk = cohort(late, strata)
    risk, right, pairs = risk.round(), 0, 0
    for row in np.flatnonzero(y[:, 2]):
        others = weights * at_risk(y, stratum, row) * ~((y[:, 1] == y[row, 1]) & (y[:, 2] > 0))
        right += weights[row] * others @ (np.sign(risk[row] - risk) + 1) / 2
        pairs += weights[row] * others.sum()
    scores = COX.scores(y if late else y[:, 1:], risk, weights, strata=stratum)
    assert scores["concordance"] == pytest.approx(right / pairs)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-12, 0), (1e9, 0), (60, 1.7e9)])
def test_times_that_differ_only_by_rounding_are_tied(unit, origin):
    random = np.random.default_rng(0)
    months, entry = random.integers(1, 7, 400), random.uniform(40, 70, 400).round(1)
    times = origin + unit * ((entry + months / 10).round(1) - entry)
    checked = family_named("cox").check(np.column_stack([times, months < 6]), 400)[:, 0]
    assert np.array_equal(np.unique(checked, return_inverse=True)[1], months - 1)
