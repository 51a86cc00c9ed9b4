"""`models/` has a model of each kind for each format version, with what it predicted when it was written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tacitfit import MatrixCompleter, MatrixSensor, load
from tacitfit.datasets import make_sensing_problem

MODELS = Path(__file__).with_name("models")


def reloaded(model, folder):
    model.save(folder / "model.tacit")
    again = load(folder / "model.tacit")
    assert again.get_params() == model.get_params()
    assert again.summary() == model.summary()
    np.testing.assert_array_equal(again.path_._points.spectra(), model.path_._points.spectra())
    return again


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(60), pd.date_range("2020", periods=60, tz="UTC"), ["same"] * 60]
)
def test_an_imputer_fills_old_and_new_rows_as_before(planted, tmp_path, index):
    frame = pd.DataFrame(
        planted((60, 6), 2, 0.8, noise=0.1).table * [1, 1, 1, 10, 1e3, 1e6], index, list("abcdef")
    )
    model = MatrixCompleter().fit(frame[:40])
    np.testing.assert_array_equal(reloaded(model, tmp_path).transform(frame), model.transform(frame))


@pytest.mark.parametrize("label", [int, "{:03}".format, lambda k: k if k % 2 else str(k), lambda k: (k, "x")])
def test_a_recommender_keeps_its_ids_and_what_was_seen(planted, tmp_path, label):
    rows, columns, values = planted((40, 30), 2, noise=0.1).entries
    model = MatrixCompleter().fit_entries([label(row) for row in rows.tolist()], columns, values)
    pd.testing.assert_frame_equal(reloaded(model, tmp_path).recommend(), model.recommend())


def test_a_sensor_keeps_its_matrix(tmp_path):
    A, y, _ = make_sensing_problem((8, 8), 1, 40)
    model = MatrixSensor(psd=True, shape=(8, 8)).fit(A, y)
    again = reloaded(model, tmp_path)
    np.testing.assert_array_equal(again.predict(A), model.predict(A))
    with pytest.raises(ValueError, match="singular values"):
        again.path_.at(again.stop_time_)


def test_version_1_imputer():
    then = np.load(MODELS / "version-1-answers.npz")
    filled = load(MODELS / "version-1-imputer.tacit").transform(
        pd.DataFrame(then["table"], columns=list("abcdef"))
    )
    np.testing.assert_allclose(filled, then["filled"], rtol=1e-6)


def test_version_1_recommender():
    then, model = np.load(MODELS / "version-1-answers.npz"), load(MODELS / "version-1-recommender.tacit")
    lists = model.recommend(["007", "stranger"], n=3)
    assert lists.item.tolist() == then["items"].tolist()
    np.testing.assert_allclose(lists.prediction, then["predictions"], rtol=1e-5)


def test_version_1_sensor():
    then, model = np.load(MODELS / "version-1-answers.npz"), load(MODELS / "version-1-sensor.tacit")
    np.testing.assert_allclose(model.predict(then["A"]), then["y"], atol=1e-5)
    assert "rank 1" in model.summary()
