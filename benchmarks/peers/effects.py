"""DoubleML's partially linear model, with the lasso for both of its regressions."""

import warnings

import numpy as np
from doubleml import DoubleMLData, DoubleMLPLR
from sklearn.linear_model import LassoCV


def double_ml(X, y):
    """Return the effect of X's first column, and the ends of its 95% interval."""
    np.random.seed(0)  # noqa: NPY002, since it draws its folds from the global state
    lasso = LassoCV(alphas=20, eps=0.03)  # a short path, which is over ten times quicker than the default
    with warnings.catch_warnings(action="ignore"):
        model = DoubleMLPLR(DoubleMLData.from_arrays(X[:, 1:], y, X[:, 0]), lasso, lasso).fit()
    return np.array([model.coef[0], *model.confint().iloc[0]])
