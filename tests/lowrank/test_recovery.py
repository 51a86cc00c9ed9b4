import numpy as np
import pytest

from tacitfit import MatrixCompleter


def soft_impute(table, penalty, start):
    """The nuclear norm fit, by its plainest algorithm."""
    for _ in range(100):
        left, values, right = np.linalg.svd(np.where(np.isnan(table), start, table), full_matrices=False)
        start = left * np.maximum(values - penalty, 0) @ right
    return start


def test_a_noiseless_matrix_is_recovered_with_its_rank(planted):
    problem = planted((1000, 1000), 10, 0.1)
    model = MatrixCompleter()
    assert problem.error(model.fit_transform(problem.table)) < 1e-4
    assert model.rank_ == 10


@pytest.mark.parametrize(
    "options",
    [{"share": 0.2, "spectrum": np.geomspace(1, 0.01, 5)}, {"share": 0.07}],
    ids=["uneven", "few entries"],
)
def test_harder_noiseless_matrices(planted, options):
    problem = planted((300, 300), 5, **options)
    model = MatrixCompleter().fit_entries(*problem.entries)
    assert problem.entry_error(model) < 1e-3
    assert model.rank_ == 5


def test_offsets_do_not_count_towards_the_rank(planted):
    problem, random = planted(), np.random.default_rng(0)
    offsets = 50 + random.normal(size=(120, 1)) + random.normal(size=80)
    model = MatrixCompleter()
    assert problem.error(model.fit_transform(problem.table + offsets) - offsets) < 1e-4
    assert model.rank_ == 3


def test_offsets_alone_have_rank_zero(planted):
    holes, random = planted().holes, np.random.default_rng(0)
    truth = random.normal(size=(120, 1)) + random.normal(size=80)
    model = MatrixCompleter()
    np.testing.assert_allclose(model.fit_transform(np.where(holes, np.nan, truth)), truth, atol=1e-3)
    assert model.rank_ == 0


@pytest.mark.parametrize("power_law", [0, 0.8])
def test_noisy_data_beat_the_best_nuclear_norm_fit(planted, power_law):
    problem = planted((100, 80), 3, 0.3, noise=0.3, power_law=power_law)
    fit, errors = np.zeros((100, 80)), []
    for penalty in (8, 4, 2, 1, 0.5):
        errors.append(problem.error(fit := soft_impute(problem.table, penalty, fit)))
    model = MatrixCompleter().fit_entries(*problem.entries)
    assert problem.entry_error(model) < 0.8 * min(errors)


def test_the_tuning_error_is_near_the_error_on_new_entries(planted):
    problem = planted((300, 300), 4, 0.3, noise=0.5)
    model = MatrixCompleter().fit_entries(*problem.entries)
    assert model.summary()._facts["tuning RMSE"] == pytest.approx(
        np.hypot(0.5, problem.entry_error(model)), rel=0.05
    )
    assert model.rank_ == 4


def test_max_rank_is_kept(planted):
    model = MatrixCompleter(max_rank=2).fit(planted(rank=6, noise=0.3).table)
    assert model.rank_ == len(model.singular_values_) == 2


def test_one_standard_error_stops_earlier(planted):
    table = planted(rank=20, spectrum=1 / np.arange(1, 21), noise=0.3).table
    best, early = (MatrixCompleter(stop=stop, init_scale=1e-8).fit(table) for stop in ("best", "1se"))
    path = early.path_
    assert early.stop_time_ < best.stop_time_
    assert path.cv_loss[path.best_index] <= (path.cv_loss + path.cv_se)[np.argmin(path.cv_loss)]


def test_a_time_for_stop_ends_the_path_there(planted):
    problem = planted(noise=0.2)
    tuned = MatrixCompleter(init_scale=1e-12).fit(problem.table)
    model = MatrixCompleter(init_scale=1e-12, stop=tuned.stop_time_).fit(problem.table)
    assert model.path_.times[-1] == pytest.approx(tuned.stop_time_)
    assert model.path_.cv_loss is None
    filled = model.transform(problem.table)
    np.testing.assert_allclose(
        model.path_.at(model.stop_time_)[problem.holes], filled[problem.holes], atol=1e-3
    )
    assert problem.error(filled) < 0.13


def test_psd_completion_from_one_triangle():
    random = np.random.default_rng(0)
    points = random.normal(size=(100, 4))
    kernel = points @ points.T
    table = np.where(np.triu(random.random((100, 100)) < 0.3), kernel, np.nan)
    model = MatrixCompleter(psd=True)
    np.testing.assert_allclose(model.fit_transform(table), kernel, atol=1e-3)
    assert model.rank_ == 4


def test_psd_fits_are_psd_and_share_their_ids():
    random = np.random.default_rng(0)
    points = random.normal(size=(80, 2))
    kernel = np.exp(-np.sum((points[:, None] - points) ** 2, axis=2) / 4)
    rows, columns = np.nonzero(np.triu(random.random((80, 80)) < 0.4, 1))
    values = kernel[rows, columns] + 0.02 * random.normal(size=len(rows))
    model = MatrixCompleter(psd=True).fit_entries(rows, columns, values)
    whole = model.predict_entries(*np.indices((80, 80)).reshape(2, -1)).reshape(80, 80)
    np.testing.assert_allclose(whole, whole.T, atol=1e-6)
    assert np.linalg.eigvalsh(whole).min() > -1e-5
    assert np.sqrt(np.mean((whole - kernel) ** 2)) < 0.04


def test_a_covariance_of_variables_in_very_different_units():
    random = np.random.default_rng(0)
    loadings, units = random.normal(size=(60, 3)), 10 ** random.uniform(-5, 5, 60)
    truth, sizes = loadings @ loadings.T, np.outer(units, units)
    model = MatrixCompleter(psd=True)
    filled = model.fit_transform(np.where(random.random((60, 60)) < 0.3, truth * sizes, np.nan))
    np.testing.assert_allclose(filled / sizes, truth, atol=1e-3)
    np.testing.assert_allclose(model.row_factors_, model.column_factors_, rtol=1e-5)
    assert model.rank_ == 3


def test_a_new_point_of_a_kernel_is_folded_in():
    random = np.random.default_rng(0)
    points = random.normal(size=(70, 3))
    kernel = points @ points[:60].T
    table = np.where(random.random(kernel.shape) < 0.4, kernel, np.nan)
    np.testing.assert_allclose(MatrixCompleter(psd=True).fit(table[:60]).transform(table), kernel, atol=1e-3)


@pytest.mark.parametrize(("name", "gain"), [("filmtrust", 0.99), ("jester5k", 0.93)])
def test_real_ratings_beat_their_offsets(shared_data, name, gain):
    data = np.load(shared_data / f"{name}.npz")
    rows, columns, values = data["row"], data["col"], data["value"]
    is_test = np.random.default_rng(0).random(len(values)) < 0.1

    def error(**arguments):
        model = MatrixCompleter(**arguments).fit_entries(rows[~is_test], columns[~is_test], values[~is_test])
        return np.sqrt(
            np.mean((model.predict_entries(rows[is_test], columns[is_test]) - values[is_test]) ** 2)
        )

    assert error() < gain * error(init_scale=1e-20, stop=1e-9)
