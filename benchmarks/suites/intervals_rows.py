"""90% prediction intervals on ordinary tables, by fifth of the prediction; and for gaps and new groups."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA
from tacitfit import SparseRegressor

TABLES = ("ames", "auto", "college", "computers", "concrete", "cps1988", "deliveries", "diamonds", "hitters")
SPLITS, STUDIES = 10, 200


def tables():
    for name in TABLES:
        frame = pd.read_csv(DATA / "tables" / f"{name}.csv.gz")
        yield name, frame.drop(columns="target"), frame["target"].to_numpy()
    frame = pd.read_csv(DATA / "raw" / "ames_raw.csv.gz").sample(frac=1, random_state=0)
    yield "ames_raw", frame.drop(columns="price"), frame["price"].to_numpy()


def judged(X, y, new, truth, **keywords):
    """Return the predictions, which new rows were covered, and the widths."""
    with warnings.catch_warnings(action="ignore"):
        model = SparseRegressor(missing="fill").fit(X, y, **keywords)
        low, high = model.predict_interval(new)
        return model.predict(new), (low <= truth) & (truth <= high), high - low


def on_table(X, y, seed):
    """Train on two thirds: the first for seed 0. Return the coverage, that of each fifth, and the width."""
    order = np.random.default_rng(seed).permutation(len(y)) if seed else np.arange(len(y))
    train, test = np.split(order, [2 * len(y) // 3])
    predicted, is_covered, widths = judged(X.iloc[train], y[train], X.iloc[test], y[test])
    fifths = np.array_split(is_covered[np.argsort(predicted)], 5)
    return [is_covered.mean(), *map(np.mean, fifths), widths.mean()]


def missing_predictor(random):
    X = random.standard_normal((800, 10))
    y = 3 * X[:, 0] + X[:, 1] + random.standard_normal(800)
    X[300:, 0] = np.nan
    return judged(X[:300], y[:300], X[300:], y[300:])


def unseen_level(random):
    levels = np.append(np.arange(300) % 5, 5 + np.arange(200))
    X = pd.DataFrame({"city": [f"city {level}" for level in levels], "z": random.standard_normal(500)})
    y = 5 * random.standard_normal(205)[levels] + X["z"].to_numpy() + random.standard_normal(500)
    return judged(X[:300], y[:300], X[300:], y[300:])


def ten_groups(random):
    groups = np.arange(1100) // 10
    X = random.standard_normal((110, 30))[groups] + 0.3 * random.standard_normal((1100, 30))
    y = X[:, 0] + random.standard_normal(110)[groups] + 0.3 * random.standard_normal(1100)
    return judged(X[:100], y[:100], X[100:], y[100:], groups=groups[:100])


def with_error(shares):
    return {"covered": np.mean(shares), "standard error": np.std(shares, ddof=1) / np.sqrt(len(shares))}


def run():
    for name, X, y in tables():
        splits = np.array([on_table(X, y, seed) for seed in range(SPLITS)])
        yield {"case": name, **with_error(splits[:, 0])} | {
            "worst fifth": splits[:, 1:6].mean(axis=0).min(),
            "width": splits[:, 6].mean(),
            "first split covered": splits[0, 0],
            "first split worst fifth": splits[0, 1:6].min(),
            "first split width": splits[0, 6],
        }
    for case in (missing_predictor, unseen_level, ten_groups):
        shares = [case(np.random.default_rng(seed))[1].mean() for seed in range(STUDIES)]
        yield {"case": case.__name__.replace("_", " "), **with_error(shares)}
