import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold, TimeSeriesSplit

from tacitfit import SparseClassifier, SparseCox, SparseRegressor, load
from tacitfit._storage import container

MODELS = Path(__file__).with_name("models")
X = pd.DataFrame(np.sin(np.arange(80 * 12).reshape(80, 12) ** 1.5)).add_prefix("gène ")
Y = (2 * X.iloc[:, 0] - X.iloc[:, 5] + 0.3 * np.cos(np.arange(80) ** 2)).to_numpy()
EXAMPLES = {
    "regressor": (SparseRegressor(keep=["gène 1"], feature_groups=np.arange(12) // 2), Y),
    "targets": (SparseRegressor(family="huber", init_scale=np.inf), np.column_stack([Y, -Y])),
    "counts": (SparseRegressor(family="poisson", cv=TimeSeriesSplit(3)), np.exp(Y).round()),
    "classifier": (
        SparseClassifier(class_weight={"low": 2.0}),
        np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])],
    ),
    "cox": (SparseCox(), np.column_stack([np.exp(-Y), np.arange(80) % 4 > 0])),
}


def outputs(model):
    predict = getattr(model, "predict_proba", getattr(model, "predict_survival", model.predict))
    return predict(X.iloc[:5])


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_model_comes_back_whole(name, tmp_path):
    model = clone(EXAMPLES[name][0]).fit(X, EXAMPLES[name][1])
    model.save(tmp_path / "model.tacit")
    loaded = load(tmp_path / "model.tacit")
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.summary() == model.summary()
    assert_array_equal(outputs(loaded), outputs(model))
    assert_array_equal(loaded.path_.coefs, model.path_.coefs)
    assert_array_equal(clone(loaded).fit(X, EXAMPLES[name][1]).coef_, model.coef_)
    assert [path.name for path in tmp_path.iterdir()] == ["model.tacit"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_version_1_opens(name):
    model = load(MODELS / f"{name}-v1.tacit")
    assert_allclose(outputs(model), json.loads((MODELS / "outputs-v1.json").read_text())[name], rtol=1e-9)
    assert_allclose(model.path_.at(model.stop_time_), model.coef_)
    assert "gène 0" in model.summary()


@pytest.mark.parametrize(
    "cv",
    [
        PredefinedSplit(np.arange(80) % 3),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=1),
        list(KFold(3).split(X)),
    ],
)
def test_folds_are_saved(cv, tmp_path):
    model = SparseRegressor(cv=cv).fit(X, Y)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").fit(X, Y).path_.cv_loss, model.path_.cv_loss)


def test_folds_that_only_code_could_rebuild_are_saved_as_their_number(tmp_path):
    SparseRegressor(cv=KFold(3).split(X)).fit(X, Y).save(tmp_path / "model")
    assert load(tmp_path / "model").cv == 3


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="cannot hold"):
        SparseRegressor(feature_groups=[object()] * 12).fit(X, Y).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_cut_off_foreign_or_newer_file_is_named(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes((MODELS / "cox-v1.tacit").read_bytes()[:-200])
    with pytest.raises(ValueError, match="cut off or damaged"):
        load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "hello")
    with pytest.raises(ValueError, match="not a tacitfit model"):
        load(path)
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        load(MODELS / "cox-v1.tacit").save(path)
    with pytest.raises(ValueError, match="newer tacitfit"):
        load(path)
