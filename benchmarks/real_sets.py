"""The real sets for sparse models, their outer folds, and each task's test error."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from benchmarks.measuring import load_shared
from benchmarks.peers.sparse import nested_folds

_NAMES = {
    "regression": """riboflavin eyedata gasoline cookie tecator pac permeability diabetes_x2 wheat mice_bmi
        bioethanol soil_carbon yarn brain_age liver_albumin tcga_er aquatic_tox melting_point soy_pods
        mouse_eqtl yeast_tf growth fred_gdp congress we8there beer_extract blood_brain nutrimouse
        wheat_protein""",
    "classification": """leukemia colon prostate srbct arcene pcmac gravier shipp west pld phenyl mayonnaise
        tcga_subtype microbiome""",
    "survival": "nki70 sorlie dlbcl beer_lung",
}
TASKS = {task: names.split() for task, names in _NAMES.items()}
REPEATS, MANY_ROWS = 2, 500
"""A set with more than MANY_ROWS rows has one round of outer folds, which is steady enough."""


class RealSet(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    family: str
    folds: np.ndarray
    """A column for each outer split; see `benchmarks.peers.sparse`."""

    @property
    def checksum(self):
        """It shows whether two runs had the same folds."""
        return zlib.crc32(self.folds.astype(np.uint8).tobytes())

    def error(self, fits):
        """The mean over the outer splits of the squared error, the log loss, or 1 - concordance."""
        measure = {"gaussian": _squared_error, "cox": _discordance}.get(self.family, _log_loss)
        tests = self.folds.T == 0
        return np.mean(
            [measure(fit.predict(self.X[test]), self.y[test]) for fit, test in zip(fits, tests, strict=True)]
        )


def real_set(name):
    data = load_shared(name)
    X, y, family = data["X"].astype(float), data["y"].astype(float), "gaussian"
    if name in TASKS["survival"]:
        y, family = np.column_stack([y, data["event"]]), "cox"
    elif name in TASKS["classification"]:
        family = "multinomial" if y.max() > 1 else "binomial"
    return RealSet(X, y, family, nested_folds(y, family, range(1 if len(y) > MANY_ROWS else REPEATS)))


def _squared_error(predictors, y):
    return np.mean((predictors[:, 0] - y) ** 2)


def _log_loss(predictors, y):
    logits = np.hstack([0 * predictors, predictors]) if predictors.shape[1] == 1 else predictors
    return -np.mean(log_softmax(logits, axis=1)[np.arange(len(y)), y.astype(int)])


def _discordance(predictors, y):
    times, happened, risk = y[:, 0], y[:, 1] > 0, predictors[:, 0]
    comparable = happened[:, None] & ((times[:, None] < times) | (times[:, None] == times) & ~happened)
    return np.mean(((1 - np.sign(risk[:, None] - risk)) / 2)[comparable])
