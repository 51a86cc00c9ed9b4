"""The matrix paper's rank-2 case: MatrixSensor beside plain descent, stopped as soon as it is within 1e-3."""

import numpy as np

from benchmarks.measuring import geometric_mean, timed
from tacitfit import MatrixSensor
from tacitfit.datasets import make_sensing_problem
from tacitfit.descent import matrix_descent

MOST_ITERATIONS, CHECK_EVERY = 10_000, 10


def median_seconds(function, repeats):
    return float(np.median([timed(function)[1] for _ in range(repeats)]))


def compare(seed):
    A, y, truth = make_sensing_problem(random_state=seed)
    path = matrix_descent(A, y, psd=True, n_iter=MOST_ITERATIONS, record=MOST_ITERATIONS // CHECK_EVERY + 1)
    is_close = np.linalg.norm(path.coefs - truth, axis=(1, 2)) < 1e-3
    iterations = CHECK_EVERY * int(np.argmax(is_close)) if is_close.any() else MOST_ITERATIONS
    descent = median_seconds(lambda: matrix_descent(A, y, psd=True, n_iter=iterations, record=2), 3)
    seconds = median_seconds(lambda: MatrixSensor(psd=True).fit(A, y), 15)
    models = {scale: MatrixSensor(psd=True).fit(A * scale, y) for scale in (1e-8, 1, 1e8)}
    return {
        "seed": seed,
        "worst_error": max(np.linalg.norm(model.matrix_ * scale - truth) for scale, model in models.items()),
        "ranks": sorted({model.rank_ for model in models.values()}),
        "seconds": seconds,
        "descent_iterations": iterations,
        "descent_got_there": is_close.any(),
        "descent_seconds": descent,
        "speedup": descent / seconds,
    }


def run():
    rows = [compare(seed) for seed in range(10)]
    yield from rows
    yield {"seed": "geometric mean", "speedup": geometric_mean([row["speedup"] for row in rows])}
