"""Simulated sparse regression: our error in the weights and our time, beside the oracle's error."""

import numpy as np

from benchmarks.peers.sparse import METHODS, fold_numbers, warm_up
from tacitfit.datasets import make_sparse_problem

PROBLEMS = {
    "paper": ((500, 3000, 5), {"noise": 0.5}),
    "wide": ((500, 30_000, 10), {"noise": 1, "correlation": 0.5, "entries": "normal"}),
    "correlated": ((200, 2000, 10), {"noise": 1, "correlation": 0.7, "entries": "normal"}),
    "noisy": ((200, 2000, 10), {"noise": 3, "correlation": 0.35, "entries": "normal"}),
    "tall": ((5000, 1000, 50), {"noise": 3, "correlation": 0.5, "entries": "normal"}),
}
SEEDS = 10


def problem(name, seed):
    shape, options = PROBLEMS[name]
    return make_sparse_problem(*shape, **options, random_state=seed)


def oracle_error(X, y, truth):
    """Of least squares on the true support."""
    fitted = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X[:, truth != 0]]), y)[0]
    return np.sum((fitted[1:] - truth[truth != 0]) ** 2)


def compare(draws, family, seeds_of):
    """A row for each method: medians over its first `seeds_of[method]` draws, and ours on the same draws."""
    records, versions = {method: [] for method in seeds_of}, {}
    for seed, (X, y, truth) in enumerate(draws):
        folds = fold_numbers(y, family, seed)[:, None]
        for method in (method for method, count in seeds_of.items() if seed < count):
            (fit,) = METHODS[method](X, y, folds, family)
            coef, versions[method] = fit.weights[-1, 1:], fit.version
            exact = np.array_equal(coef != 0, truth != 0)
            records[method].append((fit.seconds, np.sum((coef - truth) ** 2), np.count_nonzero(coef), exact))
    for method, record in records.items():
        seconds, error, nonzero, _ = np.median(record, axis=0)
        our_seconds, our_error, *_ = np.median(records["tacitfit"][: len(record)], axis=0)
        yield {
            "method": method,
            "version": versions[method],
            "seeds": len(record),
            "seconds": seconds,
            "error": error,
            "nonzero": nonzero,
            "exact supports": sum(each[3] for each in record),
            "our speed-up": seconds / our_seconds,
            "our error ratio": our_error / error,
        }


def run():
    warm_up()
    for name in PROBLEMS:
        (row,) = compare((problem(name, seed) for seed in range(SEEDS)), "gaussian", {"tacitfit": SEEDS})
        yield {"problem": name} | {key: value for key, value in row.items() if not key.startswith("our")}
        oracle = np.median([oracle_error(*problem(name, seed)) for seed in range(SEEDS)])
        yield {"problem": name, "method": "true support", "seeds": SEEDS, "error": oracle}
