"""MAPIE's CV+ intervals around LassoCV."""

import warnings

from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def cv_plus(X, y, new, coverage):
    lasso, folds = make_pipeline(StandardScaler(), LassoCV()), KFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model = CrossConformalRegressor(lasso, coverage, method="plus", cv=folds).fit_conformalize(X, y)
        return model.predict_interval(new)[1][:, :, 0].T
