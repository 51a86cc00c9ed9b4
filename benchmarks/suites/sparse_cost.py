"""What a sparse fit costs: growth with columns and classes, memory, the first fit, threads, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.measuring import cpu_timed, timed
from benchmarks.suites.sparse_simulated import PROBLEMS, problem
from benchmarks.suites.sparse_speed import table
from tacitfit import SparseClassifier, SparseRegressor
from tacitfit.datasets import make_sparse_problem

FIRST_FIT = """
from tacitfit import SparseRegressor, datasets
SparseRegressor().fit(*datasets.make_sparse_problem(200, 100, 20, noise=5)[:2])
"""


def median_seconds(*cases):
    """For each (X, y, threads). They take turns, so that a slow spell of the machine falls on all alike."""
    turns = [
        [timed(SparseRegressor(n_jobs=threads).fit, X, y)[1] for X, y, threads in cases] for _ in range(15)
    ]
    return np.median(turns, axis=0)


def first_fit(cache):
    """CPU seconds of a new process that makes a noisy fit, and so needs two candidates."""
    before, settings = sum(os.times()[2:4]), {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", FIRST_FIT], env=os.environ | settings, check=True)
    return sum(os.times()[2:4]) - before


def seconds_for_classes(count, kind):
    """Ten columns tell the classes apart: each class in its own way, or as quantiles of one noisy amount."""
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 50))
    scores = X[:, :10] @ random.normal(size=(10, count)) + random.gumbel(size=(2000, count))
    y = scores.argmax(axis=1) if kind == "classes" else pd.qcut(scores[:, 0], count, labels=False)
    return min(cpu_timed(SparseClassifier().fit, X, y)[1] for _ in range(3))


def extra_memory(X, y):
    """tracemalloc sees NumPy's arrays and numba's."""
    tracemalloc.start()
    SparseRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / X.nbytes


def seconds_to_stop(X, y, after):
    # A shell starts its background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.perf_counter()
    try:
        while True:
            SparseRegressor().fit(X, y)
    except KeyboardInterrupt:
        return time.perf_counter() - began - after


def run():
    (rows, columns, count), options = PROBLEMS["wide"]
    narrow, wide = (
        make_sparse_problem(rows, each, count, **options)[:2] for each in (columns // 10, columns)
    )
    fewer_columns, one_thread, two_threads = median_seconds((*narrow, 1), (*wide, 1), (*wide, 2))
    yield {"measure": "time for ten times the columns", "ratio": one_thread / fewer_columns}
    yield {"measure": "two threads over one, wide", "ratio": one_thread / two_threads}
    frame, y, _, n = table("ames")
    one_thread, two_threads = median_seconds((frame[:n], y[:n], 1), (frame[:n], y[:n], 2))
    yield {"measure": "two threads over one, ames", "ratio": one_thread / two_threads}
    for name in ("wide", "tall"):
        yield {"measure": f"extra memory over X, {name}", "ratio": extra_memory(*problem(name, 0)[:2])}
    long = make_sparse_problem(100_000, 200, 5, noise=1, entries="normal")[:2]
    yield {"measure": "extra memory over X, 100,000 x 200", "ratio": extra_memory(*long)}
    for kind in ("classes", "quantiles"):
        few, many = seconds_for_classes(5, kind), seconds_for_classes(50, kind)
        yield {"measure": f"time for 50 {kind} over 5", "seconds": many, "ratio": many / few}
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = first_fit(cache), min(first_fit(cache) for _ in range(3))
    yield {"measure": "first fit after an install", "seconds": cold, "ratio": cold / warm}
    hard = make_sparse_problem(1500, 5000, 2000, entries="normal")[:2]
    yield {
        "measure": "longest wait for Ctrl-C",
        "seconds": max(seconds_to_stop(*hard, after) for after in (0.5, 2, 4, 8)),
    }
