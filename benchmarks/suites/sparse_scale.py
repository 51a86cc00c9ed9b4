"""Genotypes that do not fit in memory: a 4 GB file, and the traffic of a Dask cluster."""

import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import PeakMemory, in_new_process, timed
from tacitfit import SparseRegressor

PLANTED = 10


def genotypes(shape, seed):
    bits = np.frombuffer(np.random.default_rng(seed).bytes(shape[0] * shape[1]), np.int8).reshape(shape)
    return (bits & 1) + (bits >> 1 & 1)


def planted(X):
    random = np.random.default_rng(0)
    support = np.sort(random.choice(X.shape[1], PLANTED, replace=False))
    return support, np.asarray(X[:, support]) @ random.choice([-1.0, 1.0], PLANTED) + random.normal(
        size=len(X)
    )


def fit_file(path):
    X = np.load(path, mmap_mode="r")
    support, y = planted(X)
    with PeakMemory() as memory:
        model, seconds = timed(SparseRegressor().fit, X, y)
    return {
        "measure": "2,000 x 2,000,000 int8 file",
        "seconds": seconds,
        "peak private MB": memory.peak / 1e6,
        "passes": model.path_._passes,
        "exact support": np.array_equal(np.flatnonzero(model.support_), support),
    }


def large_file():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "genotypes.npy"
        X = np.lib.format.open_memmap(path, "w+", np.int8, (2000, 2_000_000))
        for begin in range(0, 2000, 20):
            X[begin : begin + 20] = genotypes((20, X.shape[1]), begin)
        X.flush()
        return in_new_process(fit_file, path)


def cluster_traffic():
    """Everything that crosses the loopback interface counts, and a result crosses it once or twice."""
    import dask
    import dask.array as da
    import distributed

    def sent():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        for rows, columns in ((1000, 100_000), (4000, 100_000), (4000, 400_000)):
            shape = rows, columns // 8
            parts = [
                da.from_delayed(dask.delayed(genotypes)(shape, seed), shape, np.int8) for seed in range(8)
            ]
            X = da.concatenate(parts, axis=1).persist()
            distributed.wait(X)
            support, y = planted(X)
            trips = []

            def counted(*graph, trips=trips, **options):
                trips.append(None)
                return client.get(*graph, **options)

            with dask.config.set(scheduler=counted):
                before = sent()
                model, seconds = timed(SparseRegressor().fit, X, y)
            yield {
                "measure": f"Dask, {rows:,} x {columns:,} int8",
                "seconds": seconds,
                "MB of X": X.nbytes / 1e6,
                "MB sent": (sent() - before) / 1e6,
                "round trips": len(trips),
                "passes": model.path_._passes,
                "exact support": np.array_equal(np.flatnonzero(model.support_), support),
            }


def run():
    yield large_file()
    yield from cluster_traffic()
