"""Curves where the truth is known: wide data, linear truths and long tables."""

import numpy as np

from benchmarks.curves_tables import Split, ours
from benchmarks.measuring import PeakMemory, cpu_timed, geometric_mean, in_new_process
from benchmarks.peers.curves import boosted_trees
from tacitfit import SparseRegressor

SEEDS = range(8)


def five_curves(X):
    """Return the sum of five effects that each have a variance of 1."""
    effects = np.array([np.sin(2 * X[:, 0]), X[:, 1] ** 2, abs(X[:, 2]), np.tanh(2 * X[:, 3]), X[:, 4] > 0.3])
    return (effects / effects.std(axis=1, keepdims=True)).sum(axis=0)


def problem(seed, rows, columns, truth, correlation=0.0):
    """Return a split with unit noise, and the truth in its new rows. Odd seeds have uniform columns."""
    random, shape = np.random.default_rng(seed), (rows + 2000, columns)
    X = random.uniform(-(3**0.5), 3**0.5, shape) if seed % 2 else random.standard_normal(shape)
    if correlation:
        X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * random.standard_normal((len(X), 1))
    mean = truth(X)
    return Split(X[:rows], mean[:rows] + random.standard_normal(rows), X[rows:], False), mean[rows:]


def wide():
    results = []
    for seed in SEEDS:
        split, truth = problem(seed, 500, 1000, five_curves)
        curved, seconds = cpu_timed(ours, *split, curves=True)
        predictions = [curved, ours(*split), *([boosted_trees(*split)] if seed < 2 else [np.nan])]
        results.append([*(np.mean((each - truth) ** 2) for each in predictions), seconds])
    errors, linear, trees, seconds = np.transpose(results)
    return {
        "case": "500 x 1,000, five curves",
        "error": errors.mean(),
        "worst error": errors.max(),
        "linear error": linear.mean(),
        "trees' error": np.nanmean(trees),
        "seconds": np.median(seconds),
    }


def linear_truth(rows, columns, real, correlation):
    """Compare test losses, which are the unit noise and the squared error from the truth."""
    ratios = []
    for seed in SEEDS:
        weights = np.append(np.random.default_rng(seed).standard_normal(real), np.zeros(columns - real))
        split, truth = problem(seed, rows, columns, weights.__rmatmul__, correlation)
        both = ours(*split, curves=True, interactions=20), ours(*split)
        ratios.append(np.divide(*(1 + np.mean((each - truth) ** 2) for each in both)))
    case = f"{rows:,} x {columns:,}, {real} lines, correlation {correlation}"
    return {"case": case, "loss over linear": geometric_mean(ratios), "worst": max(ratios)}


def long(rows, pairs):
    def truth(X):
        return five_curves(X) + X[:, 5:25].sum(axis=1) / 5 + (pairs > 0) * X[:, 25] * X[:, 26]

    (X, y, new_rows, _), mean = problem(0, rows, 50, truth)
    model = SparseRegressor(curves=True, interactions=pairs).fit(X[:1000], y[:1000])
    with PeakMemory() as memory:
        seconds = cpu_timed(model.fit, X, y)[1]
    return {
        "case": f"{rows:,} x 50, {pairs} pairs",
        "error": np.mean((model.predict(new_rows) - mean) ** 2),
        "seconds": seconds,
        "extra memory over the table's": memory.extra / X.nbytes,
    }


def run():
    yield wide()
    for case in ((100, 10, 5, 0.0), (1000, 20, 20, 0.5), (300, 80, 10, 0.5), (500, 1000, 5, 0.0)):
        yield linear_truth(*case)
    for case in ((250_000, 0), (1_000_000, 0), (1_000_000, 20)):
        yield in_new_process(long, *case)
