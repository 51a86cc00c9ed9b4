"""Cells that the rest of the table cannot explain."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from tacitfit import MatrixCompleter

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def problem(planted):
    return planted((200, 40), noise=0.2, share=0.7)


def spoilt(table, share, seed=0):
    random = np.random.default_rng(seed)
    is_outlier = (random.random(table.shape) < share) & ~np.isnan(table)
    return table + is_outlier * 10 * np.nanstd(table, axis=0) * random.choice(
        [-1, 1], table.shape
    ), is_outlier


@pytest.mark.parametrize("ordered", [False, True])
def test_a_code_for_missing_is_listed_and_harms_nothing(problem, ordered):
    table, (row, column) = problem.table.copy(), np.argwhere(~problem.holes)[50]
    table[row, column] = -9999
    model = MatrixCompleter(ordered=ordered)
    with pytest.warns(UserWarning, match="1 outlier.*-9999"):
        filled = model.fit_transform(table)
    blank = np.where(table == -9999, np.nan, table)
    assert problem.error(filled) < 1.02 * problem.error(MatrixCompleter(ordered=ordered).fit_transform(blank))
    assert filled[row, column] == -9999
    assert_allclose(model.outliers_, [[row, column, -9999, problem.truth[row, column]]], atol=0.4)


@pytest.mark.parametrize("as_entries", [False, True])
def test_many_moved_cells_are_found(problem, as_entries):
    (table, is_outlier), model = spoilt(problem.table, 0.02), MatrixCompleter()
    with pytest.warns(UserWarning, match="outliers"):
        model.fit_entries(*np.nonzero(~problem.holes), table[~problem.holes]) if as_entries else model.fit(
            table
        )
    assert problem.entry_error(model) < 1.1 * problem.entry_error(MatrixCompleter().fit(problem.table))
    assert_array_equal(model.outliers_[["row", "column"]], np.argwhere(is_outlier))
    assert problem.entry_error(MatrixCompleter(robust=False).fit(table)) > 2 * problem.entry_error(model)


def test_a_clean_table_gets_the_trusting_fit(problem):
    model = MatrixCompleter().fit(problem.table)
    assert model.outliers_.empty
    assert_array_equal(
        model.singular_values_, MatrixCompleter(robust=False).fit(problem.table).singular_values_
    )


def test_peaks_that_the_row_shares_are_real():
    random = np.random.default_rng(0)
    level = random.lognormal(0, 0.3, 300)
    level[::60] = 15
    table = np.outer(level, random.uniform(1, 2, 20)) + 0.05 * random.normal(size=(300, 20))
    assert MatrixCompleter().fit(np.where(random.random(table.shape) < 0.2, np.nan, table)).outliers_.empty


def test_an_outlier_in_a_new_row_does_not_spoil_its_fill(problem):
    model, new = MatrixCompleter().fit(problem.table[:150]), problem.table[150:].copy()
    clean, column = model.transform(new), np.flatnonzero(~np.isnan(new[0]))[0]
    new[0, column] = clean[0, column] = 9999
    with pytest.warns(UserWarning, match="1 outlier"):
        assert_allclose(model.transform(new), clean, atol=0.2)


def test_a_subgroup_whose_extremes_recur_together_is_data(planted):
    table = planted((300, 12), noise=0.3, share=0.8).table
    table[:15, :4] += 30
    assert_array_equal(
        MatrixCompleter().fit_transform(table), MatrixCompleter(robust=False).fit_transform(table)
    )


def test_heavy_rain_among_dry_days_is_data():
    random = np.random.default_rng(0)
    rain = (random.random(1000) < 0.25) * random.lognormal(1, 1.1, 1000)
    assert MatrixCompleter().fit(np.column_stack([random.normal(size=(1000, 4)), rain])).outliers_.empty


def test_a_pixel_at_an_edge_is_judged_by_the_whole_image():
    assert MatrixCompleter().fit(load_digits().data[:300]).outliers_.empty


def test_outliers_in_one_row_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    bumps = np.exp(-((np.arange(30) - np.linspace(0, 30, 12)[:, None]) ** 2) / 8)  # neighbours are alike
    truth = random.normal(size=(400, 12)) @ bumps + 0.02 * random.normal(size=(400, 30))
    table, is_outlier = spoilt(truth, 0.03)
    with pytest.warns(UserWarning, match="outliers"):
        assert_array_equal(MatrixCompleter().fit(table).outliers_[["row", "column"]], np.argwhere(is_outlier))


def test_misfits_within_their_columns_range_are_found(planted):
    problem = planted((300, 30), noise=0.05, share=0.8)
    moves = np.random.default_rng(0).choice([-3, 0, 3], problem.table.shape, p=[0.003, 0.994, 0.003])
    with pytest.warns(UserWarning, match="outliers"):
        model = MatrixCompleter().fit(problem.table + moves)
    assert (moves[model.outliers_["row"], model.outliers_["column"]] != 0).all()
    assert (model.outliers_["observed"].abs() < 3).sum() > 5


def test_lognormal_amounts_are_judged_on_the_log_scale():
    assert MatrixCompleter().fit(np.random.default_rng(0).lognormal(0, 1.8, (500, 6))).outliers_.empty
