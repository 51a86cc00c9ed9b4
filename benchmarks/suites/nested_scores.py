"""Whether `evaluate` flatters: its score on half of a real set, against the score of the other half."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold

import tacitfit
from benchmarks.real_sets import TASKS, real_set

MEASURES = {
    "r2": (tacitfit.SparseRegressor(), TASKS["regression"], lambda y: np.zeros(len(y))),
    "accuracy": (tacitfit.SparseClassifier(), TASKS["classification"], lambda y: y),
    "concordance": (tacitfit.SparseCox(), TASKS["survival"], lambda y: y[:, 1]),
}


def run():
    for measure, (estimator, names, balance) in MEASURES.items():
        pairs = []
        for X, y, *_ in map(real_set, names):
            for seen, untouched in StratifiedKFold(2, shuffle=True, random_state=0).split(X, balance(y)):
                with warnings.catch_warnings(action="ignore"):
                    nested = tacitfit.evaluate(estimator, X[seen], y[seen]).scores.loc[measure, "score"]
                    pairs.append([nested, estimator.fit(X[seen], y[seen]).score(X[untouched], y[untouched])])
        nested, fresh = np.transpose(pairs)
        yield {
            "measure": measure,
            "sets": len(names),
            "mean optimism": np.mean(nested - fresh),
            "median optimism": np.median(nested - fresh),
            "share above": np.mean(nested > fresh),
        }
