"""How far the seed moves the default's number of columns, on all rows of each real regression set."""

from benchmarks.real_sets import TASKS, real_set
from tacitfit import SparseRegressor

SEEDS, STEADY = range(10), 3


def run():
    steady = 0
    for name in TASKS["regression"]:
        X, y, _, _ = real_set(name)
        counts = [SparseRegressor(random_state=seed).fit(X, y).support_.sum() for seed in SEEDS]
        steady += max(counts) <= STEADY * min(counts)
        yield {"data": name, "fewest": min(counts), "most": max(counts)}
    yield {"data": "all", "sets": len(TASKS["regression"]), "within threefold": steady}
