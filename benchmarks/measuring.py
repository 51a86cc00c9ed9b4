"""Clocks, memory and data for the suites."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[2] / "shared" / "data"


def load_shared(name):
    with np.load(DATA / f"{name}.npz") as archive:
        return dict(archive)


def timed(function, *args, **kwargs):
    """The result and the wall seconds that it took."""
    began = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - began


def cpu_timed(function, *args, **kwargs):
    """The result and the CPU seconds that it took."""
    began = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - began


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def in_new_process(function, *args):
    """Call a module-level function where nothing measured earlier can affect memory or caches."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def private_bytes():
    """Resident memory that no file backs (Linux)."""
    return 1024 * int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


class PeakMemory:
    """Samples the process's private memory every millisecond: `peak`, and `extra` over the start."""

    def __enter__(self):
        self.start = self.peak = private_bytes()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def _watch(self):
        while not self._done.wait(0.001):
            self.peak = max(self.peak, private_bytes())

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.extra = self.peak - self.start
