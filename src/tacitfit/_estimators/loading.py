"""Opening a saved model. No code from the file is run."""

import os
from typing import Any

import tacitfit
import tacitfit._features.origin  # marks the records of `_origin`
from tacitfit._estimators.sparse.predictors import ClassPredictor, RegressionPredictor, SurvivalPredictor
from tacitfit._flow.path import Path
from tacitfit._flow.snapshots import Factors, SparseRows
from tacitfit._storage.container import ESTIMATORS, blaming_damage, read_model
from tacitfit._storage.records import revived

_PREDICTORS = {
    "SparseRegressor": RegressionPredictor,
    "SparseClassifier": ClassPredictor,
    "SparseCox": SurvivalPredictor,
}
_POINT_STORES: dict[str, Any] = {"SparseRows": SparseRows, "Factors": Factors}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by an estimator's `save` or by `tacitfit fit`. It runs no code from the file."""
    return _estimator(read_model(path), path)


def load_for_prediction(path: str | os.PathLike[str]) -> Any:
    """Open a sparse model as an object that only predicts, which is far quicker, and any other as `load`."""
    model = read_model(path)
    if model.get("estimator") not in _PREDICTORS or not model["has_checksum"]:
        return _estimator(model, path)
    predictor = _PREDICTORS[model["estimator"]]()
    with blaming_damage(path):
        vars(predictor).update(revived(model["attributes"]), n_jobs=model["arguments"]["n_jobs"])
    return predictor


def _estimator(model: dict[str, Any], path: str | os.PathLike[str]) -> Any:
    if model.get("estimator") not in ESTIMATORS:
        raise ValueError(f"{path} holds an unknown kind of model, {model.get('estimator')!r}.")
    kind = getattr(tacitfit, model["estimator"])  # importing it also marks the records that it saves
    with blaming_damage(path):
        model = revived(model)
        estimator = kind._from_saved_arguments(model["arguments"])
        vars(estimator).update(model["attributes"])
        if model["path"] is not None:
            estimator.path_ = _path_from_tree(model["path"])
        if not model["has_checksum"]:
            estimator._check_whole(model["attributes"].keys())
    return estimator


def _path_from_tree(tree: dict[str, Any]) -> Path:
    store, fields = tree["_points"]
    return Path(**tree | {"_points": _POINT_STORES[store](**fields)})
