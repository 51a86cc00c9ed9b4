import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tacitfit import SparseClassifier, SparseCox, SparseRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some folds hold out no row")


class CoxOnTimes(SparseCox):
    """scikit-learn's checks give one column of y. Taken as times that all end in an event, it passes them."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, with_events(y), sample_weight)

    def score(self, X, y):
        return super().score(X, with_events(y))


def with_events(y):
    return y if y is None else np.column_stack([np.abs(np.asarray(y)), np.ones(len(np.asarray(y)))])


@parametrize_with_checks(
    [
        SparseRegressor(),
        SparseRegressor(family="huber"),
        SparseRegressor(family="poisson"),
        SparseRegressor(family="gamma", missing="fill"),
        SparseClassifier(),
        CoxOnTimes(),
    ]
)
def test_the_estimator_contract(estimator, check):
    check(estimator)
