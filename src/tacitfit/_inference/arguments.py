"""The estimator that `discover` and `evaluate` are given."""

from typing import Any

from sklearn.base import clone

from tacitfit._estimators.sparse.base import SparseEstimator


def own_copy(estimator: Any, caller: str) -> Any:
    """An unfitted copy, so that the user's is left as it was."""
    if not isinstance(estimator, SparseEstimator):
        raise ValueError(
            f"{caller} takes a SparseRegressor, SparseClassifier or SparseCox; got {estimator!r}."
        )
    return clone(estimator)
