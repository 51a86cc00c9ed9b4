"""The printed error and the intervals describe the table's real holes."""

import numpy as np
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
