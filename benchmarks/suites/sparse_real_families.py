"""Real classification and survival sets on repeated outer folds."""

import numpy as np
from scipy.special import log_softmax

from benchmarks.measuring import load_shared
from benchmarks.peers.sparse import warm_up
from benchmarks.suites.sparse_real import compare_on, totals
from tacitfit._families.survival import concordance

SETS = ("leukemia", "colon", "prostate", "srbct", "arcene", "pcmac")


def log_loss(predictors, y):
    logits = np.hstack([0 * predictors, predictors]) if predictors.shape[1] == 1 else predictors
    return -np.mean(log_softmax(logits, axis=1)[np.arange(len(y)), y.astype(int)])


def discordance(predictors, y):
    return 1 - concordance(*y.T, predictors[:, 0], np.ones(len(y)))


def run():
    warm_up()
    rows = []
    for name in SETS:
        data = load_shared(name)
        family = "multinomial" if data["y"].max() > 1 else "binomial"
        rows += compare_on(name, data["X"], data["y"].astype(float), family, ["adelie"], log_loss)
        yield from rows[-3:]
    yield from totals(rows)
    data = load_shared("nki70")
    y = np.column_stack([data["y"], data["event"]]).astype(float)
    yield from compare_on("nki70", data["X"], y, "cox", ["adelie"], discordance)
