"""Tables whose rows are times."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from tacitfit import MatrixCompleter, load

SHAPES = ["single cells", "runs", "whole rows"]


def rmse(filled, truth, holes):
    return np.sqrt(np.mean((np.asarray(filled) - truth)[holes] ** 2))


def straight_lines(table):
    return pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()


@pytest.mark.parametrize("shape", SHAPES)
def test_order_beats_both_straight_lines_and_the_plain_fill(panel, hide, shape):
    truth = panel()
    holes = hide(truth.shape, shape)
    table = np.where(holes, np.nan, truth)
    filled = MatrixCompleter(ordered=True).fit_transform(table)
    others = straight_lines(table), MatrixCompleter().fit_transform(table)
    assert rmse(filled, truth, holes) < 0.8 * min(rmse(each, truth, holes) for each in others)
    assert_array_equal(filled[~holes], truth[~holes])


def test_holes_in_an_autoregression_get_their_conditional_mean():
    truth = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(3000, 4)), axis=0)
    table, rows = truth.copy(), np.arange(5, 2990, 7)
    table[rows] = np.nan
    expected = 0.7 / (1 + 0.7**2) * (truth[rows - 1] + truth[rows + 1])
    assert np.std(MatrixCompleter(ordered=True).fit_transform(table)[rows] - expected) < 0.12


def test_a_daily_lag_is_found(panel, hide):
    truth = panel(cycle=17)
    model = MatrixCompleter(ordered=True).fit(np.where(hide(truth.shape, "whole rows"), np.nan, truth))
    assert 17 in model._filler.model.time_order.dynamics.own.lags


def test_a_false_order_costs_little(panel, hide):
    truth = np.random.default_rng(0).permutation(panel())
    holes = hide(truth.shape, "single cells")
    table = np.where(holes, np.nan, truth)
    ordered, plain = (MatrixCompleter(ordered=flag).fit_transform(table) for flag in (True, False))
    assert rmse(ordered, truth, holes) < 1.02 * rmse(plain, truth, holes)


def test_a_new_stretch_is_filled_with_what_was_learned(panel, hide, tmp_path):
    truth = panel(900)
    holes = hide(truth.shape, "whole rows")
    table = np.where(holes, np.nan, truth)
    model = MatrixCompleter(ordered=True).fit(table[:600])
    filled = model.transform(table[600:])
    lines = straight_lines(table[600:])
    assert rmse(filled, truth[600:], holes[600:]) < 0.6 * rmse(lines, truth[600:], holes[600:])
    assert np.isfinite(model.transform(np.full((1, 12), np.nan))).all()
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").transform(table[600:]), filled)


def test_an_index_of_dates_sorts_the_rows_and_shows_absent_times(hide):
    truth = np.sin(np.arange(600)[:, None] / np.linspace(3, 9, 12))
    frame = pd.DataFrame(np.where(hide(truth.shape, "single cells"), np.nan, truth))
    frame.index = pd.date_range("2024-03-01", periods=len(frame), freq="h", tz="Europe/Oslo")
    is_present = np.random.default_rng(2).random(len(frame)) > 0.2
    present = frame[is_present]
    filled = MatrixCompleter(ordered=True).fit_transform(present)
    order = np.random.default_rng(3).permutation(len(present))
    assert_allclose(MatrixCompleter(ordered=True).fit_transform(present.iloc[order]), filled[order])
    holes, squeezed = present.isna().to_numpy(), MatrixCompleter(ordered=True).fit_transform(present.values)
    assert rmse(filled, truth[is_present], holes) < 0.5 * rmse(squeezed, truth[is_present], holes)


def test_max_gap_leaves_only_longer_gaps_empty(panel):
    table = panel(200)
    table[20:25, 0] = table[50:56, 1] = table[:6, 2] = np.nan
    is_empty = np.isnan(MatrixCompleter(ordered=True, max_gap=5).fit_transform(table))
    assert_array_equal(is_empty[:, 1:], np.isnan(table[:, 1:]))
    assert not is_empty[:, 0].any()


def test_the_summary_names_empty_rows_and_suggests_order_only_where_it_helps():
    table = np.cumsum(np.random.default_rng(0).normal(size=(200, 6)), axis=0)
    table[17], table[:, 4] = np.nan, np.nan
    summary = " ".join(MatrixCompleter().fit(table).summary().split())
    assert "1 row had nothing to go on, and got the average row: '17'" in summary
    assert "1 column had nothing to go on" in summary
    assert "ordered=True" in summary
    assert "ordered=True" not in MatrixCompleter().fit(np.random.default_rng(1).permutation(table)).summary()


@pytest.mark.parametrize("size", [(3, 2), (8, 1), (12, 40), (40, 300)])
def test_tables_of_any_proportions(size):
    table = np.cumsum(np.random.default_rng(0).normal(size=size), axis=0)
    table[1] = np.nan
    assert np.isfinite(MatrixCompleter(ordered=True, robust=False).fit_transform(table)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: MatrixCompleter(ordered=True).fit(sp.csr_array(X)), "dense table"),
        (lambda X: MatrixCompleter(ordered=True).fit_entries([0, 1], [0, 1], [1, 2]), "list of entries"),
        (lambda X: MatrixCompleter(ordered=True, psd=True).fit(X), "psd"),
        (lambda X: MatrixCompleter(ordered=True).fit(X, weights=X), "weights"),
        (lambda X: MatrixCompleter(ordered="index").fit(X), "index"),
        (lambda X: MatrixCompleter(max_gap=3).fit(X), "ordered=True"),
    ],
)
def test_what_order_cannot_serve_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.ones((6, 6)))
