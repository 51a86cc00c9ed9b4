"""What a sparse fit costs: growth with the columns, memory, the first fit, threads, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc

import numpy as np

from benchmarks.measuring import timed
from benchmarks.suites.sparse_simulated import PROBLEMS, problem
from tacitfit import SparseRegressor
from tacitfit.datasets import make_sparse_problem

FIRST_FIT = """
import time
began = time.perf_counter()
from tacitfit import SparseRegressor, datasets
X, y, _ = datasets.make_sparse_problem()
imported = time.perf_counter()
SparseRegressor().fit(X, y)
print(imported - began, time.perf_counter() - imported)
"""


def median_seconds(*cases):
    """For each (X, y, threads). They take turns, so that a slow spell of the machine falls on all alike."""
    turns = [
        [timed(SparseRegressor(n_jobs=threads).fit, X, y)[1] for X, y, threads in cases] for _ in range(31)
    ]
    return np.median(turns, axis=0)


def first_fit(**environment):
    """Seconds to import and to fit, in a new process."""
    printed = subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=os.environ | environment)
    return dict(zip(("import seconds", "seconds"), map(float, printed.split()), strict=True))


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
    for name in ("wide", "tall"):
        yield {"measure": f"extra memory over X, {name}", "ratio": extra_memory(*problem(name, 0)[:2])}
    yield {"measure": "first fit, cache warm"} | first_fit()
    with tempfile.TemporaryDirectory() as empty:
        yield {"measure": "first fit, compiling"} | first_fit(NUMBA_CACHE_DIR=empty)
    hard = make_sparse_problem(1500, 5000, 2000, entries="normal")[:2]
    yield {
        "measure": "longest wait for Ctrl-C",
        "seconds": max(seconds_to_stop(*hard, after) for after in (0.5, 2, 4, 8)),
    }
