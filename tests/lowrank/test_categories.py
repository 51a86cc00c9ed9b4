"""Frames with more than numbers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tacitfit import MatrixCompleter, load


@pytest.fixture(scope="module")
def flowers():
    iris = load_iris(as_frame=True)
    whole = iris.data.assign(species=iris.target_names[iris.target])
    whole["large"] = pd.array(iris.data.iloc[:, 2] > 2.5, "boolean")
    whole["grade"] = pd.Categorical(iris.target * 10)
    given = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.2)
    return whole, given.assign(tag=[None, *(f"plant {row}" for row in range(1, 150))])


def test_holes_get_their_likeliest_level_and_ids_are_copied(flowers):
    whole, given = flowers
    filled = MatrixCompleter().fit_transform(given)
    for name in ("species", "large", "grade"):
        assert (filled[name] == whole[name])[given[name].isna()].mean() > 0.9
        assert filled[name].dtype == given[name].dtype
    pd.testing.assert_frame_equal(filled.mask(given.isna()), given)
    assert filled["tag"].isna().sum() == 1


def test_a_level_between_two_others_is_found(flowers, tmp_path):
    whole = flowers[0].iloc[:, :5]
    given = whole.assign(species=whole["species"].mask(np.arange(150) % 3 == 0))
    MatrixCompleter().fit(given).save(tmp_path / "model")
    filled = load(tmp_path / "model").transform(given)
    assert (filled["species"] == whole["species"])[51:100:3].mean() > 0.85
    pd.testing.assert_frame_equal(filled.mask(given.isna()), given)


def test_categories_improve_the_numbers(flowers):
    whole, given = flowers
    numbers = whole.iloc[:, :4]
    with_them = MatrixCompleter().fit_transform(given).iloc[:, :4]
    without = MatrixCompleter().fit_transform(given.iloc[:, :4])
    assert np.sum((with_them - numbers).to_numpy() ** 2) < 0.8 * np.sum((without - numbers).to_numpy() ** 2)


def test_new_rows_keep_an_unseen_level_and_a_saved_model_agrees(flowers, tmp_path):
    model, new = MatrixCompleter().fit(flowers[1]), flowers[1][::10].copy()
    new.loc[0, "species"] = "sibirica"
    model.save(tmp_path / "model")
    filled, (low, high) = model.transform(new), model.transform_interval(new)
    pd.testing.assert_frame_equal(load(tmp_path / "model").transform(new), filled)
    assert filled.loc[0, "species"] == "sibirica"
    assert low["species"].equals(high["species"])
    assert ((low.iloc[:, :4] < high.iloc[:, :4]) == new.iloc[:, :4].isna()).all(axis=None)
