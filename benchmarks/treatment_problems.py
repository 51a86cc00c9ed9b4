"""Studies with a known effect, whose confounders matter much for the treatment and little for the outcome."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from tacitfit import SparseClassifier, SparseCox, SparseRegressor

EFFECT = 0.5


def estimator_for(family, **arguments):
    if family in ("binomial", "cox"):
        return (SparseCox if family == "cox" else SparseClassifier)(**arguments)
    return SparseRegressor(family=family, **arguments)


def study(seed, family="gaussian", rows=200, columns=500, twist=None):
    """Return X, whose first column is the treatment, y, and the keywords for `fit`."""
    random, keywords = np.random.default_rng(seed), {}

    def normal(*shape):
        values = random.standard_normal((rows, *shape))
        if twist == "ten groups":
            groups = keywords["groups"] = np.arange(rows) // (rows // 10)
            return (values + random.standard_normal(values.shape)[groups]) / np.sqrt(2)
        if twist in ("series", "walks"):
            keywords["times"], memory = np.arange(rows), 0.7 if twist == "series" else 1.0
            return lfilter([0.7 if twist == "series" else 0.1], [1, -memory], values, axis=0)
        return values

    X = lfilter([np.sqrt(0.75)], [1, -0.5], normal(columns), axis=1)
    confounding = X @ (1 / np.arange(1, columns + 1) ** 2)
    treatment = 1.5 * confounding + normal()
    treatment = treatment > 0 if twist == "binary treatment" else treatment
    predictor = EFFECT * treatment + 0.3 * confounding + X[:, -1] * (1 if family == "gaussian" else 0.5)
    if twist == "more causes":
        predictor += X[:, -20:-1:4].sum(axis=1) / 2
    if family == "binomial":
        y = random.random(rows) < expit(predictor)
    elif family == "poisson":
        y = random.poisson(
            np.exp(predictor) * (random.gamma(2, 0.5, rows) if twist == "overdispersed" else 1)
        )
    elif family == "gamma":
        y = np.exp(predictor) * random.gamma(2, 0.5, rows)
    elif family == "cox":
        time, censoring = random.exponential(np.exp(-predictor)), random.exponential(2, rows)
        y = np.column_stack([np.minimum(time, censoring), time < censoring])
    elif family == "huber":
        y = predictor + random.standard_t(2, rows)
    else:
        y = predictor + normal() * (np.exp(treatment / 3) if twist == "uneven noise" else 1)
    X = np.column_stack([treatment, X])
    if twist == "missing cells":
        X[random.random(X.shape) < 0.1] = np.nan
    return X, y, keywords
