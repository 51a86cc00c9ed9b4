"""Each column loses its lowest cells. Errors are on the log scale, over those of half the limit."""

import warnings

import numpy as np

from benchmarks.measuring import load_shared
from tacitfit import MatrixCompleter


def tables():
    """Each table, the function that takes it to the log scale, and half of a limit."""
    moss, lung = (load_shared(name)["M"].astype(float) for name in ("kola_moss", "lung_proteomics"))
    lung = lung[~np.isnan(lung).any(axis=1)]
    yield "kola_moss", moss, np.log, lambda limits: limits / 2
    yield "lung_proteomics, log2", lung, np.asarray, lambda limits: limits - 1
    yield "lung_proteomics, raw", 2**lung, np.log, lambda limits: limits / 2


def run():
    for name, truth, logged, halved in tables():
        for share in (0.1, 0.25, 0.4):
            limits = np.broadcast_to(np.quantile(truth, share, axis=0), truth.shape)
            table, holes = np.where(truth < limits, np.nan, truth), truth < limits
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there are outliers
                model = MatrixCompleter().fit(table, below=limits[0])
            filled, (low, high) = model.transform(table), model.transform_interval(table)
            ours, half = (
                np.sqrt(np.mean((logged(each) - logged(truth))[holes] ** 2))
                for each in (filled, halved(limits))
            )
            yield {
                "table": name,
                "hidden": share,
                "over_half_the_limit": ours / half,
                "fills_over_the_limit": int(np.sum((filled > limits)[holes])),
                "coverage": np.mean(((low <= truth) & (truth <= high))[holes]),
            }
