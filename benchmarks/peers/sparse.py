"""Every sparse method as one call: `method(X, y, folds, family)` gives a `Fit` per column of `folds`.

In a column of `folds`, 0 marks a row that is left out, and 1 to 5 are the tuning folds.
"""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler

import tacitfit
from benchmarks.measuring import cpu_timed
from benchmarks.peers.external import run_script
from tacitfit._flow.folds import make_splits


class Fit(NamedTuple):
    seconds: float
    weights: np.ndarray
    """One row per output: the intercept, then the columns."""
    version: str

    def predict(self, X):
        return X @ self.weights[:, 1:].T + self.weights[:, 0]


def fold_numbers(y, family, seed):
    """Five folds, numbered from 1, that share out the classes or events."""
    strata = y[:, 1] if family == "cox" else y if family in ("binomial", "multinomial") else None
    numbers = np.empty(len(y), int)
    splits = make_splits(5, y, np.ones(len(y)), strata=strata, groups=None, random_state=seed)
    for number, (_, held) in enumerate(splits, start=1):
        numbers[held] = number
    return numbers


def nested_folds(y, family, seeds):
    """Repeated outer 5-fold splits, each with tuning folds on its training rows."""
    columns = []
    for seed in seeds:
        outer = fold_numbers(y, family, seed)
        for number in range(1, 6):
            columns.append(np.zeros(len(y), int))
            columns[-1][outer != number] = fold_numbers(y[outer != number], family, seed)
    return np.column_stack(columns)


def _here(fit, version, X, y, folds, family):
    fits = []
    for fold in folds.T:
        rows = np.flatnonzero(fold)
        train, cv = X if len(rows) == len(y) else X[rows], PredefinedSplit(fold[rows])
        weights, seconds = cpu_timed(fit, train, y[rows], cv, family)
        fits.append(Fit(seconds, weights, version))
    return fits


def estimator_for(family, **arguments):
    if family in ("binomial", "multinomial"):
        return tacitfit.SparseClassifier(**arguments)
    if family == "cox":
        return tacitfit.SparseCox(**arguments)
    return tacitfit.SparseRegressor(family=family, **arguments)


def _tacitfit(X, y, cv, family, **arguments):
    model = estimator_for(family, cv=cv, **arguments).fit(X, y)
    return np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])


def _unscaled(scaler, coef, intercept):
    coef = coef / scaler.scale_
    return np.append(intercept - coef @ scaler.mean_, coef)[None]


def _lasso_cv(X, y, cv, family):
    scaler = StandardScaler().fit(X)
    with warnings.catch_warnings(action="ignore"):
        model = LassoCV(cv=cv).fit(scaler.transform(X), y)
    return _unscaled(scaler, model.coef_, model.intercept_)


def _pls_path(X, y, components):
    """Weights with 1, 2, ... components, from one fit."""
    scaler = StandardScaler().fit(X)
    with warnings.catch_warnings(action="ignore"):
        model = PLSRegression(components, scale=False).fit(scaler.transform(X), y)
    coefs = np.cumsum(model.x_rotations_ * model.y_loadings_, axis=1)
    return np.vstack([_unscaled(scaler, coef, y.mean()) for coef in coefs.T])


def _pls(X, y, cv, family):
    components, errors = min(20, len(y) // 2), 0
    for train, held in cv.split():
        predictions = Fit(0, _pls_path(X[train], y[train], components), "").predict(X[held])
        errors += np.sum((predictions - y[held, None]) ** 2, axis=0)
    return _pls_path(X, y, components)[[np.argmin(errors)]]


def _outside(script, options, X, y, folds, family):
    if sp.issparse(X):
        options, X = options | {"sparse_shape": X.shape}, np.column_stack(sp.find(X))
    results = run_script(script, {"X": X, "y": y, "folds": folds}, options | {"family": family})
    return [Fit(each["seconds"], np.array(each["weights"], float), each["version"]) for each in results]


METHODS = {
    "tacitfit": partial(_here, _tacitfit, tacitfit.__version__),
    "ensemble": partial(_here, partial(_tacitfit, ensemble=True), tacitfit.__version__),
    "glmnet": partial(_outside, "glmnet.R", {"alpha": 1}),
    "elastic net": partial(_outside, "glmnet.R", {"alpha": 0.5}),
    "ridge": partial(_outside, "glmnet.R", {"alpha": 0}),
    "adelie": partial(_outside, "python_sparse.py", {"peer": "adelie"}),
    "abess": partial(_outside, "python_sparse.py", {"peer": "abess"}),
    "LassoCV": partial(_here, _lasso_cv, sklearn.__version__),
    "PLS": partial(_here, _pls, sklearn.__version__),
}


def group_lasso(X, y, folds, labels):
    """adelie's, on the columns as they are. Each group's columns must be adjacent."""
    options = {"peer": "adelie", "groups": np.unique(labels, return_index=True)[1].tolist()}
    return _outside("python_sparse.py", options, X, y, folds, "gaussian")


def warm_up():
    """Load the compiled engine, so that no timed fit pays for it."""
    X, y, _ = tacitfit.datasets.make_sparse_problem(60, 2000, 30, noise=3)
    for name in ("tacitfit", "LassoCV"):
        METHODS[name](X, y, fold_numbers(y, "gaussian", 0)[:, None], "gaussian")
