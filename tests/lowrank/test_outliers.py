"""Cells that the rest of the table cannot explain."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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
