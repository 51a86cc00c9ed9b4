"""The printed error and the intervals describe the table's real holes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tacitfit import MatrixCompleter


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("shape", ["single cells", "runs", "whole rows"])
def test_intervals_cover_and_the_error_is_near_the_true_one(panel, hide, shape, ordered):
    truth = panel(1500) * np.geomspace(1, 100, 12)
    holes = hide(truth.shape, shape)
    table = np.where(holes, np.nan, truth)
    model = MatrixCompleter(ordered=ordered).fit(table)
    low, high = model.transform_interval(table, 0.9)
    assert 0.85 < np.mean(((low <= truth) & (truth <= high))[holes]) < 0.95
    assert_array_equal(low[~holes], truth[~holes])
    assert_array_equal(high[~holes], truth[~holes])
    true_errors = np.sqrt(np.mean((model.transform(table) - truth) ** 2, axis=0, where=holes))
    assert np.nanmedian(model.hole_errors_[shape] / true_errors) == pytest.approx(1, abs=0.25)


def test_a_width_grows_with_the_distance_to_a_value_and_with_the_coverage(panel, hide):
    table = np.where(hide((600, 12), "single cells"), np.nan, panel())
    table[300:340, 0], table[[299, 340], 0] = np.nan, 10
    model = MatrixCompleter(ordered=True).fit(table)
    usual, wide = (np.diff(model.transform_interval(table, each), axis=0)[0] for each in (0.9, 0.99))
    assert usual[320, 0] > 1.05 * usual[300, 0]
    assert (wide > usual)[np.isnan(table)].all()


def test_a_width_grows_as_less_of_the_row_is_known(planted):
    model = MatrixCompleter().fit(planted((300, 40), noise=0.1, share=0.6).table)
    rows = np.where(np.arange(40) < np.array([[2], [30]]), planted((300, 40)).truth[:2], np.nan)
    few, many = np.diff(model.transform_interval(rows), axis=0)[0, :, -1]
    assert few > 2 * many


def test_intervals_need_held_out_cells_and_a_share(planted):
    table = planted().table
    with pytest.raises(ValueError, match="held-out cells"):
        MatrixCompleter(init_scale=1e-6, stop=1.0).fit(table).transform_interval(table)
    with pytest.raises(ValueError, match="coverage"):
        MatrixCompleter().fit(table).transform_interval(table, 90)


def test_intervals_at_the_end_of_a_series_cover_and_widen():
    covered, squares = [], []
    for random in map(np.random.default_rng, range(20)):
        truth = np.cumsum(random.normal(size=(12, 1)) + random.normal(size=(12, 4)), axis=0)
        table = truth.copy()
        table[-4:, 0] = np.nan
        model = MatrixCompleter(ordered=True).fit(table)
        low, high = (end[-4:, 0] for end in model.transform_interval(table))
        covered.append(
            [*((low <= truth[-4:, 0]) & (truth[-4:, 0] <= high)), (high - low)[-1] / (high - low)[0]]
        )
        squares.append(
            np.square([model.hole_errors_.loc[0, "ends"], *(model.transform(table) - truth)[-4:, 0]])
        )
    assert np.mean(covered, axis=0)[:4].mean() >= 0.85
    assert np.mean(covered, axis=0)[4] > 1.3
    printed, *true = np.mean(squares, axis=0)
    assert 0.8 < np.sqrt(printed / np.mean(true)) < 1.5


def test_the_tiniest_table_is_refused_an_interval():
    table = np.array([[1, 2], [2, 4], [3, 6], [4, np.nan]])
    with pytest.raises(ValueError, match="too few"):
        MatrixCompleter().fit(table).transform_interval(table)


def test_an_error_needs_cells_that_could_show_it_and_is_not_pooled_over_units(planted):
    frame = pd.DataFrame(planted((200, 5), share=0.9, noise=0.3).table * [1, 1, 1, 1, 1000])
    model = MatrixCompleter().fit(frame.add_prefix("x").assign(rare=np.where(np.arange(200) < 4, 1.0, 0.0)))
    errors = model.hole_errors_
    assert errors["single cells"].isna().tolist() == [False] * 5 + [True]
    assert errors["cells"].between(15, 80).all()
    assert model.summary()._facts["RMSE on the holes, in standard deviations"] < 1.2
    assert "RMSE on the holes" in MatrixCompleter().fit(planted(noise=0.3).table).summary()._facts
