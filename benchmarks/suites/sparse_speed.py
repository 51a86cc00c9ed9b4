"""The time of a default fit beside its peers: ordinary tables, collinear groups, classes and wide data."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.datasets import load_digits

from benchmarks.measuring import DATA, cpu_timed, geometric_mean, load_shared
from benchmarks.peers.sparse import METHODS, estimator_for, fold_numbers, group_lasso
from benchmarks.suites.sparse_simulated import problem

SEEDS, SEEDS_IF_SLOW = 3, 1


def table(name):
    """Return a table's columns, its target, its family, and the number of training rows."""
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv.gz")
    y = frame.pop("target").to_numpy(float)
    return frame, y, "binomial" if len(np.unique(y)) == 2 else "gaussian", 2 * len(y) // 3


def folds_of(y, family, seeds):
    """Return the folds that an estimator makes for itself from each seed."""
    return np.column_stack([fold_numbers(y, family, seed) for seed in range(seeds)])


def ours(X, y, family, seeds, **arguments):
    """Return the median seconds, checks of the data included, and the model of the first seed."""
    with warnings.catch_warnings(action="ignore"):
        models = [estimator_for(family, random_state=seed, **arguments) for seed in (0, *range(seeds))]
        return np.median([cpu_timed(model.fit, X, y)[1] for model in models][1:]), models[0]


def median_seconds(fits):
    return np.median([fit.seconds for fit in fits])


def loss(predictor, y, family):
    predictor = np.ravel(predictor)
    return np.mean(
        (predictor - y) ** 2 if family == "gaussian" else np.logaddexp(0, predictor) - y * predictor
    )


def on_table(name):
    frame, y, family, n = table(name)
    array = np.ascontiguousarray(pd.get_dummies(frame, dtype=float), float)
    fits = METHODS["glmnet"](array[:n], y[:n], folds_of(y[:n], family, SEEDS), family)
    row = {"data": name, "glmnet seconds": median_seconds(fits)}
    for kind, X in (("frame", frame), ("array", array)):
        seconds, model = ours(X[:n], y[:n], family, SEEDS)
        with warnings.catch_warnings(action="ignore"):  # of unseen levels and far rows
            predictor = model.predict(X[n:]) if family == "gaussian" else model.decision_function(X[n:])
        row[f"{kind} speed"] = row["glmnet seconds"] / seconds
        row[f"{kind} loss"] = loss(predictor, y[n:], family) / loss(fits[0].predict(array[n:]), y[n:], family)
    return row


def cosine_group(column, waves=24):
    """Return a line and cosines of the rank, which are nearly collinear. The quicker ones are smaller."""
    frequencies = np.arange(1, min(waves, len(np.unique(column)) - 1) + 1)
    cosines = np.cos(np.pi * np.outer(rankdata(column) / len(column), frequencies)) / frequencies**1.5
    group = np.column_stack([column / column.std(), np.sqrt(2) * cosines])
    group -= group.mean(axis=0)
    return group / np.sqrt(group.var(axis=0).sum())


def on_groups():
    frame, y, family, n = table("concrete")
    groups = [cosine_group(frame[name].to_numpy(float)) for name in frame]
    X, labels = np.hstack(groups), np.repeat(np.arange(len(groups)), [each.shape[1] for each in groups])
    fits = group_lasso(X[:n], y[:n], folds_of(y[:n], family, SEEDS), labels)
    seconds, model = ours(X[:n], y[:n], family, SEEDS, feature_groups=labels, standardize=False)
    ratio = loss(model.predict(X[n:]), y[n:], family) / loss(fits[0].predict(X[n:]), y[n:], family)
    speed = median_seconds(fits) / seconds
    return {"data": "concrete in groups", "seconds": seconds, "over adelie": speed, "loss": ratio}


def beside_peers(name, X, y, family, seeds, peers=("glmnet",)):
    row = {"data": name, "seconds": ours(X, y, family, SEEDS)[0]}
    for peer in peers:
        fits = METHODS[peer](X, y, folds_of(y, family, seeds), family)
        row[f"over {peer}"] = median_seconds(fits) / row["seconds"]
    return row


def run():
    rows = [on_table(path.name.split(".")[0]) for path in sorted((DATA / "tables").iterdir())]
    yield from rows
    for label, average in (("geometric mean", geometric_mean), ("least", min)):
        yield {"data": label} | {key: average([row[key] for row in rows]) for key in list(rows[0])[2:]}
    yield on_groups()
    forages = load_shared("forages")
    yield beside_peers("forages", forages["X"].astype(float), forages["y"], "multinomial", SEEDS_IF_SLOW)
    yield beside_peers("digits", *load_digits(return_X_y=True), "multinomial", SEEDS_IF_SLOW)
    for name in ("noisy", "paper", "wide", "tall"):
        seeds = SEEDS_IF_SLOW if name in ("wide", "tall") else SEEDS
        yield beside_peers(name, *problem(name, 0)[:2], "gaussian", seeds, ("glmnet", "adelie"))
