"""The completer on a Dask cluster of two worker processes, and on torch's CPU, against the in-memory fit."""

import tempfile
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

from benchmarks.measuring import timed
from tacitfit import MatrixCompleter
from tacitfit._operators.pools import ClusterPool
from tacitfit.datasets import make_low_rank_entries

# The first two differ only in their entries, and the last two only in their shape.
SIZES = (((5000, 1000), 500_000), ((5000, 1000), 2_000_000), ((20_000, 4000), 2_000_000))


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def fit_on_cluster(frame):
    with tempfile.TemporaryDirectory() as folder:
        for number in range(4):
            frame[number::4].to_parquet(f"{folder}/{number}.parquet", index=False)
        with patch.object(ClusterPool, "fetch", autospec=True, side_effect=ClusterPool.fetch) as fetch:
            before = loopback_bytes()
            model, seconds = timed(MatrixCompleter().fit_entries, dd.read_parquet(folder))
            return model, {
                "seconds": seconds,
                "round_trips": fetch.call_count,
                "mb_sent": (loopback_bytes() - before) / 1e6,
            }


def fit_here(frame, **arguments):
    model, seconds = timed(MatrixCompleter(**arguments).fit_entries, frame)
    return model, {"seconds": seconds}


def problem(shape, count):
    *entries, U, V = make_low_rank_entries(shape, 10, count, noise=0.5, power_law=0.8)
    test = [np.random.default_rng(side).integers(size, size=100_000) for side, size in enumerate(shape)]
    return (
        pd.DataFrame(dict(zip("uiv", entries, strict=True))),
        test,
        np.einsum("ij,ij->i", U[test[0]], V[test[1]]),
    )


def run():
    back_ends = {
        "memory": fit_here,
        "dask": fit_on_cluster,
        "torch cpu": lambda frame: fit_here(frame, device="cpu"),
    }
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        for fit in back_ends.values():
            fit(problem((200, 200), 20_000)[0])  # loads the libraries and the compiled code
        for shape, count in SIZES:
            frame, test, truth = problem(shape, count)
            for name, fit in back_ends.items():
                if name != "torch cpu" or (shape, count) == SIZES[0]:
                    model, costs = fit(frame)
                    rmse = np.sqrt(np.mean((model.predict_entries(*test) - truth) ** 2))
                    yield {"shape": shape, "entries": count, "back_end": name, "rmse": rmse} | costs
