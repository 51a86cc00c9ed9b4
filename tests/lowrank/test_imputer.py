import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tacitfit import MatrixCompleter


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def with_holes(table, share):
    return np.where(np.random.default_rng(0).random(table.shape) < share, np.nan, table)


@parametrize_with_checks([MatrixCompleter()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_observed_cells_and_the_input_are_untouched(planted, dtype):
    problem = planted(noise=0.3)
    table = np.asfortranarray(problem.table, dtype)
    table.setflags(write=False)
    filled = MatrixCompleter().fit_transform(table)
    assert filled.dtype == dtype
    np.testing.assert_array_equal(filled[~problem.holes], table[~problem.holes])
    assert problem.error(filled) < 0.2


def test_every_form_of_a_table_gives_one_model(planted):
    problem = planted(noise=0.3)
    rows, columns, values = problem.entries
    expected = MatrixCompleter(standardize=False).fit_transform(problem.table)
    forms = [
        sp.csc_matrix((values, (rows, columns))),
        sp.coo_array((values, (rows, columns))),
        np.ma.masked_array(problem.truth * problem.holes + np.nan_to_num(problem.table), problem.holes),
        pd.DataFrame(problem.table).astype("Float64"),
        problem.table.tolist(),
    ]
    for form in forms:
        np.testing.assert_allclose(
            MatrixCompleter(standardize=False).fit_transform(form), expected, atol=1e-4
        )


def test_data_frames_keep_their_labels(planted):
    problem = planted((60, 8), 2, 0.8)
    frame = pd.DataFrame(problem.table, [f"r{i}" for i in range(60)], list("abcdefgh"))
    model = MatrixCompleter(max_rank=4).set_output(transform="pandas")  # which rules out a second pass
    filled = model.fit_transform(frame)
    assert filled.index.equals(frame.index)
    assert filled.columns.equals(frame.columns)
    row, column = np.argwhere(problem.holes)[0]
    assert model.predict_entries(f"r{row}", frame.columns[column]) == pytest.approx(
        filled.iloc[row, column], abs=1e-5
    )
    with pytest.raises(ValueError, match="feature names should match"):
        model.transform(frame.rename(columns={"a": "z"}))


@pytest.mark.parametrize("are_amounts", [True, False])
def test_a_change_of_units_changes_only_the_units(are_amounts):
    """Amounts may be modelled on the log scale, so their zero must stay where it is."""
    table = with_holes(load_breast_cancer().data, 0.2) - (0 if are_amounts else 1e4)
    random = np.random.default_rng(1)
    scales, shifts = 10.0 ** random.uniform(-8, 8, 30), random.uniform(-1e4, 5e3, 30) * (not are_amounts)
    plain, converted = (
        MatrixCompleter().fit_transform(given) for given in (table, (table + shifts) * scales)
    )
    assert rms((converted / scales - shifts - plain) / plain.std(axis=0)) < 0.01


def test_mixed_units_are_filled_better_than_by_neighbours():
    truth = load_breast_cancer().data
    table, spreads = with_holes(truth, 0.2), truth.std(axis=0)
    ours = rms((MatrixCompleter().fit_transform(table) - truth) / spreads)
    assert ours < 0.8 * rms(KNNImputer().fit_transform(table / spreads) - truth / spreads)


def test_a_narrow_table_gets_the_tie_between_a_total_and_its_parts():
    parts = np.random.default_rng(0).normal(size=(1200, 7))
    truth = np.column_stack([parts, parts[:, :3].sum(axis=1)])
    table = with_holes(truth, 0.1)
    model = MatrixCompleter().fit(table[:1000])
    is_determined = np.isnan(table[:, 0]) & ~np.isnan(table[:, [1, 2, 7]]).any(axis=1)
    errors = (model.transform(table) - truth)[:, 0]
    fitted, new = np.flatnonzero(is_determined[:1000]), 1000 + np.flatnonzero(is_determined[1000:])
    low_rank_error = rms(model.predict_entries(fitted, 0) - truth[fitted, 0])
    assert max(rms(errors[fitted]), rms(errors[new])) < 0.5 * low_rank_error
    assert "second pass" in model.summary()


def test_a_wide_table_with_a_few_columns_in_other_units(planted):
    problem = planted((60, 200), 2, 0.5, noise=0.1)
    scales, shifts = np.ones(200), np.zeros(200)
    scales[:3], scales[3:6], shifts[6:9] = 1e6, 1e-6, 1e9
    errors = (
        MatrixCompleter().fit_transform(problem.table * scales + shifts) - shifts
    ) / scales - problem.truth
    assert rms(errors[:, :9]) < 0.2
    assert rms(errors[:, 9:]) < 0.1


def test_columns_that_share_a_unit_are_left_in_it(planted):
    table = planted(noise=0.3).table
    filled = MatrixCompleter().fit_transform(table)
    np.testing.assert_allclose(filled, MatrixCompleter(standardize=False).fit_transform(table), atol=0.01)


def test_fitted_rows_are_recognised_in_any_order(planted):
    problem = planted(noise=0.3)
    model = MatrixCompleter().fit(problem.table)
    filled = model.transform(problem.table)
    np.testing.assert_allclose(
        filled[problem.holes], model.predict_entries(*np.nonzero(problem.holes)), atol=1e-5
    )
    np.testing.assert_allclose(model.transform(problem.table[::-7]), filled[::-7], atol=1e-12)


@pytest.mark.parametrize("n_observed", [0, 1, 3, 20])
def test_new_rows_come_close_to_the_best_possible_guess(n_observed):
    random, noise = np.random.default_rng(0), 0.3
    loadings, means = random.normal(size=(3, 40)), random.normal(size=40)
    truth = random.normal(size=(900, 3)) @ loadings + means
    noisy = truth + noise * random.normal(size=truth.shape)
    model = MatrixCompleter().fit(with_holes(noisy[:600], 0.3))

    new, ideal = np.full((300, 40), np.nan), np.empty((300, 40))
    covariance = loadings.T @ loadings
    for row, values in enumerate(noisy[600:]):
        seen = random.permutation(40)[:n_observed]
        new[row, seen] = values[seen]
        among_seen = covariance[np.ix_(seen, seen)] + noise**2 * np.eye(n_observed)
        ideal[row] = means + covariance[:, seen] @ np.linalg.solve(among_seen, (values - means)[seen])
    filled, holes = model.transform(new), np.isnan(new)
    np.testing.assert_array_equal(filled[~holes], new[~holes])
    assert rms((filled - truth[600:])[holes]) < 1.1 * rms((ideal - truth[600:])[holes])


def test_new_rows_of_a_noiseless_matrix_are_exact(planted):
    problem = planted((200, 60))
    model = MatrixCompleter().fit(problem.table[:150])
    assert rms(model.transform(problem.table[150:]) - problem.truth[150:]) < 1e-4


def test_bounded_data_are_clipped_and_unbounded_data_are_not(planted):
    pixels = with_holes(load_digits().data[:300], 0.4)
    filled = MatrixCompleter().fit_transform(pixels)
    assert (filled.min(), filled.max()) == (0, 16)
    assert MatrixCompleter(clip=False).fit_transform(pixels).min() < 0

    problem = planted()
    problem.table[problem.truth > 2] = np.nan
    assert MatrixCompleter().fit_transform(problem.table).max() > 3
    assert MatrixCompleter(clip=True).fit_transform(problem.table).max() == np.nanmax(problem.table)


def test_cell_weights(planted):
    problem = planted(noise=0.05)
    is_spoilt = np.random.default_rng(0).random(problem.table.shape) < 0.2
    table = problem.table + 3 * is_spoilt * np.random.default_rng(1).normal(size=is_spoilt.shape)
    weighted = MatrixCompleter().fit_transform(table, weights=np.where(is_spoilt, 1 / 3**2, 1 / 0.05**2))
    assert problem.error(weighted) < 0.05 < 0.3 < problem.error(MatrixCompleter().fit_transform(table))


def test_pipeline_search_and_pickle(planted):
    problem = planted((150, 20), 2, 0.7, noise=0.1)
    pipeline = make_pipeline(MatrixCompleter(), Ridge())
    search = GridSearchCV(pipeline, {"matrixcompleter__max_rank": [1, None]}, cv=2)
    search.fit(problem.table, problem.truth[:, 0])
    assert search.best_score_ > 0.95
    model = clone(pipeline).fit(problem.table, problem.truth[:, 0])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(problem.table), model.predict(problem.table)
    )
