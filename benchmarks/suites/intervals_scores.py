"""How often the 95% intervals of `evaluate` hold the fitted model's score on fresh rows."""

import warnings

import numpy as np
from scipy.special import expit

import tacitfit
from benchmarks.treatment_problems import estimator_for
from tacitfit._families import family_named

STUDIES, FRESH_ROWS = 200, 10_000


def survival(predictor, random):
    return family_named("cox").simulate(predictor, 1, random)


CASES = {
    "ten cases": (
        "binomial",
        200,
        10,
        [1.2],
        lambda mean, random: random.random(len(mean)) < expit(mean - 3.6),
    ),
    "lognormal": ("gaussian", 200, 10, [0.5], lambda mean, random: random.lognormal(mean)),
    "numbers": ("gaussian", 200, 20, [0.5] * 3, lambda mean, random: random.normal(mean)),
    "wide": ("gaussian", 100, 200, [0.6] * 5, lambda mean, random: random.normal(mean)),
    "classes": ("binomial", 200, 20, [0.8] * 3, lambda mean, random: random.random(len(mean)) < expit(mean)),
    "survival": ("cox", 200, 20, [0.5] * 3, survival),
}


def fresh_scores(model, family, X, y):
    predicted = model.predict_proba(X) if family == "binomial" else model.predict(X)
    return family_named(family).scores(y, predicted)


def run():
    for case, (family, rows, columns, weights, outcome) in CASES.items():
        hits = {}
        for random in map(np.random.default_rng, range(STUDIES)):
            X = random.standard_normal((rows + FRESH_ROWS, columns), np.float32)
            y, model = 1 * outcome(X[:, : len(weights)] @ weights, random), estimator_for(family)
            with warnings.catch_warnings(action="ignore"):
                scores = tacitfit.evaluate(model, X[:rows], y[:rows]).scores
                fresh = fresh_scores(model.fit(X[:rows], y[:rows]), family, X[rows:], y[rows:])
            for name in fresh.keys() - {"baseline_accuracy"}:
                low, high = scores.loc[name, ["low", "high"]]
                hits.setdefault(name, []).append([low <= fresh[name] <= high, high - low])
        for name, each in sorted(hits.items()):
            covered = np.mean(each, axis=0)[0]
            yield {
                "case": case,
                "measure": name,
                "covered": covered,
                "standard error": np.sqrt(covered * (1 - covered) / STUDIES),
                "median width": np.median(each, axis=0)[1],
            }
