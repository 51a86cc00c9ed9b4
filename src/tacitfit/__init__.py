"""Sparse regression and low-rank matrix recovery with no penalty to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tacitfit import datasets, descent, plot, theory
    from tacitfit._estimators.loading import load
    from tacitfit._estimators.matrix.completer import MatrixCompleter
    from tacitfit._estimators.matrix.pooling import pool
    from tacitfit._estimators.matrix.sensor import MatrixSensor
    from tacitfit._estimators.recommender import Recommender
    from tacitfit._estimators.sparse.classifier import SparseClassifier
    from tacitfit._estimators.sparse.cox import SparseCox
    from tacitfit._estimators.sparse.regressor import SparseRegressor
    from tacitfit._estimators.sparse.sensor import SparseSensor
    from tacitfit._estimators.sparse.variant_weights import variant_weights
    from tacitfit._features.joined import join_columns
    from tacitfit._flow.path import Path
    from tacitfit._inference.discover import discover
    from tacitfit._inference.effects import effects
    from tacitfit._inference.evaluate import evaluate
    from tacitfit._inference.evaluation import Evaluation
    from tacitfit._io.plink.fileset import read_plink
    from tacitfit._sparse.tuning.exact_path import sparse_path

# Names load on first use, so that the command line starts without numba or scikit-learn.
_HOMES = {
    "Evaluation": "_inference.evaluation",
    "MatrixCompleter": "_estimators.matrix.completer",
    "MatrixSensor": "_estimators.matrix.sensor",
    "Path": "_flow.path",
    "Recommender": "_estimators.recommender",
    "SparseClassifier": "_estimators.sparse.classifier",
    "SparseCox": "_estimators.sparse.cox",
    "SparseRegressor": "_estimators.sparse.regressor",
    "SparseSensor": "_estimators.sparse.sensor",
    "discover": "_inference.discover",
    "effects": "_inference.effects",
    "evaluate": "_inference.evaluate",
    "join_columns": "_features.joined",
    "load": "_estimators.loading",
    "pool": "_estimators.matrix.pooling",
    "read_plink": "_io.plink.fileset",
    "variant_weights": "_estimators.sparse.variant_weights",
    "sparse_path": "_sparse.tuning.exact_path",
}

__all__ = [
    "Evaluation",
    "MatrixCompleter",
    "MatrixSensor",
    "Path",
    "Recommender",
    "SparseClassifier",
    "SparseCox",
    "SparseRegressor",
    "SparseSensor",
    "datasets",
    "descent",
    "discover",
    "effects",
    "evaluate",
    "join_columns",
    "load",
    "plot",
    "pool",
    "read_plink",
    "sparse_path",
    "theory",
    "variant_weights",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"tacitfit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"tacitfit.{name}")
    raise AttributeError(f"module 'tacitfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
