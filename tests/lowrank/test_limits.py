"""Holes that lie below a detection limit, and amounts on the log scale."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import t, truncnorm

from tacitfit import MatrixCompleter, load
from tacitfit._lowrank.filling.tails import Tails


@pytest.fixture(scope="module")
def amounts():
    """Correlated lognormal amounts, each column's limit, and the table without what lies under it."""
    random = np.random.default_rng(0)
    truth = np.exp(
        random.normal(size=(300, 2)) @ random.normal(size=(2, 8)) + 0.3 * random.normal(size=(300, 8))
    )
    limits = np.quantile(truth, 0.25, axis=0)
    return truth, limits, np.where(truth < limits, np.nan, truth)


def log_error(filled, truth, holes):
    return np.sqrt(np.mean(np.log(filled / truth)[holes] ** 2))


def test_fills_intervals_and_draws_lie_under_the_limit_and_beat_half_of_it(amounts, tmp_path):
    truth, limits, table = amounts
    MatrixCompleter().fit(table, below=limits).save(tmp_path / "model")
    model, holes = load(tmp_path / "model"), np.isnan(table)
    filled, (low, high), draws = (
        model.transform(table),
        model.transform_interval(table),
        model.sample(table, 3),
    )
    for each in (filled, low, high, *draws):
        assert ((each > 0) & (each <= limits))[holes].all()
        assert_array_equal(each[~holes], truth[~holes])
    assert log_error(filled, truth, holes) < 0.7 * log_error(limits / 2, truth, holes)
    assert 0.85 < np.mean(((low <= truth) & (truth <= high))[holes]) < 0.95
    assert np.log(draws[0]).std() == pytest.approx(np.log(truth).std(), rel=0.05)


def test_a_lone_column_gets_the_mean_of_a_truncated_normal():
    values = np.random.default_rng(0).normal(size=(3000, 1))
    filled = MatrixCompleter().fit_transform(np.where(values < -0.5, np.nan, values), below=-0.5)
    assert_allclose(filled[values < -0.5], truncnorm.mean(-np.inf, -0.5), atol=0.05)


def test_a_hole_with_no_limit_is_an_ordinary_one(amounts):
    truth, limits, table = amounts
    is_lost = (np.random.default_rng(1).random(table.shape) < 0.1) & ~np.isnan(table)
    given, below = np.where(is_lost, np.nan, table), np.where(np.isnan(table), limits, np.nan)
    model = MatrixCompleter().fit(given, below=below)
    filled = model.transform(given)
    assert (filled <= limits)[np.isnan(table)].all()
    assert log_error(filled, truth, is_lost) < 0.45
    assert_allclose(model.transform(given[:50], below=below[:50]), filled[:50])


@pytest.mark.parametrize("rows", [slice(None), slice(20)], ids=["all", "few"])
def test_limits_may_come_after_the_fit(amounts, rows):
    _, limits, table = amounts
    filled = MatrixCompleter().fit(table).transform(table[rows], below=limits)
    assert ((filled >= 0) & (filled <= limits))[np.isnan(table[rows])].all()


def test_limits_by_name_and_by_the_least_value(amounts):
    frame = pd.DataFrame(amounts[2], columns=list("abcdefgh")).assign(site=["x", "y"] * 150)
    least = frame.min(numeric_only=True)
    by_name = MatrixCompleter().fit_transform(frame, below=least.to_dict())
    pd.testing.assert_frame_equal(MatrixCompleter().fit_transform(frame, below="min"), by_name)
    assert (by_name[least.index].min() < least).all()


def test_skewed_amounts_are_filled_on_the_log_scale(amounts):
    truth = amounts[0]
    holes = np.random.default_rng(1).random(truth.shape) < 0.15
    table = np.where(holes, np.nan, truth)
    logs = np.exp(MatrixCompleter().fit_transform(np.log(table)))
    assert log_error(MatrixCompleter().fit_transform(table), truth, holes) < 1.2 * log_error(
        logs, truth, holes
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: MatrixCompleter().fit(X, below=[1, 2, 3]), "broadcast"),
        (lambda X: MatrixCompleter().fit(X, below="max"), '"min"'),
        (lambda X: MatrixCompleter().fit(pd.DataFrame(X), below={"lead": 1}), "no column for"),
        (lambda X: MatrixCompleter().fit(sp.csr_array(X), below=1), "dense table"),
        (lambda X: MatrixCompleter(psd=True).fit(X, below=1), "psd"),
        (lambda X: MatrixCompleter().fit(X, weights=X, below=1), "weights"),
    ],
)
def test_what_limits_cannot_serve_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.ones((6, 6)))


def test_heavy_tails_have_students_distribution():
    errors, tails = np.array([-40, -3, -0.2, 0, 1, 8]), Tails(are_heavy=True)
    assert_allclose(tails.log_cdf(errors), t.logcdf(errors, 4))
    assert_allclose(tails.quantiles(tails.log_cdf(errors)), errors, atol=1e-6)


def test_intervals_allow_for_noise_that_is_heavy_and_grows_towards_the_limit():
    random = np.random.default_rng(0)
    level = random.normal(size=(600, 1))
    truth = level + 0.25 * np.exp(-0.4 * level) * random.standard_t(3, (600, 8))
    table = np.where(truth < -1, np.nan, truth)
    low, high = MatrixCompleter(robust=False).fit(table, below=-1).transform_interval(table)
    assert np.mean(((low <= truth) & (truth <= high))[truth < -1]) > 0.85


def test_a_column_of_codes_or_of_no_values_is_still_filled_under_its_limit(amounts):
    frame = (
        pd.DataFrame(amounts[0][:, :3]).assign(steps=[np.nan, 5, 10] * 100, none=np.nan).rename(columns=str)
    )
    filled = MatrixCompleter(robust=False).fit_transform(frame, below={"steps": 5, "none": 2})
    assert (filled[::3, 3] < 5).all()
    assert_allclose(filled[:, 4], 1)
