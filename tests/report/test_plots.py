from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import MatrixCompleter, SparseRegressor, datasets, plot


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def regressor():
    X, y, _ = datasets.make_sparse_problem(100, 50, 3)
    return SparseRegressor().fit(X, y)


@pytest.fixture(scope="module")
def completer():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(40, 2)) @ random.normal(size=(2, 30))
    return MatrixCompleter(offsets=False, standardize=False).fit(
        np.where(random.random(matrix.shape) < 0.3, np.nan, matrix)
    )


def test_named_lines_are_the_paths_of_the_chosen_weights(regressor, ax):
    assert plot.weights(regressor, ax=ax) is ax
    stop, *lines = ax.lines
    assert stop.get_xdata()[0] == regressor.stop_time_
    columns = [int(text.get_text()[1:]) for text in ax.get_legend().get_texts()]
    assert sorted(columns) == np.flatnonzero(regressor.support_).tolist()
    assert_array_equal([line.get_ydata() for line in lines], regressor.path_.coefs[:, columns].T)


def test_weights_per_standard_deviation_ignore_units(ax):
    X, y, _ = datasets.make_sparse_problem(100, 50, 3, weights=2, signed=False)
    X = X * np.geomspace(1e-3, 1e3, 50)
    model = SparseRegressor().fit(X, y)
    plot.weights(model, X, ax=ax)
    assert_allclose([line.get_ydata()[model.path_.best_index] for line in ax.lines[1:4]], 2, rtol=0.1)


def test_the_band_is_one_standard_error(regressor, ax):
    path = regressor.path_
    plot.held_out_loss(path, ax=ax)
    assert_array_equal(ax.lines[1].get_ydata(), path.cv_loss)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (min(path.cv_loss - path.cv_se), max(path.cv_loss + path.cv_se))


def test_singular_values_are_those_of_the_recorded_matrices(completer, ax):
    plot.singular_values(completer, ax=ax)
    last = np.linalg.svd(completer.path_.coefs[-1], compute_uv=False)
    assert_allclose([line.get_ydata()[-1] for line in ax.lines[1:3]], last[:2], rtol=1e-3)


def test_predictions_go_on_the_vertical_axis(ax):
    plot.predicted([1, 2], [3, 5], ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 3], [2, 5]]


def test_the_wrong_kind_of_fit_is_named(regressor, completer):
    for draw, fit, message in [
        (plot.weights, completer, "plot.singular_values"),
        (plot.singular_values, regressor, "plot.weights"),
        (plot.held_out_loss, SparseRegressor(), "fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(fit)


def test_a_notebook_shows_the_summary_of_a_fitted_estimator(regressor, completer):
    for model in (regressor, completer):
        assert model.summary()._repr_html_() in model._repr_mimebundle_()["text/html"]
    assert "text/html" in SparseRegressor()._repr_mimebundle_()


def test_time_is_on_a_log_axis_that_can_show_a_stop_at_the_start(regressor, ax):
    assert plot.held_out_loss(regressor, ax=ax).get_xscale() == "log"
    ax.clear()
    path = replace(regressor.path_, best_index=0)
    assert plot.held_out_loss(path, ax=ax).lines[0].get_xdata()[0] == path.times[1]
