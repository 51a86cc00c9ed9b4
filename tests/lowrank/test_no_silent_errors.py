"""Input that could give a wrong matrix with no word."""

import datetime

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from tacitfit import MatrixCompleter, MatrixSensor, load
from tacitfit.datasets import make_sensing_problem


@pytest.mark.parametrize("dtype", [int, np.uint8, np.float32, float])
def test_a_cell_stored_twice_gets_its_mean(dtype):
    matrix = sp.coo_array((np.array([200, 100, 1, 2], dtype), ([0, 0, 1, 1], [0, 0, 0, 1])))
    assert MatrixCompleter().fit_transform(matrix)[0, 0] == 150


@pytest.mark.parametrize("step", ["shuffle", "merge", "filter"])
def test_the_columns_of_a_reordered_dask_frame_stay_together(planted, tmp_path, step):
    dd = pytest.importorskip("dask.dataframe")
    problem = planted(noise=0.05)
    ratings = pd.DataFrame(dict(zip(["user", "item", "stars"], problem.entries, strict=True)))
    dd.from_pandas(ratings, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame = {
        "shuffle": lambda: frame.shuffle("item"),
        "merge": lambda: frame.merge(dd.from_pandas(pd.DataFrame({"item": range(80)}), npartitions=3)),
        "filter": lambda: frame[frame.stars < 4],
    }[step]()
    assert problem.entry_error(MatrixCompleter().fit_entries(frame.user, frame.item, frame.stars)) < 0.05


def test_a_column_that_is_never_negative_stays_so():
    random = np.random.default_rng(0)
    truth = np.exp(random.normal(size=(200, 3)) @ random.normal(size=(3, 20)) / 1.5).round(
        1
    )  # its zeros have no logarithm
    table = np.where(random.random(truth.shape) < 0.25, np.nan, truth)
    assert MatrixCompleter(robust=False).fit_transform(table).min() >= 0
    assert MatrixCompleter(robust=False, clip=False).fit_transform(table).min() < 0


def test_equal_ratings_give_the_commonest_items_and_say_so():
    users, items = np.nonzero(np.random.default_rng(0).random((200, 10)) < np.linspace(0.05, 0.9, 10))
    model = MatrixCompleter().fit_entries(users, items, np.ones(len(users)))
    with pytest.warns(UserWarning, match="taste is unknown"):
        lists = model.recommend([-1], n=3, popularity=0)
    assert_array_equal(lists["item"], np.argsort(-np.bincount(items))[:3])


def test_a_refused_fit_leaves_the_model_before_it(planted):
    table = planted().table
    completer = MatrixCompleter().fit(table)
    before = completer.transform(table)
    with pytest.raises(ValueError, match="no observed"):
        completer.fit(pd.DataFrame(np.full((5, 2), np.nan), columns=["a", "b"]))
    assert_array_equal(completer.transform(table), before)
    A, y, truth = make_sensing_problem((8, 8), 1, 60)
    sensor = MatrixSensor().fit(A, y)
    with pytest.raises(ValueError, match="NaN"):
        sensor.fit(A[:, :4], y * np.nan)
    assert_allclose(sensor.predict(A), y, atol=1e-4 * np.abs(truth).max())


DAYS = pd.date_range("2024-03-01", periods=120)


@pytest.mark.parametrize(
    "index",
    [DAYS.date, DAYS.to_period(), DAYS.tz_localize("Europe/Oslo"), DAYS - DAYS[0], DAYS.to_pydatetime()],
    ids=lambda index: type(index[0]).__name__,
)
def test_ids_that_are_times_can_be_saved(planted, tmp_path, index):
    model = MatrixCompleter().fit(pd.DataFrame(planted().table, index))
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert list(again.row_ids_) == list(model.row_ids_)
    assert again.predict_entries([index[3]], [0]) == model.predict_entries([index[3]], [0])
    assert again.predict_entries([index[3]], [0], return_known=True)[1].all()
    assert not again.predict_entries([datetime.date(1999, 1, 1)], [0], return_known=True)[1].any()
