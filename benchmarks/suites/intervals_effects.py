"""How often the 95% intervals of `effects` hold the true effect."""

import warnings

import numpy as np

import tacitfit
from benchmarks.treatment_problems import EFFECT, estimator_for, study

STUDIES = 200
CASES = [
    ("gaussian", 200, 500, None),
    ("gaussian", 200, 100, "binary treatment"),
    ("gaussian", 200, 100, "uneven noise"),
    ("gaussian", 200, 50, "ten groups"),
    ("gaussian", 400, 50, "missing cells"),
    ("gaussian", 200, 50, "series"),
    ("gaussian", 200, 50, "walks"),
    ("huber", 200, 50, None),
    ("gamma", 200, 100, None),
    ("poisson", 200, 200, None),
    ("poisson", 200, 100, "overdispersed"),
    ("binomial", 400, 200, None),
    ("binomial", 300, 100, "more causes"),
    ("cox", 200, 200, None),
    ("cox", 200, 100, "binary treatment"),
]


def ours(family, X, y, **keywords):
    """Return the effect and its bounds, or NaN if it is refused."""
    estimator = estimator_for(family, keep=[0], missing="fill")
    try:
        with warnings.catch_warnings(action="ignore"):
            return tacitfit.effects(estimator, X, y, **keywords).iloc[0, :3].to_numpy(float)
    except ValueError:
        return np.full(3, np.nan)


def summary(estimates):
    effect, low, high = np.transpose([each for each in estimates if not np.isnan(each[0])])
    covered = np.mean((low <= EFFECT) & (high >= EFFECT))
    return {
        "covered": covered,
        "standard error": np.sqrt(covered * (1 - covered) / len(effect)),
        "bias": effect.mean() - EFFECT,
        "median width": np.median(high - low),
        "refused": 1 - len(effect) / len(estimates),
    }


def run():
    for family, rows, columns, twist in CASES:
        studies = (study(seed, family, rows, columns, twist) for seed in range(STUDIES))
        estimates = [ours(family, X, y, **keywords) for X, y, keywords in studies]
        yield {"family": family, "rows": rows, "columns": columns, "twist": twist} | summary(estimates)
