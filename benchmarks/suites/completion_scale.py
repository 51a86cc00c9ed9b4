"""Time and memory on ten million entries, on one and two threads, and for top-10 lists."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import PeakMemory, in_new_process, timed
from tacitfit import MatrixCompleter
from tacitfit.datasets import make_low_rank_entries

# A clear rank needs one narrow run. A spectrum with no end, as in real ratings, also needs the wide one.
SPECTRA = {"rank 10": np.ones(10), "spectrum 1/k": 1 / np.arange(1, 51)}


def peak_gb():
    """The process's highest resident memory (Linux). Sampling it would take time from the second core."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e9


def warm_up():
    MatrixCompleter().fit_entries(*make_low_rank_entries((50, 50), 2, 1000)[:3]).recommend()


def fit(file, n_jobs):
    warm_up()
    rows, columns, values, U, V = np.load(file).values()
    model, seconds = timed(MatrixCompleter(n_jobs=n_jobs).fit_entries, rows, columns, values)
    test = [
        np.random.default_rng(side).integers(len(factor), size=100_000) for side, factor in enumerate((U, V))
    ]
    errors = model.predict_entries(*test) - np.einsum("ij,ij->i", U[test[0]], V[test[1]])
    return {
        "entries": len(values),
        "threads": n_jobs,
        "seconds": seconds,
        "microseconds_per_entry": 1e6 * seconds / len(values),
        "process_gb": peak_gb(),
        "rmse": np.sqrt(np.mean(errors**2)),
    }


def recommend():
    warm_up()
    entries = make_low_rank_entries(
        (10_000, 100_000), 50, 1_000_000, noise=0.5, spectrum=SPECTRA["spectrum 1/k"]
    )
    model = MatrixCompleter(init_scale=1e-7).fit_entries(*entries[:3])
    with PeakMemory() as memory:
        lists, seconds = timed(model.recommend, min_count=1)
    return {
        "problem": "top 10 for 10,000 users over 100,000 items",
        "rows": len(lists),
        "width": len(model.singular_values_),
        "seconds": seconds,
        "private_gb": memory.peak / 1e9,
        "process_gb_with_the_fit": peak_gb(),
    }


def sweep(name, repeats):
    """The quickest of `repeats` fits at each size and number of threads, each in a process of its own."""
    spectrum, options = SPECTRA[name], {"noise": 0.5, "power_law": 0.8}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "entries.npz"
        for millions, thread_counts in ((1, [1]), (10, [1, 2])):
            shape, count = (7000 * millions, 1000 * millions), millions * 10**6
            np.savez(file, *make_low_rank_entries(shape, len(spectrum), count, spectrum=spectrum, **options))
            rounds = [[in_new_process(fit, file, n_jobs) for n_jobs in thread_counts] for _ in range(repeats)]
            for rows in zip(*rounds, strict=True):
                yield {"problem": name} | min(rows, key=lambda row: row["seconds"])


def run():
    yield from sweep("rank 10", repeats=2)
    yield in_new_process(recommend)
