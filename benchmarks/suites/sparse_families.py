"""Simulated logistic, Poisson and Cox problems, and a sparse matrix of a million columns."""

import numpy as np
import scipy.sparse as sp

from benchmarks.measuring import PeakMemory, in_new_process
from benchmarks.peers.sparse import METHODS, fold_numbers, warm_up
from benchmarks.suites.sparse_simulated import compare
from tacitfit.datasets import make_sparse_problem

WEIGHT_SIZES = {"binomial": 1.0, "poisson": 0.3, "cox": 0.5}
SEEDS = 3


def million_columns():
    """0.01% filled, so a column has two entries on average. The 20 that matter have 100 each."""
    random, shape = np.random.default_rng(0), (20_000, 1_000_000)
    rare = sp.random_array(
        (shape[0], shape[1] - 20), density=1e-4, rng=random, data_sampler=random.standard_normal
    )
    common = sp.random_array((shape[0], 20), density=5e-3, rng=random, data_sampler=random.standard_normal)
    X, truth = sp.hstack([common, rare], format="csc"), np.zeros(shape[1])
    truth[:20] = random.choice([-2.0, 2.0], 20)
    return X, X @ truth + 0.5 * random.normal(size=shape[0]), truth


def peak_of_million_columns():
    X, y, _ = million_columns()
    with PeakMemory() as memory:
        METHODS["tacitfit"](X, y, fold_numbers(y, "gaussian", 0)[:, None], "gaussian")
    return memory.peak


def run():
    warm_up()
    for family, size in WEIGHT_SIZES.items():
        options = {"family": family, "weights": size, "entries": "normal"}
        draws = (make_sparse_problem(1000, 5000, 10, **options, random_state=seed) for seed in range(SEEDS))
        # glmnet takes a quarter of an hour for a Cox fit of this size; the real sets and cohorts time it.
        methods = ["tacitfit", "adelie"] + ["glmnet"] * (family != "cox")
        for row in compare(draws, family, dict.fromkeys(methods, SEEDS)):
            yield {"problem": family} | row
    for row in compare([million_columns()], "gaussian", {"tacitfit": 1, "glmnet": 1}):
        memory = (
            {"peak MB": in_new_process(peak_of_million_columns) / 1e6} if row["method"] == "tacitfit" else {}
        )
        yield {"problem": "million columns"} | row | memory
