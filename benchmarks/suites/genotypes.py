"""A polygenic score from a PLINK file, beside the same calls as an int8 .npy and in adelie's own format.

tacitfit's rows are the whole command on one thread, start-up and saving included. Only the .bed has missing
calls, which cost time.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bed_reader
import numpy as np
import pandas as pd

import tacitfit
from benchmarks.measuring import in_new_process
from benchmarks.peers.external import ONE_THREAD, PeerFailed, run_script

SHAPE, CAUSAL_COUNTS, MISSING_SHARE, PEER_SECONDS = (10_000, 200_000), (50, 500), 0.01, 600


def write_calls(folder, shape):
    """Independent variants, with allele frequencies from 0.05 to 0.5."""
    random = np.random.default_rng(0)
    calls = np.lib.format.open_memmap(folder / "study.npy", "w+", np.int8, shape, fortran_order=True)
    with bed_reader.create_bed(folder / "study.bed", *shape) as bed:
        for column, threshold in zip(calls.T, random.integers(13, 128, shape[1]), strict=True):
            column[:] = (random.integers(256, size=(2, shape[0]), dtype=np.uint8) < threshold).sum(axis=0)
            called = np.array(column)
            called[random.integers(shape[0], size=round(MISSING_SHARE * shape[0]))] = -127
            bed.write(called)
    calls.flush()


def write_trait(folder, n_causal):
    """Genes explain half of what age and sex leave. Returns the causal variants and their weights."""
    random, calls = np.random.default_rng(n_causal), np.load(folder / "study.npy", mmap_mode="r")
    causal = np.sort(random.choice(calls.shape[1], n_causal, replace=False))
    weights = random.normal(size=n_causal)
    weights /= np.std(calls[:, causal] @ weights)
    people = pd.DataFrame({"IID": [f"iid{row + 1}" for row in range(len(calls))]})
    people["age"], people["sex"] = random.uniform(20, 70, len(calls)), random.integers(2, size=len(calls))
    people["height"] = (
        calls[:, causal] @ weights + 0.02 * people.age + people.sex + random.normal(size=len(calls))
    )
    people.to_csv(folder / "pheno.csv", index=False)
    return causal, weights


def accuracy(folder, weights, causal, true_weights):
    """The variants are independent, so the error on new people follows from each one's variance."""
    errors = np.array(weights)
    errors[causal] -= true_weights
    calls, wrong = np.load(folder / "study.npy", mmap_mode="r"), np.flatnonzero(errors)
    explained = 1 - errors[wrong] ** 2 @ calls[:, wrong].var(axis=0)
    return {"variants": np.count_nonzero(weights), "genetic variance explained": explained}


def fit_by_command(folder, name):
    line = f"fit {name} --labels pheno.csv --target height --keep age sex --threads 1 --out model.tacit"
    command = [sys.executable, "-m", "tacitfit", *line.split()]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"tacitfit {line} failed")
    model = tacitfit.load(folder / "model.tacit")
    costs = {"seconds": usage.ru_utime + usage.ru_stime, "peak MB": usage.ru_maxrss * 1024 / 1e6}
    return model.coef_[:-2], costs | {"passes": model.path_._passes}


def fit_adelie(folder):
    people = pd.read_csv(folder / "pheno.csv")
    arrays = {"y": people["height"], "Z": people[["age", "sex"]]}
    result = run_script("adelie_genotypes.py", arrays, {"calls": str(folder / "study.npy")}, PEER_SECONDS)
    return result["weights"], {"seconds": result["seconds"]}


def compare(shape, causal_counts):
    # The large arrays stay out of this process, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as name:
        in_new_process(write_calls, folder := Path(name), shape)
        for n_causal in causal_counts:
            truth = in_new_process(write_trait, folder, n_causal)
            # adelie reaches its time limit even on the easier trait, so it is spared the other.
            for method in ["study.bed", "study.npy"] + ["adelie"] * (n_causal == causal_counts[0]):
                row = {"shape": f"{shape[0]:,} x {shape[1]:,}", "causal": n_causal, "method": method}
                try:
                    weights, costs = (
                        fit_adelie(folder) if method == "adelie" else fit_by_command(folder, method)
                    )
                    yield row | costs | in_new_process(accuracy, folder, weights, *truth)
                except PeerFailed as error:
                    yield row | {"failed": str(error)}


def run():
    list(compare((1000, 2000), [5]))  # compiles
    yield from compare(SHAPE, CAUSAL_COUNTS)
