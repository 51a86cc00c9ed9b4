import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from tacitfit import MatrixCompleter, MatrixSensor
from tacitfit._selection import matrix_rules

pytestmark = pytest.mark.filterwarnings("error", "ignore:Did not learn from")


def test_empty_rows_and_columns_get_the_average(planted):
    table = planted(noise=0.1).table + 10
    table[:2], table[:, -1] = np.nan, np.nan
    model = MatrixCompleter()
    filled = model.fit_transform(table)
    np.testing.assert_allclose(filled[0], filled[2:].mean(axis=0), atol=0.02)
    np.testing.assert_allclose(filled[:, -1], filled[:, :-1].mean(axis=1), atol=0.02)
    assert model.predict_entries([0, 5, 5], [0, 79, 0], return_known=True)[1].tolist() == [False, False, True]


def test_a_matrix_whose_rows_and_columns_are_nearly_all_empty(planted):
    problem = planted(noise=0.2)
    rows, columns, values = problem.entries
    model = MatrixCompleter().fit(sp.coo_array((values, (rows * 100, columns * 100))))
    errors = (
        model.predict_entries(*np.multiply(np.nonzero(problem.holes), 100)) - problem.truth[problem.holes]
    )
    assert errors.std() < 1.05 * problem.entry_error(MatrixCompleter().fit_entries(*problem.entries))
    assert model.rank_ == 3


@pytest.mark.parametrize("shape", [(1, -1), (-1, 1)])
def test_a_single_row_or_column_is_filled_with_about_its_mean(shape):
    values = 5 + np.random.default_rng(0).normal(size=60)
    values[::6] = np.nan
    filled = MatrixCompleter().fit_transform(values.reshape(shape)).ravel()
    np.testing.assert_allclose(filled[::6], np.nanmean(values), atol=0.1)


@pytest.mark.parametrize("value", [0.0, 0.1, -3e8])
@pytest.mark.parametrize("size", [2, 30])
def test_a_constant_matrix_stays_constant(value, size):
    model = MatrixCompleter(clip=False)
    np.testing.assert_array_equal(model.fit_transform(np.where(np.eye(size), np.nan, value)), value)
    assert model.rank_ == 0


def test_a_constant_column_among_others_is_filled_with_its_value(planted):
    table = planted((200, 10), 2, 0.8).table * np.geomspace(1, 1e4, 10)
    table[:, 3] = np.where(np.isnan(table[:, 3]), np.nan, 2024)
    np.testing.assert_array_equal(MatrixCompleter(clip=False).fit_transform(table)[:, 3], 2024)


def test_nothing_missing(planted):
    truth = planted().truth
    model = MatrixCompleter()
    np.testing.assert_array_equal(model.fit_transform(truth), truth)
    assert model.rank_ == 3


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e8), (1e-100, 0), (1e100, 0)])
def test_the_size_of_the_values_does_not_matter(planted, scale, shift):
    table = planted(noise=0.2).table
    plain, scaled = MatrixCompleter().fit(table), MatrixCompleter().fit(table * scale + shift)
    filled = (scaled.transform(table * scale + shift) - shift) / scale
    np.testing.assert_allclose(filled, plain.transform(table), atol=1e-3)
    np.testing.assert_allclose(scaled.singular_values_[:3] / scale, plain.singular_values_[:3], rtol=1e-3)
    assert scaled.rank_ == 3
    assert np.isfinite(scaled.row_factors_).all()


def test_pure_noise_gives_the_offsets_alone():
    table = np.random.default_rng(0).normal(size=(200, 100))
    table[::2, ::2] = np.nan
    model = MatrixCompleter()
    assert model.fit_transform(table)[::2, ::2].std() < 0.05
    assert model.rank_ == 0


CELLS = st.sampled_from([np.nan, np.nan, 0.0, 1.0, -2.5, 1e-8, 1e8]) | st.floats(-10, 10, width=16)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=CELLS, fill=st.nothing()),
    st.fixed_dictionaries({"offsets": st.booleans(), "standardize": st.sampled_from(["auto", True, False])}),
)
def test_any_small_table_is_filled_with_finite_values(table, arguments):
    table[0, 0] = 1
    model = MatrixCompleter(**arguments)
    filled = model.fit_transform(table)
    assert np.isfinite(filled).all()
    assert np.isfinite(model.transform(table + 1)).all()
    np.testing.assert_array_equal(filled[~np.isnan(table)], table[~np.isnan(table)])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[1, np.inf], [2, 3]], "infinity"),
        (np.full((3, 3), np.nan), "no observed entries"),
        (sp.csr_array((3, 3)), "no observed entries"),
        (np.empty((0, 3)), "0 sample"),
        (pd.DataFrame({"a": ["x", "y"]}), "no column of numbers"),
        ([[1e200, 1], [1, 1]], "rescale"),
        (sp.coo_array(([1.0], ([0], [0])), (10**12, 10**12)), "limit is this machine's memory"),
    ],
)
def test_bad_tables_are_refused_by_name(table, cause):
    with pytest.raises(ValueError, match=cause):
        MatrixCompleter().fit(table)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (([1, 2], [1, 2, 3], [1, 2]), "different lengths: rows 2, columns 3, values 2"),
        (([1, 2], [1, 2], [1, np.inf]), "infinity"),
        (([], [], []), "no observed entries"),
        (([1], [1], [np.nan]), "no observed entries"),
        (([1], [1], [1], [0]), "no observed entries"),
        (([1, None], [1, 2], [1, 2]), "rows contains a missing id"),
        (([1, 2], [1, 2], ["good", "bad"]), "values must be numbers"),
        (([1, 2], [1, 2], [1, 2], [1]), "different lengths"),
        (([1, 2], [1, 2], [1, 2], [1, -1]), "not negative"),
        ((np.ones((2, 2)), [1, 2], [1, 2]), "flat list of ids"),
        (([1, 2],), "Pass rows, columns and values"),
        ((pd.DataFrame(np.ones((2, 4))),), "three columns"),
    ],
)
def test_bad_entries_are_refused_by_name(entries, cause):
    with pytest.raises(ValueError, match=cause):
        MatrixCompleter().fit_entries(*entries)


@pytest.mark.parametrize(
    "arguments",
    [
        {"init_scale": 0},
        {"init_scale": "small"},
        {"stop": "last"},
        {"stop": 3.0},
        {"max_rank": 0},
        {"max_rank": 2.5},
        {"validation_fraction": 1},
        {"clip": (1, 5)},
        {"standardize": "yes"},
        {"psd": True},
        {"n_jobs": 0},
    ],
)
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        MatrixCompleter(**arguments).fit(np.ones((4, 3)))


def test_an_unfitted_model_says_so():
    for call in (
        lambda: MatrixCompleter().recommend([1]),
        lambda: MatrixCompleter().predict_entries([1], [1]),
    ):
        with pytest.raises(NotFittedError):
            call()


def test_the_iteration_limit_warns_and_is_in_the_stop_reason(planted, monkeypatch):
    monkeypatch.setattr(matrix_rules, "MAX_STEPS", 4)
    rows, columns, values = planted().entries
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        completer = MatrixCompleter().fit_entries(rows, columns, values)
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        sensor = MatrixSensor().fit((rows, columns), values)
    assert "iteration limit" in completer.path_.stop_reason
    assert "iteration limit" in sensor.path_.stop_reason
