"""Problems with known true columns, and how a list of sets is marked against them."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import sem

import tacitfit
from benchmarks.measuring import cpu_timed, load_shared
from tacitfit._families import family_named

SEEDS = 100
_shared = cache(lambda name: load_shared(name)["X"])


def _neighbours(correlation):
    def columns(rng):
        X = rng.standard_normal((300, 2000))
        X[:, 1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1.0], [1.0, -correlation], X, axis=1)

    return columns


def _part_of(name, rows):
    def columns(rng):
        X = _shared(name)
        first = rng.integers(X.shape[1] - 3000)
        return X[rng.permutation(len(X))[:rows], first : first + 3000].astype(float)

    return columns


def _factors(rng):
    """Three factors carry two thirds of a typical column's variance."""
    shared = rng.standard_normal((200, 3)) @ rng.standard_normal((3, 1000))
    return shared + rng.standard_normal((200, 1000))


class Design(NamedTuple):
    columns: object
    true: int
    r2: float


COMPARED = {
    "neighbours 0.5": Design(_neighbours(0.5), 10, 0.6),
    "neighbours 0.95": Design(_neighbours(0.95), 10, 0.7),
    "mice genotypes": Design(_part_of("mice_bmi", 600), 8, 0.5),
    "prostate genes": Design(_part_of("prostate", 102), 3, 0.7),
}
DESIGNS = COMPARED | {"factors": Design(_factors, 8, 0.7), "pure noise": Design(_neighbours(0.5), 0, 0.0)}


def _uneven(X, signal, rng):
    """The spread grows with the signal, and with a column that has no effect on the mean."""
    spread = np.exp(0.4 * (signal / (signal.std() or 1) + _standardized(X[:, 0])))
    return signal + spread / np.sqrt(np.mean(spread**2)) * rng.standard_normal(len(X))


def _survival(X, signal, rng):
    event, censoring = rng.exponential(np.exp(-signal)), rng.exponential(3.0, len(X))
    return np.column_stack([np.minimum(event, censoring), event <= censoring])


def _three_classes(X, signal, rng):
    return np.argmax(np.outer(signal, [-1.5, 0, 1.5]) + rng.gumbel(size=(len(X), 3)), axis=1)


# Each takes a signal in units of the noise, and has the family that it is fitted with.
RESPONSES = {
    "normal": ("gaussian", lambda X, signal, rng: signal + rng.standard_normal(len(X))),
    "heavy tails": ("gaussian", lambda X, signal, rng: signal + rng.standard_t(3, len(X)) / np.sqrt(3)),
    "uneven": ("gaussian", _uneven),
    "huber": ("huber", lambda X, signal, rng: signal + rng.standard_t(3, len(X)) / np.sqrt(3)),
    "counts": ("poisson", lambda X, signal, rng: rng.poisson(np.exp(1 + signal / 2))),
    "overdispersed": (
        "poisson",
        lambda X, signal, rng: rng.poisson(np.exp(1 + 0.7 * signal) * rng.gamma(2, 0.5, len(X))),
    ),
    "gamma": ("gamma", lambda X, signal, rng: rng.gamma(2, np.exp(0.7 * signal) / 2)),
    "two classes": ("binomial", lambda X, signal, rng: rng.binomial(1, expit(2.5 * signal))),
    "three classes": ("multinomial", _three_classes),
    "survival": ("cox", _survival),
}


def _standardized(X):
    return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)


def make(design, seed, response="normal"):
    """X, y and the true columns, whose weights differ up to threefold and have random signs."""
    columns, count, r2 = DESIGNS[design]
    rng = np.random.default_rng(seed)
    X = columns(rng)
    true = rng.choice(np.flatnonzero(X.std(axis=0)), count, replace=False)
    signal = _standardized(X[:, true]) @ (rng.uniform(0.5, 1.5, count) * rng.choice([-1, 1], count))
    signal = _standardized(signal) * np.sqrt(r2 / (1 - r2))
    return X, RESPONSES[response][1](X, signal, rng), true


def marks(runs):
    """From each seed's sets and true columns: the mean shares that are false and found, and the set size.

    Each error is a Monte Carlo standard error. A set of over 100 columns locates nothing, and is not counted.
    """
    runs = [([each for each in sets if len(each) <= 100], true) for sets, true in runs]
    false = [np.mean([set(true).isdisjoint(each) for each in sets] or [0]) for sets, true in runs]
    found = [len(set(true) & set().union(*sets)) / max(len(true), 1) for sets, true in runs]
    sizes = [len(each) for sets, _ in runs for each in sets]
    shares = {
        "false": np.mean(false),
        "false error": sem(false),
        "found": np.mean(found),
        "found error": sem(found),
    }
    return shares | {"set size": np.mean(sizes or [0])}


def estimator(family, **arguments):
    task = family_named(family).task
    if task == "numbers":
        return tacitfit.SparseRegressor(family=family, **arguments)
    return (tacitfit.SparseClassifier if task == "classes" else tacitfit.SparseCox)(**arguments)


def discovered(design, seed, response="normal", fdr=0.1, **arguments):
    """The findings, the true columns and the CPU seconds."""
    X, y, true = make(design, seed, response)
    with warnings.catch_warnings(action="ignore"):  # the note on a shared factor
        found, seconds = cpu_timed(
            tacitfit.discover, estimator(RESPONSES[response][0], **arguments), X, y, fdr
        )
    return found, true, seconds
