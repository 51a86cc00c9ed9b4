"""The ordinary tables, split into their first two thirds and the rest, and a fit on each by tacitfit."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error

from benchmarks.measuring import DATA
from benchmarks.peers.curves import predicted
from tacitfit import SparseClassifier, SparseRegressor


class Split(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    new_rows: pd.DataFrame
    has_classes: bool


def tables():
    """Yield each table's name, its split, and the function that scores predictions for the new rows."""
    for path in sorted((DATA / "tables").glob("*.csv.gz")):
        X = pd.read_csv(path)
        y, cut = X.pop("target").to_numpy(float), 2 * len(X) // 3
        for name in X.select_dtypes(exclude="number"):
            X[name] = X[name].astype(str).astype("category")
        has_classes = len(set(y)) == 2
        loss = partial(log_loss if has_classes else mean_squared_error, y[cut:])
        yield path.name.split(".")[0], Split(X[:cut], y[:cut], X[cut:], has_classes), loss


def ours(X, y, new_rows, has_classes, **options):
    with warnings.catch_warnings(action="ignore"):
        return predicted(
            (SparseClassifier if has_classes else SparseRegressor)(**options).fit(X, y), new_rows
        )
