"""Sparse regression and low-rank matrix recovery with no penalty to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tacitfit import datasets, descent, plot, theory
    from tacitfit._estimators.classifier import SparseClassifier
    from tacitfit._estimators.completer import MatrixCompleter
    from tacitfit._estimators.cox import SparseCox
    from tacitfit._estimators.regressor import SparseRegressor
    from tacitfit._estimators.saving import load
    from tacitfit._estimators.sensor import MatrixSensor
    from tacitfit._flow.path import Path
    from tacitfit._sparse.tuning.exact_path import sparse_path

# Names load on first use, so that the command line starts without numba or scikit-learn.
_HOMES = {
    "MatrixCompleter": "_estimators.completer",
    "MatrixSensor": "_estimators.sensor",
    "Path": "_flow.path",
    "SparseClassifier": "_estimators.classifier",
    "SparseCox": "_estimators.cox",
    "SparseRegressor": "_estimators.regressor",
    "load": "_estimators.saving",
    "sparse_path": "_sparse.tuning.exact_path",
}

__all__ = [
    "MatrixCompleter",
    "MatrixSensor",
    "Path",
    "SparseClassifier",
    "SparseCox",
    "SparseRegressor",
    "datasets",
    "descent",
    "load",
    "plot",
    "sparse_path",
    "theory",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"tacitfit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"tacitfit.{name}")
    raise AttributeError(f"module 'tacitfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
