"""Real regression sets on repeated outer folds: test error and time beside the peers."""

import numpy as np

from benchmarks.measuring import geometric_mean, load_shared
from benchmarks.peers.sparse import METHODS, nested_folds, warm_up

SETS = (
    "riboflavin",
    "eyedata",
    "gasoline",
    "cookie",
    "tecator",
    "pac",
    "permeability",
    "diabetes_x2",
    "wheat",
    "mice_bmi",
)
REPEATS, LARGE = 3, 2_000_000
"""A set with more than LARGE cells has one round of outer folds."""


def mean_squared_error(predictors, y):
    return np.mean((predictors[:, 0] - y) ** 2)


def compare_on(name, X, y, family, methods, error):
    """A row for each method: the mean error on the outer folds, and the total time of the fits."""
    X = X.astype(float)
    folds = nested_folds(y, family, range(1 if X.size > LARGE else REPEATS))
    rows = []
    for method in ("glmnet", "tacitfit", *methods):
        fits = METHODS[method](X, y, folds, family)
        mean = np.mean(
            [error(fit.predict(X[test]), y[test]) for fit, test in zip(fits, folds.T == 0, strict=True)]
        )
        rows.append(
            {
                "data": name,
                "method": method,
                "version": fits[0].version,
                "fits": len(fits),
                "error": mean,
                "over glmnet": mean / rows[0]["error"] if rows else 1.0,
                "seconds": sum(fit.seconds for fit in fits),
                "nonzero": np.median([fit.weights[:, 1:].any(axis=0).sum() for fit in fits]),
            }
        )
    return rows


def totals(rows):
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method]
        ratio, seconds = (
            geometric_mean([row["over glmnet"] for row in own]),
            sum(row["seconds"] for row in own),
        )
        yield {"data": "all", "method": method, "over glmnet": ratio, "seconds": seconds}


def run():
    warm_up()
    rows = []
    for name in SETS:
        data = load_shared(name)
        peers = ("ridge", "elastic net", "PLS")
        rows += compare_on(name, data["X"], data["y"].astype(float), "gaussian", peers, mean_squared_error)
        yield from rows[-2 - len(peers) :]
    yield from totals(rows)
