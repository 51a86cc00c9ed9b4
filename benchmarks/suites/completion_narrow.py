"""Narrow tables in mixed units, with 20% of their cells hidden. Errors are in standard deviations."""

import warnings

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import KNNImputer

from benchmarks.peers.completion import IterativeImputer
from tacitfit import MatrixCompleter

TABLES = {
    "iris": datasets.load_iris,
    "diabetes": lambda: datasets.load_diabetes(scaled=False),
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
}


def errors(truth, seed):
    is_hidden = np.random.default_rng(seed).random(truth.shape) < 0.2
    table, spreads = np.where(is_hidden, np.nan, truth), truth.std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # The peers are given the table in standard units; tacitfit is given it as it is.
        filled = [peer.fit_transform(table / spreads) for peer in (IterativeImputer(), KNNImputer())]
    filled.insert(0, MatrixCompleter().fit_transform(table) / spreads)
    return [np.sqrt(np.mean((each - truth / spreads)[is_hidden] ** 2)) for each in filled]


def run():
    for name, load in TABLES.items():
        means = np.mean([errors(load().data, seed) for seed in range(5)], axis=0)
        yield {"table": name} | dict(zip(("tacitfit", "IterativeImputer", "KNNImputer"), means, strict=True))
