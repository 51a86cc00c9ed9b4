"""`tacitfit demo`: four problems that need no download, beside scikit-learn."""

import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator
from sklearn.datasets import load_diabetes, load_digits
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

import tacitfit
from tacitfit._cli.result import Result
from tacitfit._estimators.summary import Summary
from tacitfit._flow.progress import progress_meter
from tacitfit.datasets import make_sparse_problem

Rows = list[dict[str, Any]]
_FOLDS = KFold(5, shuffle=True, random_state=0)


def run(args: Namespace, notes: list[str]) -> Result:
    examples = {
        "The sparse paper's problem: 500 rows, 3,000 columns, 5 true weights": _paper_problem,
        "Diabetes with all interactions: 442 patients, 64 columns, 5 outer folds": _diabetes,
        "Handwritten digits: 1,797 images of 64 pixels, with half of the pixels hidden": _digits,
        "Compressed sensing: 15 spikes among 2,048 values, from 256 of their cosines": _spikes,
    }
    results = {}
    title = "Running (the first run after installing also compiles the engines)"
    with (
        progress_meter(args.verbose, title, len(examples)) as meter,
        threadpool_limits(1),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", UserWarning)  # the lasso's convergence, and notes on built-in data
        for name, example in examples.items():
            results[name] = example()
            meter("")
    tables = [Summary(name, {}, rows).replace("\n\n", "\n") for name, rows in results.items()]
    ending = "Times are for one thread, once compiled, with tuning included. Next: tacitfit fit --help"
    data = {"examples": [{"problem": name, "results": rows} for name, rows in results.items()]}
    return Result("\n\n".join([*tables, ending]), data)


def _regressors() -> dict[str, Any]:
    return {"tacitfit": tacitfit.SparseRegressor(cv=_FOLDS), "LassoCV": LassoCV(cv=_FOLDS)}


def _timed(fit: Callable[..., Any], *data: np.ndarray) -> tuple[Any, float]:
    began = time.perf_counter()
    return fit(*data), time.perf_counter() - began


def _paper_problem() -> Rows:
    X, y, truth = make_sparse_problem()
    tacitfit.SparseRegressor().fit(X, y)  # loads the compiled code
    rows = []
    for method, model in _regressors().items():
        _, seconds = _timed(model.fit, X, y)
        error, n_chosen = np.sum((model.coef_ - truth) ** 2), np.count_nonzero(model.coef_)
        rows.append(
            {"method": method, "squared weight error": error, "columns": n_chosen, "seconds": seconds}
        )
    return rows


def _diabetes() -> Rows:
    X, y = load_diabetes(return_X_y=True)
    terms = PolynomialFeatures(include_bias=False).fit(X)
    is_new = terms.get_feature_names_out() != "x1^2"  # sex has two values, so its square adds nothing
    X = make_pipeline(terms, StandardScaler()).fit_transform(X)[:, is_new]
    tacitfit.SparseRegressor().fit(X, y)
    rows = []
    for method, model in _regressors().items():
        errors, n_chosen, seconds = [], [], 0.0
        for train, test in _FOLDS.split(X):
            seconds += _timed(model.fit, X[train], y[train])[1]
            errors.extend(model.predict(X[test]) - y[test])
            n_chosen.append(np.count_nonzero(model.coef_))
        rows.append(
            {"method": method, "test RMSE": _rms(errors), "columns": np.mean(n_chosen), "seconds": seconds}
        )
    return rows


def _digits() -> Rows:
    images = load_digits().data
    is_hidden = np.random.default_rng(0).random(images.shape) < 0.5
    with_holes = np.where(is_hidden, np.nan, images)
    tacitfit.MatrixCompleter().fit_transform(with_holes[:100])
    imputers = {
        "tacitfit": tacitfit.MatrixCompleter(),
        "KNNImputer": KNNImputer(),
        "column means": SimpleImputer(),
    }
    rows = []
    for method, imputer in imputers.items():
        filled, seconds = _timed(imputer.fit_transform, with_holes)
        rows.append(
            {"method": method, "hidden pixel RMSE": _rms((filled - images)[is_hidden]), "seconds": seconds}
        )
    return rows


def _spikes(length: int = 2048, count: int = 256, nonzero: int = 15) -> Rows:
    random = np.random.default_rng(0)
    kept, truth = random.permutation(length)[:count], np.zeros(length)
    truth[random.permutation(length)[:nonzero]] = random.choice([-1, 1], nonzero) * random.uniform(
        1, 3, nonzero
    )
    A = LinearOperator(
        (count, length),
        lambda signal: fft.dct(signal, norm="ortho", axis=0)[kept],
        lambda values: fft.idct(np.bincount(kept, values, length), norm="ortho"),
    )
    y = A @ truth + 0.02 * random.standard_normal(count)
    fits = {
        "tacitfit": (tacitfit.SparseSensor(), A),
        "LassoCV": (LassoCV(cv=_FOLDS, fit_intercept=False), A @ np.eye(length)),  # it needs the entries
    }
    rows = []
    for method, (model, design) in fits.items():
        seconds = _timed(model.fit, design, y)[1]
        error, n_chosen = np.sum((model.coef_ - truth) ** 2), np.count_nonzero(model.coef_)
        rows.append({"method": method, "squared error": error, "non-zeros": n_chosen, "seconds": seconds})
    return rows


def _rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
