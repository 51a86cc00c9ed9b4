"""90% prediction intervals on five outer folds of the real sets; on the first, their width beside MAPIE's."""

import warnings

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.measuring import geometric_mean
from benchmarks.peers.intervals import cv_plus
from benchmarks.real_sets import TASKS, real_set
from benchmarks.remembering import remembered
from tacitfit import SparseRegressor

COVERAGE = 0.9
MOST_CELLS_FOR_MAPIE = 5_000_000
"""Its six fits of LassoCV already take minutes on a set a tenth of this size."""


def covered(y, low, high):
    return np.sum((low <= y) & (y <= high))


def compare_on(name):
    X, y, *_ = real_set(name)
    folds = list(KFold(5, shuffle=True, random_state=0).split(X))
    with warnings.catch_warnings(action="ignore"):
        ours = [
            SparseRegressor().fit(X[train], y[train]).predict_interval(X[test], COVERAGE)
            for train, test in folds
        ]
    inside = sum(covered(y[test], *ends) for (_, test), ends in zip(folds, ours, strict=True))
    row, (train, test) = {"data": name, "rows": len(y), "covered": inside / len(y)}, folds[0]
    if X.size > MOST_CELLS_FOR_MAPIE:
        return row
    theirs = remembered(cv_plus)(X[train], y[train], X[test], COVERAGE)
    return row | {
        "MAPIE covered": covered(y[test], *theirs) / len(test),
        "width over MAPIE": np.mean(np.diff(ours[0], axis=0)) / np.mean(np.diff(theirs, axis=0)),
    }


def pooled(rows, key):
    return np.average([row[key] for row in rows], weights=[row["rows"] for row in rows])


def run():
    rows = []
    for name in TASKS["regression"]:
        rows.append(compare_on(name))
        yield rows[-1]
    both = [row for row in rows if "MAPIE covered" in row]
    yield {
        "data": "all",
        "covered": pooled(rows, "covered"),
        "MAPIE covered": pooled(both, "MAPIE covered"),
        "width over MAPIE": geometric_mean([row["width over MAPIE"] for row in both]),
    }
